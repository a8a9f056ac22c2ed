//! The strongly connected components of a graph, by Kosaraju's algorithm.

use hashbrown::{HashMap, HashSet};

/// For each node, one that names its component. An edge is on a cycle if its ends have the same.
pub(super) fn components(edges: impl Iterator<Item = (u32, u32)>) -> HashMap<u32, u32> {
    let mut forwards = Vec::from_iter(edges);
    forwards.sort_unstable();
    forwards.dedup();
    let mut backwards = Vec::from_iter(forwards.iter().map(|&(from, to)| (to, from)));
    backwards.sort_unstable();

    let (mut met, mut finished) = (HashSet::new(), Vec::new());
    for &(root, _) in &forwards {
        walk(&forwards, root, &mut met, |node| finished.push(node));
    }
    met.clear();
    let mut components = HashMap::new();
    for &root in finished.iter().rev() {
        walk(&backwards, root, &mut met, |node| {
            components.insert(node, root);
        });
    }
    components
}

/// Goes depth first along the sorted `edges`, and shows `finish` each new node as it leaves it.
fn walk(edges: &[(u32, u32)], root: u32, met: &mut HashSet<u32>, mut finish: impl FnMut(u32)) {
    let enter = |node| (node, edges.partition_point(|&(from, _)| from < node));
    let mut path = Vec::from_iter(met.insert(root).then(|| enter(root)));
    while let Some((node, edge)) = path.pop() {
        match edges.get(edge) {
            Some(&(from, to)) if from == node => {
                path.push((node, edge + 1));
                path.extend(met.insert(to).then(|| enter(to)));
            }
            _ => finish(node),
        }
    }
}

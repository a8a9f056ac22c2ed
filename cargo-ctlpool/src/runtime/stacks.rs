//! Where in the program something happens.

use rustc_hash::FxHashMap;

/// A return address during a search, and a whole call stack in the run that is made for a report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Site(pub u32);

/// All call stacks so far, as a tree. `Site(0)` is the empty stack.
#[derive(Debug, Default)]
pub struct Stacks {
    /// Each site's caller and return address, from `Site(1)` on.
    nodes: Vec<(Site, u32)>,
    sites: FxHashMap<(Site, u32), Site>,
}

impl Stacks {
    pub fn push(&mut self, stack: Site, return_address: usize) -> Site {
        // The test's code lies below 4 GiB. An address in a shared library has no line to show.
        let node = (stack, u32::try_from(return_address).unwrap_or(0));
        *self.sites.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            Site(self.nodes.len() as u32)
        })
    }

    pub fn pop(&self, stack: Site) -> Site {
        self.node(stack).map_or(stack, |(caller, _)| caller)
    }

    /// The return addresses, the innermost first.
    pub fn addresses(&self, stack: Site) -> impl Iterator<Item = u32> {
        std::iter::successors(self.node(stack), |&(caller, _)| self.node(caller))
            .map(|(_, address)| address)
    }

    fn node(&self, stack: Site) -> Option<(Site, u32)> {
        self.nodes.get((stack.0 as usize).checked_sub(1)?).copied()
    }
}

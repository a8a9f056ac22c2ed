//! The places as a graph, whose edges are some of the rules.

use crate::system::{Rule, System};

/// A rule leads from its place to each place where a thread arrives.
pub(crate) struct Graph<'a> {
    /// The rules that leave each place.
    leaving: Vec<Vec<&'a Rule>>,
    /// For each place, a number that it shares with those on a cycle through it. No rule leads to a
    /// lower one.
    component: Vec<usize>,
}

impl<'a> Graph<'a> {
    pub fn new(system: &System, rules: impl Iterator<Item = &'a Rule>) -> Self {
        let places = system.places.len();
        let mut leaving = vec![Vec::new(); places];
        let (mut forward, mut backward) = (vec![Vec::new(); places], vec![Vec::new(); places]);
        for rule in rules {
            let Some(from) = rule.from else { continue };
            leaving[from].push(rule);
            for &to in &rule.to {
                forward[from].push(to);
                backward[to].push(from);
            }
        }
        // Kosaraju's algorithm.
        let (mut seen, mut finished) = (vec![false; places], Vec::new());
        (0..places).for_each(|place| visit(&forward, place, &mut seen, &mut finished));
        let component = number_from(finished.into_iter().rev(), &backward);
        Self { leaving, component }
    }

    /// A weight for each place, such that no rule adds to the threads' total, and as many rules as
    /// possible lower it. That is all but those on a cycle, and those of workers started from one.
    pub fn weights(&self) -> Vec<u32> {
        let component = &self.component;
        let mut by_component = vec![Vec::new(); component.len()];
        for (place, rules) in self.leaving.iter().enumerate() {
            by_component[component[place]].extend(rules);
        }
        let returns = |rule: &Rule, to: usize| {
            rule.from
                .is_some_and(|from| component[from] == component[to])
        };
        let mut unbounded = vec![false; component.len()];
        for (number, rules) in by_component.iter().enumerate() {
            for &rule in rules {
                let rule: &Rule = rule;
                if let [first, second] = rule.to[..] {
                    unbounded[component[second]] |= returns(rule, first);
                    unbounded[component[first]] |= returns(rule, second);
                }
            }
            for &to in rules.iter().flat_map(|rule| &rule.to) {
                unbounded[component[to]] |= unbounded[number];
            }
        }
        let mut weight = vec![0; component.len()];
        for (number, rules) in by_component.iter().enumerate().rev() {
            let exits = rules
                .iter()
                .filter(|rule| !rule.to.iter().any(|&to| returns(rule, to)));
            let left = |rule: &&Rule| rule.to.iter().map(|&to| weight[component[to]]).sum::<u32>();
            let heaviest = exits.map(left).max().filter(|_| !unbounded[number]);
            weight[number] = heaviest.map_or(0, |left| left + 1);
        }
        component.iter().map(|&number| weight[number]).collect()
    }

    /// The rules of some cycle, if there is one.
    pub fn cycle(&self) -> Vec<&'a Rule> {
        let onward = |place: usize| {
            let edges = self.leaving[place].iter();
            let mut edges = edges.flat_map(|&rule| rule.to.iter().map(move |&to| (rule, to)));
            edges.find(|&(_, to)| self.component[to] == self.component[place])
        };
        let mut path: Vec<&Rule> = Vec::new();
        let mut edge = (0..self.leaving.len()).find_map(onward);
        while let Some((rule, to)) = edge {
            path.push(rule);
            if let Some(start) = path.iter().position(|rule| rule.from == Some(to)) {
                return path.split_off(start);
            }
            edge = onward(to);
        }
        path
    }

    /// For each place, a number that it shares with all that rules connect it to, in either direction.
    pub fn islands(&self) -> Vec<usize> {
        let mut edges = vec![Vec::new(); self.leaving.len()];
        for (from, rules) in self.leaving.iter().enumerate() {
            for &to in rules.iter().flat_map(|rule| &rule.to) {
                edges[from].push(to);
                edges[to].push(from);
            }
        }
        number_from(0..edges.len(), &edges)
    }
}

/// Gives each place the number of the first of `roots` that leads to it.
fn number_from(roots: impl Iterator<Item = usize>, edges: &[Vec<usize>]) -> Vec<usize> {
    let (mut seen, mut numbers) = (vec![false; edges.len()], vec![0; edges.len()]);
    for (number, root) in roots.enumerate() {
        let mut members = Vec::new();
        visit(edges, root, &mut seen, &mut members);
        members.into_iter().for_each(|it| numbers[it] = number);
    }
    numbers
}

/// A depth-first search, which lists each new place after those that it leads to.
fn visit(edges: &[Vec<usize>], place: usize, seen: &mut [bool], finished: &mut Vec<usize>) {
    if !std::mem::replace(&mut seen[place], true) {
        for &next in &edges[place] {
            visit(edges, next, seen, finished);
        }
        finished.push(place);
    }
}

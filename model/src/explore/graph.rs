//! The states reached so far, with their whole keys, and the steps between them.

use std::hash::BuildHasher;

use hashbrown::DefaultHashBuilder;
use hashbrown::hash_table::{Entry, HashTable};

/// A state's number. States are numbered as they are reached, so the numbers are also the queue of
/// the search.
pub(super) type Id = u32;

pub(super) struct Graph {
    keys: Rows,
    /// The state from which each was first reached.
    parents: Vec<Id>,
    /// For each state that has been expanded, where its steps lead, spurious ones aside.
    edges: Rows,
    /// Each state with 32 bits of its hash, so that growing the table reads no key.
    table: HashTable<(Id, u32)>,
    hasher: DefaultHashBuilder,
}

impl Graph {
    /// The limit is checked after each state's steps, which this leaves room for.
    pub(super) const MAX_STATES: usize = 4_000_000_000;

    pub(super) fn new(start: &[u32]) -> Self {
        let mut graph = Self {
            keys: Rows::new(),
            parents: Vec::new(),
            edges: Rows::new(),
            table: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
        };
        graph.reach(0, start, false);
        graph
    }

    pub(super) fn len(&self) -> usize {
        self.parents.len()
    }

    pub(super) fn key(&self, id: Id) -> &[u32] {
        self.keys.row(id)
    }

    /// Records a step from the state that is being expanded. `may_loop` is whether a cycle through
    /// it would be a livelock.
    pub(super) fn reach(&mut self, from: Id, key: &[u32], may_loop: bool) {
        let spread = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let hash = self.hasher.hash_one(key) as u32;
        let same = |&(id, other): &(Id, u32)| other == hash && self.keys.row(id) == key;
        let to = match self
            .table
            .entry(spread(hash), same, |&(_, hash)| spread(hash))
        {
            Entry::Occupied(entry) => entry.get().0,
            Entry::Vacant(entry) => {
                let id = self.parents.len() as Id;
                entry.insert((id, hash));
                self.parents.push(from);
                self.keys.items.extend_from_slice(key);
                self.keys.end_row();
                id
            }
        };
        if may_loop {
            self.edges.items.push(to);
        }
    }

    /// Ends the expansion of a state.
    pub(super) fn end_edges(&mut self) {
        self.edges.end_row();
    }

    /// The memory in use, with room for the table to double and for [`cycle`](Self::cycle).
    pub(super) fn bytes(&self) -> usize {
        let per_state = size_of::<Id>() + size_of::<Mark>();
        self.keys.bytes()
            + self.edges.bytes()
            + per_state * self.len()
            + 3 * self.table.allocation_size()
    }

    /// The states after the first on a shortest path to `id`.
    pub(super) fn path_to(&self, id: Id) -> Vec<Id> {
        let back = std::iter::successors(Some(id), |&id| Some(self.parents[id as usize]));
        let mut path: Vec<Id> = back.take_while(|&id| id != 0).collect();
        path.reverse();
        path
    }

    /// The states of a cycle, ending with the one that is nearest to the start.
    pub(super) fn cycle(&self) -> Option<Vec<Id>> {
        let mut marks = vec![Mark::New; self.len()];
        let mut path = Vec::new();
        for root in 0..self.len() as Id {
            let mut next = Some(root);
            loop {
                match next.map(|id| (id, marks[id as usize])) {
                    Some((id, Mark::New)) => {
                        marks[id as usize] = Mark::OnPath;
                        path.push((id, self.edges.row(id).iter()));
                    }
                    Some((id, Mark::OnPath)) => {
                        let states = path.iter().map(|&(id, _)| id);
                        let mut cycle: Vec<Id> = states.skip_while(|&on| on != id).collect();
                        let nearest = (0..cycle.len()).min_by_key(|&index| cycle[index])?;
                        cycle.rotate_left(nearest + 1);
                        return Some(cycle);
                    }
                    Some((_, Mark::Acyclic)) => {}
                    None => marks[path.pop()?.0 as usize] = Mark::Acyclic,
                }
                let Some((_, edges)) = path.last_mut() else {
                    break;
                };
                next = edges.next().copied();
            }
        }
        None
    }
}

#[derive(Clone, Copy)]
enum Mark {
    New,
    OnPath,
    Acyclic,
}

/// Rows of differing lengths in one allocation.
struct Rows {
    items: Vec<u32>,
    bounds: Vec<usize>,
}

impl Rows {
    fn new() -> Self {
        Self {
            items: Vec::new(),
            bounds: vec![0],
        }
    }

    fn end_row(&mut self) {
        self.bounds.push(self.items.len());
    }

    fn row(&self, id: Id) -> &[u32] {
        &self.items[self.bounds[id as usize]..self.bounds[id as usize + 1]]
    }

    fn bytes(&self) -> usize {
        size_of_val(self.items.as_slice()) + size_of_val(self.bounds.as_slice())
    }
}

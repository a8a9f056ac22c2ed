//! Where a product leads: one thread takes a step that is not silent, and then every thread takes
//! any number of silent ones.

use std::rc::Rc;

use hashbrown::{HashMap, HashSet};

use super::sets::{ONLY_ENDED, Set, Sets};
use super::table::{Duty, Step, Table};
use crate::{Choice, World};

pub(super) struct Expander<'a> {
    pub(super) table: Table<'a>,
    pub(super) sets: Sets,
    /// By shared state and set.
    closures: HashMap<(u32, Set), Set>,
    outlooks: HashMap<(u32, Set), Rc<Outlook>>,
    /// What `outlooks` holds on the heap.
    outlook_bytes: usize,
}

/// What the members of a closed set can do in one shared state.
#[derive(Default)]
pub(super) struct Outlook {
    pub(super) exits: Vec<Exit>,
    /// The members that need not step, in ascending order. One stands for all that have no duty.
    pub(super) resting: Vec<u32>,
    /// A member and its step that breaks an invariant.
    pub(super) violation: Option<(u32, Choice)>,
}

/// All of a set's steps that other threads see alike.
#[derive(Clone, Copy)]
pub(super) struct Exit {
    pub(super) shared: u32,
    /// The closed set of the thread that steps.
    pub(super) set: Set,
    /// The thread that it starts, and that one's closed set.
    pub(super) started: Option<(u32, Set)>,
    pub(super) is_progress: bool,
}

impl Exit {
    /// Whether `step`, of a member of the set, is one of them.
    pub(super) fn has(&self, step: &Step) -> bool {
        (self.shared, self.started.map(|(thread, _)| thread)) == (step.shared_after, step.started)
    }
}

impl<'a> Expander<'a> {
    pub(super) fn new(world: World<'a>) -> Self {
        Self {
            table: Table::new(world),
            sets: Sets::new(),
            closures: HashMap::new(),
            outlooks: HashMap::new(),
            outlook_bytes: 0,
        }
    }

    /// All that `threads` can become by silent steps.
    pub(super) fn close(&mut self, shared: u32, mut threads: Vec<u32>) -> Set {
        let mut known: HashSet<u32> = threads.iter().copied().collect();
        let mut done = 0;
        while let Some(&thread) = threads.get(done) {
            let steps = self.table.steps_of(shared, thread).iter();
            let next = steps.filter(|step| step.is_silent());
            threads.extend((next.map(|step| step.thread_after)).filter(|&next| known.insert(next)));
            done += 1;
        }
        self.sets.number(threads)
    }

    pub(super) fn outlook(&mut self, shared: u32, set: Set) -> Rc<Outlook> {
        if let Some(outlook) = self.outlooks.get(&(shared, set)) {
            return Rc::clone(outlook);
        }
        let outlook = Rc::new(self.work_out(shared, set));
        self.outlook_bytes += 2 * size_of::<Outlook>()
            + outlook.exits.capacity() * size_of::<Exit>()
            + outlook.resting.capacity() * size_of::<u32>();
        self.outlooks.insert((shared, set), Rc::clone(&outlook));
        outlook
    }

    /// Makes `after` the sets once the thread in `slot` has taken `exit`. Each thread keeps its slot.
    pub(super) fn take(&mut self, sets: &[Set], slot: usize, exit: Exit, after: &mut Vec<Set>) {
        after.clear();
        after.extend(sets.iter().enumerate().map(|(other, &set)| {
            if other == slot {
                exit.set
            } else {
                self.closure(exit.shared, set)
            }
        }));
        after.extend(exit.started.map(|(_, set)| set));
    }

    pub(super) fn bytes(&self) -> usize {
        let maps = self.closures.allocation_size() + self.outlooks.allocation_size();
        self.table.bytes() + self.sets.bytes() + 3 * maps + self.outlook_bytes
    }

    fn closure(&mut self, shared: u32, set: Set) -> Set {
        if let Some(&closed) = self.closures.get(&(shared, set)) {
            return closed;
        }
        let closed = self.close(shared, self.sets.members(set).to_vec());
        self.closures.insert((shared, set), closed);
        closed
    }

    fn work_out(&mut self, shared: u32, set: Set) -> Outlook {
        let (mut outlook, mut steps, mut has_idle) = (Outlook::default(), Vec::new(), false);
        for &thread in self.sets.members(set) {
            let entry = self.table.entry(shared, thread);
            let violation = entry.violation.map(|choice| (thread, choice));
            outlook.violation = outlook.violation.or(violation);
            if entry.duty == Duty::MayStay || entry.duty == Duty::None && !has_idle {
                outlook.resting.push(thread);
            }
            has_idle |= entry.duty == Duty::None;
            let own = self.table.steps_of(shared, thread).iter();
            steps.extend(own.filter(|step| !step.is_silent()).copied());
        }
        let seen = |step: &Step| (step.shared_after, step.started);
        steps.sort_by_key(seen);
        for alike in steps.chunk_by(|one, next| seen(one) == seen(next)) {
            let (shared, started) = seen(&alike[0]);
            outlook.exits.push(Exit {
                shared,
                set: self.close(shared, alike.iter().map(|step| step.thread_after).collect()),
                started: started.map(|thread| (thread, self.close(shared, vec![thread]))),
                is_progress: alike[0].is_progress,
            });
        }
        outlook
    }
}

/// Puts a product's sets in the form in which they are stored.
pub(super) fn normalise(sets: &mut Vec<Set>) {
    sets.retain(|&set| set != ONLY_ENDED);
    sets.sort_unstable();
}

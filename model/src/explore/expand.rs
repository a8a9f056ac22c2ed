//! Where a state leads in the reduced search: one step of any thread, and then every step that goes
//! [first](crate::world::Order). The states in between are not stored.

use super::table::{Entry, Pair, Table};
use crate::world::Order;

/// The most steps in a row that are not stored, so that a cycle of them is seen as one.
const LONGEST_RUN: usize = 48;

/// Why an expansion ended early.
#[derive(Clone, Copy, Debug)]
pub(super) enum Halt {
    /// The table has no entry for this pair yet.
    Missing(Pair),
    /// The last step of the [path](Expander::path) breaks an invariant.
    Violation,
}

/// Takes a state's key, the steps that led there, and whether all of them may loop.
type Sink<'s> = dyn FnMut(&[u32], &[u32], bool) + 's;

pub(super) struct Expander<'t> {
    table: &'t Table,
    /// The steps from the state that is being expanded.
    pub(super) path: Vec<u32>,
    spare_keys: Vec<Vec<u32>>,
}

impl<'t> Expander<'t> {
    pub(super) fn new(table: &'t Table) -> Self {
        Self {
            table,
            path: Vec::new(),
            spare_keys: Vec::new(),
        }
    }

    /// Shows `sink` each successor. Returns whether some thread must step.
    pub(super) fn expand(&mut self, key: &[u32], sink: &mut Sink<'_>) -> Result<bool, Halt> {
        self.path.clear();
        let mut must_step = false;
        for slot in (1..key.len()).filter(|&slot| slot == 1 || key[slot] != key[slot - 1]) {
            let entry = self.entry((key[0], key[slot]))?;
            must_step |= entry.must_step;
            self.take(key, slot, entry, true, sink)?;
        }
        Ok(must_step)
    }

    fn entry(&mut self, pair: Pair) -> Result<&'t Entry, Halt> {
        let entry = self.table.entry(pair).ok_or(Halt::Missing(pair))?;
        if entry.violates {
            self.path.push(entry.steps.end - 1);
            return Err(Halt::Violation);
        }
        Ok(entry)
    }

    /// Takes each step of the thread in `slot`.
    fn take(
        &mut self,
        key: &[u32],
        slot: usize,
        entry: &Entry,
        may_loop: bool,
        sink: &mut Sink<'_>,
    ) -> Result<(), Halt> {
        let mut next = self.spare_keys.pop().unwrap_or_default();
        for index in entry.steps.clone() {
            let step = self.table.step(index);
            next.clear();
            next.extend_from_slice(key);
            next[0] = step.shared_after;
            next.remove(slot);
            let mut insert = |thread: u32| {
                let slot = 1 + next[1..].partition_point(|&other| other < thread);
                next.insert(slot, thread);
                slot
            };
            step.started.map(&mut insert);
            let goes_on = step.thread_after.map(insert).filter(|_| step.runs_on);
            self.path.push(index);
            let may_loop = may_loop && step.may_loop;
            match self.first(&next, goes_on)? {
                Some((slot, entry)) => self.take(&next, slot, entry, may_loop, sink)?,
                None => sink(&next, &self.path, may_loop),
            }
            self.path.pop();
        }
        self.spare_keys.push(next);
        Ok(())
    }

    /// The thread whose steps are the only ones to take in this state, if there is one.
    fn first(
        &mut self,
        key: &[u32],
        goes_on: Option<usize>,
    ) -> Result<Option<(usize, &'t Entry)>, Halt> {
        if self.path.len() >= LONGEST_RUN {
            return Ok(None);
        }
        if let Some(slot) = goes_on {
            return Ok(Some((slot, self.entry((key[0], key[slot]))?)));
        }
        for slot in 1..key.len() {
            let entry = self.entry((key[0], key[slot]))?;
            let is_first = match entry.order {
                Order::First => true,
                Order::FirstOfTwins => key.get(slot + 1) == Some(&key[slot]),
                Order::Any => false,
            };
            if is_first {
                return Ok(Some((slot, entry)));
            }
        }
        Ok(None)
    }
}

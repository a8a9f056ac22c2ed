//! Finds a cycle of steps that are not spurious, once the reduced search has every state and step.
//!
//! The edges between products cannot tell: a successor may be covered by its own ancestor although
//! no state comes back. So steps that can be on no cycle are struck out of the table first. A cycle
//! of states brings the shared state back, and as many threads into each state as it takes out. So
//! each of its steps is on a cycle of shared states and on a cycle of threads' states, and both are
//! made of its own steps. Striking out a step that lacks either loses no livelock.
//!
//! Usually no step is left. Otherwise those that are left are tried from every reachable state.

use std::ops::ControlFlow::{self, Break, Continue};

use hashbrown::{HashMap, HashSet};

use super::Limit;
use super::components::components;
use super::reduced::{Halt, key_bytes};
use super::sets::{Sets, each_pick, key_of};
use super::store::Store;
use super::table::{ENDED, Step};
use super::witness::{Ending, Witness};

/// Stores at most `room` bytes of states.
pub(super) fn find(steps: &[Step], sets: &Sets, store: &Store, room: usize) -> ControlFlow<Halt> {
    let steps = steps.iter().filter(|step| !step.is_spurious);
    for group in suspects(steps.copied().collect()) {
        let threads: HashSet<u32> = group.iter().map(|step| step.thread).collect();
        let mut shelves = Vec::from_iter(group.iter().map(|step| step.shared));
        shelves.sort_unstable();
        shelves.dedup();
        let mut search = DepthFirst::new(&group, room);
        for id in shelves.into_iter().flat_map(|shared| store.maximal(shared)) {
            // A thread that stands still changes no other's steps. So one that could join a cycle
            // is picked so that it can, and any other is left out.
            let lists = store.sets(id).iter().map(|&set| {
                let members = sets.members(set).iter().copied();
                let list = Vec::from_iter(members.filter(|member| threads.contains(member)));
                if list.is_empty() { vec![ENDED] } else { list }
            });
            each_pick(&Vec::from_iter(lists), |picks| {
                let Some(ending) = search.from(key_of(id.shared, picks.iter().copied()))? else {
                    return Continue(());
                };
                let picks = picks.iter().map(|&pick| (pick != ENDED).then_some(pick));
                let picks = picks.collect();
                Break(Halt::Violation(Witness { id, picks, ending }))
            })?;
        }
    }
    Continue(())
}

/// Groups of steps, such that each cycle of states has all its steps in one.
fn suspects(steps: Vec<Step>) -> Vec<Vec<Step>> {
    let (mut open, mut settled) = (vec![steps], Vec::new());
    while let Some(mut steps) = open.pop() {
        let before = steps.len();
        let component = components(steps.iter().map(|step| (step.shared, step.shared_after)));
        steps.retain(|step| component[&step.shared] == component[&step.shared_after]);
        steps.sort_by_key(|step| component[&step.shared]);
        for group in steps.chunk_by(|one, next| component[&one.shared] == component[&next.shared]) {
            let component = components(group.iter().flat_map(thread_edges));
            let is_on_cycle = |(from, to)| component[&from] == component[&to];
            let kept = group
                .iter()
                .filter(|step| thread_edges(step).all(is_on_cycle));
            let kept = Vec::from_iter(kept.copied());
            match kept.len() {
                0 => {}
                all if all == before => settled.push(kept),
                _ => open.push(kept),
            }
        }
    }
    settled
}

/// A new thread comes from `ENDED`, since a cycle ends as many threads as it starts.
fn thread_edges(step: &Step) -> impl Iterator<Item = (u32, u32)> + use<> {
    let start = step.started.map(|started| (ENDED, started));
    start.into_iter().chain([(step.thread, step.thread_after)])
}

/// A search of single states, along one group's steps.
struct DepthFirst {
    steps: HashMap<(u32, u32), Vec<Step>>,
    /// Each state that was met, with its depth while it is on the path.
    depths: HashMap<Vec<u32>, Option<usize>>,
    room: usize,
}

impl DepthFirst {
    fn new(group: &[Step], room: usize) -> Self {
        let mut steps = HashMap::<_, Vec<_>>::new();
        for &step in group {
            let own = steps.entry((step.shared, step.thread)).or_default();
            own.push(step);
        }
        Self {
            steps,
            depths: HashMap::new(),
            room,
        }
    }

    /// The steps from the state `key` into a cycle and round it, if there is one.
    fn from(&mut self, key: Vec<u32>) -> ControlFlow<Halt, Option<Ending>> {
        // Each state on the path with its steps, of which the last is being tried.
        let mut path: Vec<(Vec<u32>, Vec<Step>)> = Vec::new();
        let mut next = Some(key);
        loop {
            match next.map(|key| (self.depths.get(&key).copied(), key)) {
                Some((Some(Some(depth)), _)) => {
                    let tried = path.iter().filter_map(|(_, steps)| steps.last().copied());
                    return Continue(Some(Ending::Cycle(tried.collect(), depth)));
                }
                Some((None, key)) => {
                    let Some(room) = self.room.checked_sub(key_bytes(&key)) else {
                        return Break(Halt::Limit(Limit::Memory));
                    };
                    self.room = room;
                    self.depths.insert(key.clone(), Some(path.len()));
                    let steps = self.steps_from(&key);
                    path.push((key, steps));
                }
                Some((Some(None), _)) | None => match path.last_mut() {
                    Some((_, steps)) => drop(steps.pop()),
                    None => return Continue(None),
                },
            }
            next = path
                .last()
                .and_then(|(key, steps)| Some(after(key, steps.last()?)));
            if next.is_none()
                && let Some((key, _)) = path.pop()
            {
                self.depths.insert(key, None);
            }
        }
    }

    fn steps_from(&self, key: &[u32]) -> Vec<Step> {
        let threads = key[1..].chunk_by(PartialEq::eq);
        let steps = threads.filter_map(|twins| self.steps.get(&(key[0], twins[0])));
        steps.flatten().copied().collect()
    }
}

fn after(key: &[u32], step: &Step) -> Vec<u32> {
    let mut threads = key[1..].to_vec();
    let slot = threads.partition_point(|&thread| thread < step.thread);
    threads[slot] = step.thread_after;
    key_of(step.shared_after, threads.into_iter().chain(step.started))
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroUsize;

    use super::*;
    use crate::Choice;
    use crate::explore::store::Arrivals;

    fn step([shared, shared_after]: [u32; 2], [thread, thread_after]: [u32; 2]) -> Step {
        Step {
            shared,
            thread,
            choice: Choice::Proceed,
            shared_after,
            thread_after,
            started: None,
            is_spurious: false,
            is_progress: false,
        }
    }

    fn loops(steps: &[Step], key: &[u32]) -> bool {
        suspects(steps.to_vec()).iter().any(|group| {
            let found = DepthFirst::new(group, usize::MAX).from(key.to_vec());
            matches!(found, Continue(Some(_)))
        })
    }

    #[test]
    fn striking_out_one_step_can_free_others() {
        // The thread's cycle needs a step from which the shared state does not come back, and the
        // cycle of shared states needs that thread's cycle.
        let steps = vec![
            step([0, 1], [1, 2]),
            step([1, 2], [2, 1]),
            step([1, 0], [3, 3]),
        ];
        assert!(suspects(steps).is_empty());
    }

    #[test]
    fn a_cycle_of_two_threads_is_a_livelock_only_where_both_are() {
        let steps = [step([0, 1], [1, 1]), step([1, 0], [2, 2])];
        assert!(loops(&steps, &[0, 1, 2]));
        assert!(!loops(&steps, &[0, 1, 1]));
    }

    #[test]
    fn two_ways_to_one_state_are_no_cycle() {
        let mut steps = vec![step([0, 0], [1, 2]), step([0, 0], [3, 4])];
        // These would close the cycles, but no thread can bring the shared state to 1.
        steps.extend([step([1, 1], [2, 1]), step([1, 1], [4, 3])]);
        steps.extend([step([0, 1], [5, 5]), step([1, 0], [5, 5])]);
        assert!(!loops(&steps, &[0, 1, 3]));
        assert!(loops(&steps, &[0, 1, 5]));
    }

    #[test]
    fn threads_that_each_start_the_next_and_end_are_a_livelock() {
        let spawn = Step {
            started: Some(1),
            ..step([0, 1], [1, 2])
        };
        assert!(loops(&[spawn, step([1, 0], [2, ENDED])], &[0, 1]));
    }

    #[test]
    fn a_cycle_is_found_from_any_member_of_a_set() {
        // Member 1 would need a thread in state 3.
        let steps = [
            step([0, 1], [1, 1]),
            step([1, 0], [3, 3]),
            step([0, 0], [2, 2]),
        ];
        let (mut sets, mut store) = (Sets::new(), Store::default());
        let (mut arrivals, set) = (Arrivals::default(), sets.number(vec![1, 2]));
        arrivals.add(None, 0, &[set], false);
        arrivals.add(None, 1, &[], false);
        store.add(arrivals, &sets, NonZeroUsize::MIN);
        let Break(Halt::Violation(witness)) = find(&steps, &sets, &store, usize::MAX) else {
            panic!("no livelock is found");
        };
        assert_eq!(witness.picks, [Some(2)]);
    }

    #[test]
    fn a_search_without_room_does_not_hold() {
        let found = DepthFirst::new(&[step([0, 0], [1, 2])], 0).from(vec![0, 1]);
        assert!(matches!(found, Break(Halt::Limit(Limit::Memory))));
    }
}

//! Sees that pools wait for room in each other.
//!
//! A task that is about to wait in another pool tells its own, and then follows such waits from pool
//! to pool, under one lock at a time. Of the tasks that close a ring together, at least one sees it. A
//! ring that has just opened may still be seen, and admit one task too many. A pipeline has no ring at
//! any time, and keeps its bounds.

use core::ptr;

use ctlpool_core::{Policy, Terms, Until, Wait};

use crate::platform::Work;
use crate::shared::{Ref, Shared};
use crate::{Memory, Platform, Task};

/// A pool remembers so many others that its tasks wait in at once, and a walk visits so many in all.
/// Beyond either, a ring counts as possible.
const TARGETS: usize = 4;
const VISITS: usize = 16;

/// The tasks of one pool that wait for room in others.
#[derive(Clone, Default)]
pub(crate) struct Away {
    /// Each pool, and how many wait in it.
    targets: [Option<(Ref<dyn Work>, usize)>; TARGETS],
    /// Those for whose pool there was no entry.
    unlisted: usize,
}

/// Whether a task's wait for room may be a wait for itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ring {
    None,
    /// It waits in its own pool, or tasks of that pool wait, through others, for its own.
    Possible,
    /// And every worker of all those pools waits for room.
    Gridlocked,
}

/// A pool of any task, platform and memory, as other pools see it.
pub(crate) trait Member {
    /// One of its tasks begins to wait for room in `other`. Returns the entry that counts it.
    fn begin_wait_in(&self, other: &Ref<dyn Work>) -> Option<usize>;

    fn end_wait_elsewhere(&self, entry: Option<usize>);

    /// Where its tasks wait, and whether it is full and all its workers wait for room. `uncounted` of
    /// them are about to.
    fn waits(&self, uncounted: usize) -> (Away, bool);
}

// A reference may be a pool's last, so each is dropped outside the lock.
impl<T: Task, P: Platform, M: Memory> Member for Shared<T, P, M> {
    fn begin_wait_in(&self, other: &Ref<dyn Work>) -> Option<usize> {
        self.lock(|state| {
            let Away { targets, unlisted } = &mut state.away;
            let is_other =
                |entry: &Option<_>| matches!(entry, Some((pool, _)) if is_same(pool, other));
            let index = targets.iter().position(is_other);
            let index = index.or_else(|| targets.iter().position(Option::is_none));
            let count = match index.and_then(|index| targets.get_mut(index)) {
                Some(entry) => &mut entry.get_or_insert_with(|| (other.clone(), 0)).1,
                None => unlisted,
            };
            *count = count.saturating_add(1);
            index
        })
    }

    fn end_wait_elsewhere(&self, entry: Option<usize>) {
        self.lock(|state| {
            let Away { targets, unlisted } = &mut state.away;
            let Some(entry) = entry.and_then(|index| targets.get_mut(index)) else {
                *unlisted = unlisted.saturating_sub(1);
                return None;
            };
            // Or two pools would keep each other alive.
            entry.take_if(|(_, count)| {
                *count = count.saturating_sub(1);
                *count == 0
            })
        });
    }

    fn waits(&self, uncounted: usize) -> (Away, bool) {
        self.lock(|state| {
            let mut census = state.census();
            let listed = state.away.targets.iter().flatten().map(|(_, count)| *count);
            let counts = listed.chain([state.away.unlisted, uncounted]);
            census.blocked = counts.fold(census.blocked, usize::saturating_add);
            let terms = Terms::Task(Policy::Block);
            let answer = census.wait_for_room(terms, Until::BelowMax, state.sizes);
            (state.away.clone(), answer == Some(Wait::Exceed))
        })
    }
}

/// Calls `wait` for a task of `own` that needs room in `target`.
pub(crate) fn waiting(
    own: &Ref<dyn Work>,
    target: &Ref<dyn Work>,
    wait: impl FnOnce(Ring) -> Wait,
) -> Wait {
    let entry = (!is_same(own, target)).then(|| own.begin_wait_in(target));
    let answer = wait(find(own, target));
    if let Some(entry) = entry {
        own.end_wait_elsewhere(entry);
    }
    answer
}

/// Visits `target` and every pool that it waits for.
fn find(own: &Ref<dyn Work>, target: &Ref<dyn Work>) -> Ring {
    let mut reached: [Option<Ref<dyn Work>>; VISITS] = Default::default();
    reached[0] = Some(target.clone());
    let (mut leads_back, mut all_are_stuck) = (false, true);
    for index in 0..VISITS {
        let Some(pool) = reached.get(index).cloned().flatten() else {
            break;
        };
        let (away, is_stuck) = pool.waits(usize::from(index == 0 && is_same(own, target)));
        if away.unlisted > 0 {
            return Ring::Possible;
        }
        leads_back |= is_same(&pool, own);
        all_are_stuck &= is_stuck;
        for (next, _) in away.targets.into_iter().flatten() {
            let is_its =
                |known: &&mut Option<_>| known.as_ref().is_none_or(|known| is_same(known, &next));
            let Some(known) = reached.iter_mut().find(is_its) else {
                return Ring::Possible;
            };
            *known = Some(next);
        }
    }
    // A pool that waits for no other sees its own gridlock, under its lock.
    match (leads_back, all_are_stuck && reached[1].is_some()) {
        (false, _) => Ring::None,
        (true, false) => Ring::Possible,
        (true, true) => Ring::Gridlocked,
    }
}

fn is_same(one: &Ref<dyn Work>, other: &Ref<dyn Work>) -> bool {
    ptr::addr_eq(&raw const **one, &raw const **other)
}

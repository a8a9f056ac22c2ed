//! Sees at once that pools wait for room in each other.
//!
//! A task that is about to wait in another pool tells its own, and then follows such waits from pool
//! to pool, under one lock at a time. This only saves time: a ring that it misses stands still, which
//! the [watch](crate::watch) sees. So a pool need remember only the last pool that its tasks waited
//! in, and a ring that has just opened may admit one task too many.

use core::ptr;

use ctlpool_core::{Policy, Terms, Until, Wait};

use crate::platform::Work;
use crate::shared::{Ref, Shared};
use crate::{Memory, Platform, Task};

/// Ends a walk that has run into a ring which does not lead back.
const LONGEST_RING: usize = 16;

/// The tasks of one pool that wait for room in others.
#[derive(Default)]
pub(crate) struct Away {
    tasks: usize,
    last_in: Option<Ref<dyn Work>>,
}

/// A pool of any task, platform and memory, as other pools see it.
pub(crate) trait Member {
    /// One of its tasks begins to wait for room in `other`.
    fn begin_wait_in(&self, other: Ref<dyn Work>);

    fn end_wait_elsewhere(&self);

    /// The pool that it waits for, if it is full and all its workers wait for room. `uncounted` of
    /// them are about to.
    fn stuck_on(&self, uncounted: usize) -> Option<Ref<dyn Work>>;
}

// A reference may be a pool's last, so each is dropped outside the lock.
impl<T: Task, P: Platform, M: Memory> Member for Shared<T, P, M> {
    fn begin_wait_in(&self, other: Ref<dyn Work>) {
        self.lock(|state| {
            state.away.tasks = state.away.tasks.saturating_add(1);
            state.away.last_in.replace(other)
        });
    }

    fn end_wait_elsewhere(&self) {
        self.lock(|state| {
            let Away { tasks, last_in } = &mut state.away;
            *tasks = tasks.saturating_sub(1);
            // Or two pools would keep each other alive.
            last_in.take_if(|_| *tasks == 0)
        });
    }

    fn stuck_on(&self, uncounted: usize) -> Option<Ref<dyn Work>> {
        self.lock(|state| {
            let mut census = state.census();
            let others = state.away.tasks.saturating_add(uncounted);
            census.blocked = census.blocked.saturating_add(others);
            let terms = Terms::Task(Policy::Block);
            let answer = census.wait_for_room(terms, Until::BelowMax, state.sizes);
            let is_stuck = answer == Some(Wait::Exceed);
            state.away.last_in.as_ref().filter(|_| is_stuck).cloned()
        })
    }
}

/// Calls `wait` for a task of `home` that needs room in `target`, unless that would close a ring.
pub(crate) fn wait_unless_closed(
    home: &Ref<dyn Work>,
    target: &Ref<dyn Work>,
    wait: impl FnOnce() -> Wait,
) -> Wait {
    let is_guest = !is_same(home, target);
    if is_guest {
        home.begin_wait_in(target.clone());
    }
    let answer = match is_closed(home, target) {
        true => Wait::Exceed,
        false => wait(),
    };
    if is_guest {
        home.end_wait_elsewhere();
    }
    answer
}

/// Whether stuck pools lead from `target` through `home` and back to `target`.
fn is_closed(home: &Ref<dyn Work>, target: &Ref<dyn Work>) -> bool {
    let mut passed_home = is_same(home, target);
    let mut next = target.stuck_on(usize::from(passed_home));
    for _ in 0..LONGEST_RING {
        let Some(pool) = next else { break };
        if is_same(&pool, target) {
            return passed_home;
        }
        passed_home |= is_same(&pool, home);
        next = pool.stuck_on(0);
    }
    false
}

fn is_same(one: &Ref<dyn Work>, other: &Ref<dyn Work>) -> bool {
    ptr::addr_eq(&raw const **one, &raw const **other)
}

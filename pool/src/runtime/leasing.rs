//! This thread's lease of slots in the queue, if it is a worker.

use std::cell::RefCell;
use std::sync::Arc;

use super::Runtime;
use crate::queue::Lease;
use crate::sync::{PoolId, per_thread};
use crate::task::{Task, context};

pub(super) type OwnLease = Arc<Lease<Task>>;

per_thread! {
    fn own: RefCell<Option<(PoolId, OwnLease)>> = RefCell::new(None);
}

impl Runtime {
    /// Runs a worker's loop, which gets the worker's lease.
    pub(super) fn with_new_lease(&self, work: impl FnOnce(&Lease<Task>)) {
        let lease = OwnLease::default();
        // A spawner may run a worker on the thread of another.
        let outer = own(|own| own.replace(Some((self.id, Arc::clone(&lease)))));
        work(&lease);
        own(|own| own.replace(outer));
    }

    /// Says whether it queued the task.
    #[inline(always)]
    pub(super) fn push_to_own_lease(&self, slot: &mut Option<Task>) -> bool {
        let sizes = || context::holds_permit(self.id).then(|| self.control.load().1);
        self.on_own_lease(
            #[inline(always)]
            |lease| self.queue.push_leased(slot, lease, sizes),
        ) == Some(true)
    }

    /// `None` unless this thread is one of the pool's workers. `access` runs no user code.
    #[inline(always)]
    pub(super) fn on_own_lease<R>(&self, access: impl FnOnce(&OwnLease) -> R) -> Option<R> {
        own(
            #[inline(always)]
            |own| match &*own.borrow() {
                Some((pool, lease)) if *pool == self.id => Some(access(lease)),
                Some(_) | None => None,
            },
        )
    }
}

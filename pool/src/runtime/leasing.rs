//! This thread's lease of slots in the queue, if it is a worker.

use std::cell::Cell;
use std::sync::Arc;

use super::Runtime;
use crate::queue::Lease;
use crate::sync::{PoolId, per_thread};
use crate::task::Task;

pub(super) type OwnLease = Arc<Lease<Task>>;

per_thread! {
    fn own: Cell<Option<(PoolId, OwnLease)>> = Cell::new(None);
}

impl Runtime {
    /// Runs a worker's loop, which gets the worker's lease.
    pub(super) fn with_new_lease(&self, work: impl FnOnce(&Lease<Task>)) {
        let lease = OwnLease::default();
        // A spawner may run a worker on the thread of another.
        let outer = own(|own| own.replace(Some((self.id, Arc::clone(&lease)))));
        work(&lease);
        own(|own| own.set(outer));
    }

    /// `None` unless this thread is one of the pool's workers. `access` runs no user code.
    #[inline]
    pub(super) fn on_own_lease<R>(&self, access: impl FnOnce(&OwnLease) -> R) -> Option<R> {
        own(|own| {
            let taken = own.take();
            let lease = taken.as_ref().filter(|(pool, _)| *pool == self.id);
            let result = lease.map(|(_, lease)| access(lease));
            own.set(taken);
            result
        })
    }
}

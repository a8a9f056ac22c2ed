//! Work that is split up: the jobs of scopes, batches and maps, and the halves of joins.
//!
//! None of it is in the pool's queue. A [`Group`] owns its jobs, and a join keeps its second half on the
//! stack. While some have not started, their [`crew`] has one *helper* in the queue: a task that runs them,
//! and that first queues the next helper if any are left. So idle and new workers find the work, and the
//! core sees only ordinary tasks.
//!
//! A group has one lock, and under it one for each [share](backlog::Share). The offered halves have one.

mod adding;
mod backlog;
mod crew;
mod fork;
mod group;
mod listed;
mod offers;
mod shift;
mod waits;
mod work;

pub(crate) use self::fork::{both, join};
pub(crate) use self::group::{Borrows, Group, Helpers, Pool};
pub(crate) use self::offers::Offers;
pub(crate) use self::waits::{Runs, Wanted};
pub(crate) use self::work::Work;

/// Pruning just before the list would grow keeps it in proportion to the items that still matter.
pub(crate) fn push_pruning<T>(list: &mut Vec<T>, item: T, matters: impl Fn(&T) -> bool) {
    if list.len() == list.capacity() {
        list.retain(matters);
        list.reserve(list.len());
    }
    list.push(item);
}

//! Results in the order in which they come.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::future::poll_fn;
use std::panic::Location;
use std::sync::{Arc, Weak};
use std::task::{self, Poll, Waker};
use std::time::Duration;
use std::{fmt, mem};

use crate::sync::{Instant, Monitor, Parker, PoolId, Ticket, Wake, note};
use crate::task::{Awaited, Cell, Holder, JoinError, LAST_RESORT_AFTER, Phase, TaskHandle};
use crate::task::{context, park_in};

/// A task's start wakes nobody, so a worker that may have to run one looks this often.
const LOOK_AGAIN: Duration = Duration::from_millis(50);

/// Tasks of any pools, whose results are taken in the order in which they finish, as with Java's
/// `ExecutorCompletionService`.
///
/// Dropping the set drops its handles. The tasks then still run, but for those that are set to
/// [`cancel_on_drop`](TaskHandle::cancel_on_drop).
///
/// ```
/// use std::time::Duration;
///
/// let pool = ctlpool::ThreadPool::fixed(2)?;
/// let mut replies = ctlpool::TaskSet::new();
/// replies.insert(pool.schedule(Duration::from_secs(3600), || "slow")?);
/// replies.insert(pool.submit(|| "quick")?);
/// assert_eq!(replies.join_next().unwrap()?, "quick");
/// replies.cancel_all();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct TaskSet<T> {
    /// By number, which is the order of insertion.
    tasks: BTreeMap<u64, TaskHandle<T>>,
    inserted: u64,
    news: Arc<Monitor<News>>,
    /// The tasks that may be queued in `own_pool`, which is that of the last worker to wait here.
    unstarted: BTreeSet<u64>,
    own_pool: Option<PoolId>,
    /// Since when none of those has started, but by this set's last resort.
    stuck_since: Option<Instant>,
    /// The pools that the tasks were given to, since the set was last empty.
    pools: Vec<Weak<dyn Holder>>,
    /// The entry of the waker from the last poll.
    ticket: Option<Ticket>,
}

#[derive(Default)]
struct News {
    finished: VecDeque<u64>,
    /// Tasks that have reached a queue late, from a timer or another pool.
    queued: BTreeSet<u64>,
}

/// The waker of one task. It reports the task as finished exactly once.
struct Watcher {
    number: u64,
    cell: Weak<Cell>,
    news: Arc<Monitor<News>>,
}

impl Watcher {
    /// A cell also wakes its waiters when its task is interrupted or queued, so this may have to wait again.
    fn watch(self: &Arc<Self>, cell: &Cell, has_moved: bool) {
        let is_finished = cell.poll(&mut None, &Waker::from(Arc::clone(self)));
        if is_finished {
            (self.news).change(|news| news.finished.push_back(self.number));
        } else if has_moved && cell.state().phase() == Phase::Queued {
            self.news.change(|news| news.queued.insert(self.number));
        }
    }
}

impl task::Wake for Watcher {
    fn wake(self: Arc<Self>) {
        self.cell.upgrade().inspect(|cell| self.watch(cell, true));
    }
}

impl<T> TaskSet<T> {
    /// An empty set.
    #[must_use]
    pub fn new() -> Self {
        Self {
            tasks: BTreeMap::new(),
            inserted: 0,
            news: Arc::default(),
            unstarted: BTreeSet::new(),
            own_pool: None,
            stuck_since: None,
            pools: Vec::new(),
            ticket: None,
        }
    }

    /// Adds a task. One that has finished already counts as finishing now.
    #[track_caller]
    pub fn insert(&mut self, handle: TaskHandle<T>) {
        let _call = note::call("TaskSet::insert");
        let (number, news, task) = (self.inserted, Arc::clone(&self.news), handle.tracked());
        self.inserted += 1;
        let keeps = !self.tasks.is_empty();
        (self.pools).retain(|it| keeps && it.strong_count() > 0 && !it.ptr_eq(&task.first_holder));
        self.pools.push(task.first_holder.clone());
        let cell = Arc::downgrade(&task.cell);
        Arc::new(Watcher { number, cell, news }).watch(&task.cell, false);
        self.tasks.insert(number, handle);
        self.unstarted.extend(self.own_pool.map(|_| number));
    }

    /// How many results have yet to be taken.
    #[must_use]
    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    /// Whether every result has been taken.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    /// Waits for the next task to finish, and returns its result. `None` if the set is empty.
    ///
    /// A worker runs one of the set's tasks only as a last resort: when every other worker of its pool waits
    /// too, or none of those tasks has started for a second.
    #[track_caller]
    pub fn join_next(&mut self) -> Option<Result<T, JoinError>> {
        let _call = note::call("TaskSet::join_next");
        let mut is_gridlocked = false;
        while !self.has_next() {
            let Some(number) = self.first_runnable() else {
                self.park(Instant::NEVER, false);
                continue;
            };
            let stuck_since = self.stuck_since.get_or_insert_with(Instant::now);
            let last_resort = stuck_since.plus(LAST_RESORT_AFTER);
            if mem::take(&mut is_gridlocked) || last_resort.has_passed() {
                self.unstarted.remove(&number);
                self.tasks[&number].tracked().run_here();
            } else {
                is_gridlocked = self.park(last_resort.min(Instant::after(LOOK_AGAIN)), true);
            }
        }
        self.take()
    }

    /// As [`join_next`](Self::join_next), and `None` also if `timeout` passes first. With a timeout
    /// of zero it does not wait. Like [`TaskHandle::wait_timeout`], it runs no task itself.
    #[track_caller]
    pub fn join_next_timeout(&mut self, timeout: Duration) -> Option<Result<T, JoinError>> {
        let _call = note::call("TaskSet::join_next_timeout");
        let deadline = Instant::after(timeout);
        while !self.has_next() && !deadline.has_passed() {
            self.park(deadline, false);
        }
        self.take()
    }

    /// As [`join_next`](Self::join_next), on any runtime. It runs no task itself.
    ///
    /// It is cancel-safe: if the future is dropped before it is ready, no result has been taken.
    #[track_caller]
    pub fn join_next_async(&mut self) -> impl Future<Output = Option<Result<T, JoinError>>> {
        let at = Location::caller();
        poll_fn(move |context| {
            let _call = note::call_at("TaskSet::join_next_async", at);
            self.has_next();
            let (wake, is_empty) = (Wake::Future(context.waker().clone()), self.is_empty());
            let has_next = |news: &mut News| is_empty || !news.finished.is_empty();
            match self.news.look(&mut self.ticket, wake, has_next) {
                true => Poll::Ready(self.take()),
                false => Poll::Pending,
            }
        })
    }

    /// Cancels the tasks that have not started, and [interrupts](crate::interrupted) the others. All
    /// stay in the set, each with its result or error to come.
    #[track_caller]
    pub fn cancel_all(&self) {
        let _call = note::call("TaskSet::cancel_all");
        // Cancel all first, from the newest: an interrupted task frees its worker to start another.
        (self.tasks.values().rev()).for_each(|handle| _ = handle.tracked().cancel());
        self.tasks.values().for_each(TaskHandle::stop);
    }

    /// Whether `take` has its answer.
    fn has_next(&mut self) -> bool {
        let read = |news: &mut News| (news.finished.is_empty(), mem::take(&mut news.queued));
        let (has_none, queued) = self.news.with(read);
        let known = queued.iter().filter(|it| self.tasks.contains_key(it));
        self.unstarted.extend(known);
        self.is_empty() || !has_none
    }

    fn take(&mut self) -> Option<Result<T, JoinError>> {
        let number = self.news.with(|News { finished, .. }| {
            finished.shrink_to((finished.len() + 64).next_power_of_two() * 4);
            finished.pop_front()
        })?;
        if self.unstarted.remove(&number) {
            self.stuck_since = None;
        }
        Some(self.tasks.remove(&number)?.take_result())
    }

    /// The oldest task that is queued in the pool that this thread works for.
    fn first_runnable(&mut self) -> Option<u64> {
        let own_pool = context::find_frame(|frame| frame.pool())?;
        if self.own_pool.replace(own_pool) != Some(own_pool) {
            self.unstarted = self.tasks.keys().copied().collect();
        }
        while let Some(&number) = self.unstarted.first() {
            if self.tasks[&number].tracked().queued_in() == Some(own_pool) {
                return Some(number);
            }
            self.unstarted.pop_first();
            self.stuck_since = None;
        }
        None
    }

    /// Parks once, unless there is news. It says whether this worker, which `can_go_on`, must end a gridlock.
    fn park(&self, deadline: Instant, can_go_on: bool) -> bool {
        let has_news = |news: &mut News| !news.finished.is_empty() || !news.queued.is_empty();
        let is_own = |it: &Arc<dyn Holder>| context::holds_permit(it.pool().id());
        let mut pools = self.pools.iter().filter_map(Weak::upgrade);
        let pool = pools.find(|pool| self.pools.len() == 1 || is_own(pool));
        let park = |parker: &Parker| park_in(pool, parker, deadline, Awaited::Other, can_go_on);
        self.news.park_once(has_news, park) == Some(true)
    }
}

impl<T> Drop for TaskSet<T> {
    fn drop(&mut self) {
        // Tasks that go on keep the news, which must not keep the user's waker.
        self.news.leave(self.ticket);
    }
}

impl<T> Default for TaskSet<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Extend<TaskHandle<T>> for TaskSet<T> {
    fn extend<I: IntoIterator<Item = TaskHandle<T>>>(&mut self, handles: I) {
        handles.into_iter().for_each(|handle| self.insert(handle));
    }
}

impl<T> FromIterator<TaskHandle<T>> for TaskSet<T> {
    fn from_iter<I: IntoIterator<Item = TaskHandle<T>>>(handles: I) -> Self {
        let mut set = Self::new();
        set.extend(handles);
        set
    }
}

impl<T> fmt::Debug for TaskSet<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskSet").field("len", &self.len()).finish()
    }
}

//! A parallel map that reads its input no faster than its results are taken.

mod open;

use std::fmt;
use std::iter::{Fuse, FusedIterator};
use std::sync::Arc;
use std::time::Duration;

use ctlpool_core::Priority;

use self::open::{Open, Order};
use super::scope::Roster;
use super::{Handle, Scope};
use crate::runtime::{RejectReason, Submission, WhenFull};
use crate::sync::{Instant, note, unwind};
use crate::task::{Class, JoinError, Snapshot, Task, TaskHandle};

/// The default window has so many items for each thread, up to `WIDEST_WINDOW`.
const ITEMS_PER_THREAD: usize = 64;
const WIDEST_WINDOW: usize = 1024;
/// Results that come faster than this are fetched in bursts. A switch of threads for each would
/// cost a good part of what the task does.
const BRISK_PACE: Duration = Duration::from_micros(100);
/// So many results give a first idea of the pace.
const FIRST_SAMPLE: usize = 8;
/// The longest that a result waits for the rest of its burst.
const LONGEST_BURST: Duration = Duration::from_millis(1);

/// The results of [`Handle::map`] or [`Handle::map_unordered`], or of those of a [`Scope`].
///
/// Each call of `next` reads and submits items until the [window](Self::window) is full, and then
/// waits for one result. So an endless input takes constant memory. Every item that is read gets
/// one result. That is an error if its task panicked, was cancelled, or was
/// [rejected](JoinError::reject_reason) by a pool that is shut down; the map goes on after it.
///
/// Tasks wait for room whatever the pool's policy, and no policy discards them. A worker that maps on
/// its own pool runs the tasks that no other worker is free for.
///
/// Dropping it cancels the tasks that have not started. It does not wait for the others.
#[must_use = "a map does nothing until it is iterated"]
pub struct Map<'scope, I: Iterator, T> {
    input: Fuse<I>,
    wrap: Box<dyn Fn(I::Item) -> Ends<'scope, T> + Send + 'scope>,
    pool: Handle,
    scope: Option<&'scope Roster<'scope>>,
    window: Option<usize>,
    /// The item that was read last, if a result came before there was room for it.
    unqueued: Option<Ends<'scope, T>>,
    open: Open<Done<'scope, T>>,
    pace: Pace,
}

type Ends<'scope, T> = (Task, TaskHandle<Done<'scope, T>>);

/// A result, and its task's reference to the closure. The consumer drops that, or all workers would
/// fight over the count.
type Done<'scope, T> = (T, Arc<dyn Send + Sync + 'scope>);

/// How fast results have been yielded of late.
#[derive(Default)]
struct Pace {
    /// When the measurement began, and how many had been yielded by then.
    start: Option<(Instant, u64)>,
    is_brisk: bool,
}

impl Pace {
    /// Results come in bursts, so a measurement takes `window` of them. The first takes only a few: it
    /// begins with no result ready, and until it ends each costs a switch of threads.
    fn measure(&mut self, yielded: u64, window: usize) {
        let (since, before) = *self.start.get_or_insert_with(|| (Instant::now(), yielded));
        let needed = if before == 0 {
            window.min(FIRST_SAMPLE)
        } else {
            window
        };
        if let Ok(count) = u32::try_from(yielded - before)
            && count as usize >= needed
        {
            let now = Instant::now();
            self.is_brisk = now.since(since) / count < BRISK_PACE;
            self.start = Some((now, yielded));
        }
    }
}

impl Handle {
    /// Applies `task` to each item of `input` on the pool, and yields the results in the input's
    /// order. The input is read lazily, on the thread that iterates. See [`Map`].
    ///
    /// ```
    /// let pool = ctlpool::ThreadPool::fixed(4)?;
    /// let squares = pool.map(1_u64.., |n| n * n).take(3);
    /// assert_eq!(squares.collect::<Result<Vec<_>, _>>()?, [1, 4, 9]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn map<I: IntoIterator<Item: Send + 'static>, T: Send + 'static>(
        &self,
        input: I,
        task: impl Fn(I::Item) -> T + Send + Sync + 'static,
    ) -> Map<'static, I::IntoIter, T> {
        let (pool, task) = (self.clone(), Arc::new(task));
        Map::new(self, None, input.into_iter(), move |item| {
            let task = Arc::clone(&task);
            pool.tracked(move || (task(item), task as _), Class::Protected)
        })
    }

    /// As [`map`](Self::map), in the order in which the tasks finish. A slow item then holds up no
    /// other. With the default window, while results come faster than one in 100 µs, those that are ready
    /// together may be in the input's order.
    pub fn map_unordered<I: IntoIterator<Item: Send + 'static>, T: Send + 'static>(
        &self,
        input: I,
        task: impl Fn(I::Item) -> T + Send + Sync + 'static,
    ) -> Map<'static, I::IntoIter, T> {
        self.map(input, task).unordered()
    }
}

impl<'scope> Scope<'scope, '_> {
    /// As [`Handle::map`], where the items, the closure and the results may borrow. A panic that the
    /// map does not yield is the scope's.
    ///
    /// ```
    /// let pool = ctlpool::ThreadPool::fixed(4)?;
    /// let text = String::from("one two\nthree");
    /// let firsts: Result<Vec<_>, _> =
    ///     pool.scope(|scope| scope.map(text.lines(), |line| &line[..3]).collect());
    /// assert_eq!(firsts?, ["one", "thr"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn map<I: IntoIterator<Item: Send + 'scope>, T: Send + 'scope>(
        &'scope self,
        input: I,
        task: impl Fn(I::Item) -> T + Send + Sync + 'scope,
    ) -> Map<'scope, I::IntoIter, T> {
        let task = Arc::new(task);
        // The map's type confines each task and handle to `'scope`, and `submit` uses the roster.
        let wrap = move |item| {
            let task = Arc::clone(&task);
            let cell = self.wrap(
                move || (task(item), task as _),
                Snapshot::new(Class::Scoped),
            );
            TaskHandle::pair(cell, self.pool.owner())
        };
        Map::new(self.pool, Some(&self.roster), input.into_iter(), wrap)
    }

    /// As [`map`](Self::map), in the order in which the tasks finish.
    pub fn map_unordered<I: IntoIterator<Item: Send + 'scope>, T: Send + 'scope>(
        &'scope self,
        input: I,
        task: impl Fn(I::Item) -> T + Send + Sync + 'scope,
    ) -> Map<'scope, I::IntoIter, T> {
        self.map(input, task).unordered()
    }
}

/// Why a task has not been accepted.
enum Unaccepted {
    Rejected(RejectReason),
    NoRoomYet,
}

impl<'scope, I: Iterator, T> Map<'scope, I, T> {
    fn new(
        pool: &Handle,
        scope: Option<&'scope Roster<'scope>>,
        input: I,
        wrap: impl Fn(I::Item) -> Ends<'scope, T> + Send + 'scope,
    ) -> Self {
        Self {
            input: input.fuse(),
            wrap: Box::new(wrap),
            pool: pool.clone(),
            scope,
            window: None,
            unqueued: None,
            open: Open::new(),
            pace: Pace::default(),
        }
    }

    fn unordered(mut self) -> Self {
        self.open.order = Order::Completion;
        self
    }

    /// Sets how many items may have been read and not yet yielded.
    ///
    /// The default is 64 for each of the pool's `max_threads`, up to 1,024, but at least two for each
    /// core thread. Choose a smaller one for large items or results, and for an input that trickles
    /// in or waits for the results: the window is filled before a result is yielded.
    ///
    /// # Panics
    ///
    /// If `items` is 0.
    #[track_caller]
    pub fn window(mut self, items: usize) -> Self {
        assert!(items > 0, "a map's window is 0, but must be at least 1");
        self.window = Some(items);
        self
    }

    /// Submits items until `window` are open, or a result has come while the queue is full.
    fn fill(&mut self, window: usize) {
        while self.open.len() < window {
            let read = || self.input.next().map(&self.wrap);
            let Some((task, handle)) = self.unqueued.take().or_else(read) else {
                return;
            };
            let mut slot = Some(task);
            let mut offer = || offer(&self.pool, &mut slot, &mut self.open);
            let offered = match self.scope {
                Some(roster) => roster.enrol(handle.any_cell(), offer),
                None => offer(),
            };
            match offered {
                Ok(()) => self.open.add(handle),
                Err(Unaccepted::Rejected(reason)) => self.open.add_rejected(reason),
                Err(Unaccepted::NoRoomYet) => return self.unqueued = slot.zip(Some(handle)),
            }
            if self.open.order == Order::Completion
                && (self.window.is_some() || !self.pace.is_brisk)
            {
                self.open.watch_all();
            }
        }
    }

    /// If results come fast, waits a moment for several of them.
    fn wait_for_burst(&mut self, threads: usize) {
        // The rest keep the workers busy until the window has been filled again.
        let burst = self.open.len().saturating_sub(threads) * 7 / 8;
        if self.pace.is_brisk && burst > 1 {
            self.open.wait(burst, Instant::after(LONGEST_BURST));
        }
    }
}

/// Gives `pool` the task in `slot`, unless one of `open` has a result while it waits for room.
fn offer<T>(pool: &Handle, slot: &mut Option<Task>, open: &mut Open<T>) -> Result<(), Unaccepted> {
    if pool.priority == Priority::Normal && pool.runtime.offer_at_once(slot) {
        return Ok(());
    }
    let task = slot
        .take()
        .expect("a task that is not accepted is still there");
    let when_full = WhenFull::Awaited(Instant::NEVER);
    let mut submission = Submission::new(&pool.runtime, task, when_full, pool.priority);
    loop {
        let next_look = match open.watched().attempt(&mut submission) {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(rejected)) => {
                let reason = rejected.reason();
                // It holds the user's item and error, and a scope must not unwind here.
                unwind::discard(rejected);
                return Err(Unaccepted::Rejected(reason));
            }
            Err(next_look) => next_look,
        };
        open.watch_all();
        if open.fetch() {
            *slot = Some(submission.into_task());
            return Err(Unaccepted::NoRoomYet);
        }
        open.watched().wait_for_room(pool.runtime.id, next_look);
    }
}

impl<I: Iterator, T> Iterator for Map<'_, I, T> {
    type Item = Result<T, JoinError>;

    #[track_caller]
    fn next(&mut self) -> Option<Self::Item> {
        let _call = note::call("Map::next");
        let (ctl, sizes, _) = self.pool.runtime.control.load();
        let window = self.window.unwrap_or_else(|| {
            let wide = (sizes.max() as usize).saturating_mul(ITEMS_PER_THREAD);
            wide.min(WIDEST_WINDOW).max(2 * sizes.core() as usize)
        });
        self.pace.measure(self.open.yielded(), window);
        self.fill(window);
        if !self.open.fetch() {
            self.wait_for_burst(ctl.worker_count() as usize);
        }
        while !self.open.fetch() {
            if self.open.len() == 0 {
                return None;
            }
            self.open.wait(1, Instant::NEVER);
        }
        Some(self.open.take().map(|(result, _)| result))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let read = self.open.len() + usize::from(self.unqueued.is_some());
        let (least, most) = self.input.size_hint();
        (
            least.saturating_add(read),
            most.and_then(|most| most.checked_add(read)),
        )
    }
}

impl<I: ExactSizeIterator, T> ExactSizeIterator for Map<'_, I, T> {}

impl<I: Iterator, T> FusedIterator for Map<'_, I, T> {}

impl<I: Iterator, T> Drop for Map<'_, I, T> {
    fn drop(&mut self) {
        self.open.cancel_all();
    }
}

impl<I: Iterator, T> fmt::Debug for Map<'_, I, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Map")
            .field("pool", &self.pool.name())
            .field("yielded", &self.open.yielded())
            .finish_non_exhaustive()
    }
}

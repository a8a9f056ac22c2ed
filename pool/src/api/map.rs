//! A parallel map that reads its input no faster than its results are taken.

use std::collections::VecDeque;
use std::iter::{Fuse, FusedIterator};
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, mem};

use super::calls::Calls;
use super::{Handle, Scope};
use crate::jobs::{Group, Runs, Wanted, Work};
use crate::sync::note::{self, Line};
use crate::sync::{Instant, tell};
use crate::task::{JoinError, context};

/// The default window has so many items for each thread, up to `WIDEST_WINDOW`.
const ITEMS_PER_THREAD: usize = 64;
const WIDEST_WINDOW: usize = 1024;
/// While `SAMPLE` results come within this time, they are fetched in bursts, and one may wait this long for
/// the others. A switch of threads for each would cost a good part of what its task does.
const BURST: Duration = Duration::from_millis(1);
/// A map also fetches after reading this many items, in case its input has turned slow.
const SAMPLE: u64 = 10;

/// The results of [`Handle::map`] or [`Handle::map_unordered`], or of those of a [`Scope`].
///
/// `next` yields a result that is ready. Otherwise it reads and submits items until one is, or until the
/// [window](Self::window) is full. So an endless input takes constant memory. Every item that is read gets
/// one result. That is an error if its task panicked, was cancelled, or was
/// [rejected](JoinError::reject_reason) by a pool that is shut down; the map goes on after it.
///
/// No policy applies to its tasks. A worker that maps on its own pool runs the item whose result is next,
/// or for an unordered map any item as a last resort.
///
/// Dropping it cancels the tasks that have not started. It does not wait for the others.
#[must_use = "a map does nothing until it is iterated"]
pub struct Map<'scope, I: Iterator, T> {
    input: Fuse<I>,
    group: Arc<Group<Calls<'scope, I::Item, T>>>,
    is_ordered: bool,
    window: Option<usize>,
    /// The results in the order of yielding, with a gap for each that has not come.
    results: VecDeque<Option<Result<T, JoinError>>>,
    read: u64,
    yielded: u64,
    /// Whether the last item is beyond the pool's bound, so that no more may be read for now.
    is_full: bool,
    /// When the current sample of the pace began, how many had been yielded by then, and the last verdict.
    sample: (Instant, u64),
    is_brisk: bool,
    /// A checker names this line, since an adapter of std's may be the caller of `next`.
    made_at: Line,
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
    #[track_caller]
    pub fn map<I: IntoIterator<Item: Send + 'static>, T: Send + 'static>(
        &self,
        input: I,
        task: impl Fn(I::Item) -> T + Send + Sync + 'static,
    ) -> Map<'static, I::IntoIter, T> {
        let calls = Calls::new(task, self.runtime.sink());
        // `into_iter` may panic, so it comes before the group that only a `Map` closes.
        Map::new(input.into_iter(), calls.open(self, Instant::NEVER))
    }

    /// As [`map`](Self::map), in the order in which the tasks finish. A slow item then holds up no
    /// other. Results of tasks that take under 50 µs may come in another order.
    #[track_caller]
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
    #[track_caller]
    pub fn map<I: IntoIterator<Item: Send + 'scope>, T: Send + 'scope>(
        &'scope self,
        input: I,
        task: impl Fn(I::Item) -> T + Send + Sync + 'scope,
    ) -> Map<'scope, I::IntoIter, T> {
        let calls = |on_panic| Calls::new(task, on_panic);
        Map::new(input.into_iter(), self.open_map(calls))
    }

    /// As [`map`](Self::map), in the order in which the tasks finish.
    #[track_caller]
    pub fn map_unordered<I: IntoIterator<Item: Send + 'scope>, T: Send + 'scope>(
        &'scope self,
        input: I,
        task: impl Fn(I::Item) -> T + Send + Sync + 'scope,
    ) -> Map<'scope, I::IntoIter, T> {
        self.map(input, task).unordered()
    }
}

impl<'scope, I: Iterator, T> Map<'scope, I, T> {
    #[track_caller]
    fn new(input: I, group: Arc<Group<Calls<'scope, I::Item, T>>>) -> Self {
        Self {
            input: input.fuse(),
            group,
            is_ordered: true,
            window: None,
            results: VecDeque::new(),
            read: 0,
            yielded: 0,
            is_full: false,
            sample: (Instant::ORIGIN, 0),
            is_brisk: false,
            made_at: Location::caller(),
        }
    }

    fn unordered(mut self) -> Self {
        self.is_ordered = false;
        self
    }

    /// Sets how many items may have been read and not yet yielded.
    ///
    /// The default is 64 for each of the pool's `max_threads`, up to 1,024, but at least two for each
    /// core thread. Choose a smaller one for large items or results, and 1 for an input that waits for the
    /// results.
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

    fn open(&self) -> usize {
        (self.read - self.yielded) as usize
    }

    fn is_ready(&self) -> bool {
        matches!(self.results.front(), Some(Some(_)))
    }

    /// Takes the results that have come, and says whether the next is among them.
    fn fetch(&mut self) -> bool {
        let (now, (since, before)) = (Instant::now(), self.sample);
        let samples = (self.yielded - before) / SAMPLE;
        let is_slow = now.since(since) > BURST.saturating_mul(samples.max(1) as u32);
        if is_slow || samples > 0 {
            (self.is_brisk, self.sample) = (!is_slow, (now, self.yielded));
        }
        for (number, result) in self.group.take_outputs(!self.is_brisk) {
            if self.is_ordered {
                let index = (number - 1 - self.yielded) as usize;
                (self.results).resize_with(self.results.len().max(index + 1), || None);
                self.results[index] = Some(result);
            } else {
                self.results.push_back(Some(result));
            }
        }
        self.is_ready()
    }

    /// Submits items until the window or the group is full, or the next result has come.
    fn fill(&mut self) {
        let sizes = self.group.runtime.control.sizes();
        let wide = (sizes.max() as usize).saturating_mul(ITEMS_PER_THREAD);
        let window =
            (self.window).unwrap_or(wide.min(WIDEST_WINDOW).max(2 * sizes.core() as usize));
        self.is_full = self.is_full && !self.group.has_room();
        let mut may_have_outputs = false;
        while self.open() < window
            && !self.is_full
            && !(may_have_outputs && self.fetch())
            && let Some(item) = self.input.next()
        {
            self.read += 1;
            let (group, runtime) = (&self.group, &self.group.runtime);
            (self.is_full, may_have_outputs) =
                match group.push_ahead(runtime.observer.observe(item, Instant::ORIGIN)) {
                    Ok(added) => (added.beyond.is_some(), added.has_outputs),
                    Err(refused) => {
                        group.push_output(Err(JoinError::rejected(runtime.drop_refused(refused))));
                        (false, true)
                    }
                };
            // Quick results may be in the share of a runner that has since begun a slow job.
            may_have_outputs |= self.read.is_multiple_of(SAMPLE);
        }
    }

    /// Returns when the next result is ready, or there is none.
    #[inline(never)]
    fn advance(&mut self) {
        let mut may_burst = !context::is_inside(self.group.runtime.id);
        let runs = match self.is_ordered {
            true => Runs::Only(self.yielded + 1),
            false => Runs::OneAsLastResort,
        };
        while !self.fetch() {
            self.fill();
            if self.is_ready() || self.open() == 0 {
                return;
            }
            let (wanted, deadline) =
                match (mem::take(&mut may_burst) && self.is_brisk, self.is_full) {
                    // The items that are left keep the workers busy until the window has been filled again.
                    (true, _) => (Wanted::Burst(self.open() / 4), Instant::after(BURST)),
                    (false, true) => (Wanted::OutputOrRoom, Instant::NEVER),
                    (false, false) => (Wanted::Output, Instant::NEVER),
                };
            note::resume_call("Map::next", self.made_at);
            self.group.wait(wanted, runs, deadline);
        }
    }
}

impl<I: Iterator, T> Iterator for Map<'_, I, T> {
    type Item = Result<T, JoinError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let _call = note::call_at("Map::next", self.made_at);
        self.group.signal.move_here(&self.group.runtime.signal);
        if !self.is_ready() {
            self.advance();
        }
        (self.results.pop_front()?).inspect(|_| self.yielded += 1)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let ((least, most), open) = (self.input.size_hint(), self.open());
        let most = most.and_then(|most| most.checked_add(open));
        (least.saturating_add(open), most)
    }
}

impl<I: ExactSizeIterator, T> ExactSizeIterator for Map<'_, I, T> {}

impl<I: Iterator, T> FusedIterator for Map<'_, I, T> {}

impl<I: Iterator, T> Drop for Map<'_, I, T> {
    fn drop(&mut self) {
        tell!(note(Note::Stops));
        for result in self.results.drain(..).flatten() {
            self.group.work.lose(result);
        }
        self.group.close();
        self.group.dismiss_helpers(false);
    }
}

impl<I: Iterator, T> fmt::Debug for Map<'_, I, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Map")
            .field("pool", &self.group.runtime.name)
            .field("yielded", &self.yielded)
            .finish_non_exhaustive()
    }
}

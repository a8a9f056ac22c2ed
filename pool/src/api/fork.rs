//! Parallel parts of one task: `join` and `for_each`.

#![allow(unsafe_code)]

use std::panic::Location;
use std::{hint, panic};

use super::Handle;
use crate::jobs::{self, Borrows, Group, Runs, Wanted, Work};
use crate::sync::Ordering::SeqCst;
use crate::sync::note::Line;
use crate::sync::unwind::{self, Payload};
use crate::sync::{Atomic, Instant, Mutex, note, unchecked};
use crate::task::{JoinError, Name, Outcome, Ran, context, name_of};

/// Splitting a task.
///
/// The parts may borrow. They are one task to the stats and the hooks, and share its
/// [interrupts](crate::interrupted). From outside the pool they run in it, or on the caller's thread if the
/// pool refuses them.
impl Handle {
    /// Runs both closures, side by side if a worker is free, and returns their results. `a` must not wait
    /// for `b`. While the calling worker waits for `b`, it runs only halves of the joins inside `b`.
    ///
    /// # Panics
    ///
    /// If either closure does, once both have ended.
    ///
    /// ```
    /// fn sum(pool: &ctlpool::Handle, numbers: &[u64]) -> u64 {
    ///     if numbers.len() <= 100 {
    ///         return numbers.iter().sum();
    ///     }
    ///     let (low, high) = numbers.split_at(numbers.len() / 2);
    ///     let (low, high) = pool.join(|| sum(pool, low), || sum(pool, high));
    ///     low + high
    /// }
    ///
    /// let pool = ctlpool::ThreadPool::fixed(4)?;
    /// assert_eq!(sum(&pool, &Vec::from_iter(1..=1000)), 500_500);
    /// # Ok::<(), ctlpool::ConfigError>(())
    /// ```
    #[inline]
    #[track_caller]
    pub fn join<A: Send, B: Send>(
        &self,
        a: impl FnOnce() -> A + Send,
        b: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        let _call = note::call("Handle::join");
        let at = Location::caller();
        context::innermost(
            #[inline(always)]
            |level| match level.filter(|level| level.works_for(&*self.runtime)) {
                Some(level) => jobs::join(self.pool(), at, level, a, b),
                None => self.join_from_outside(at, a, b),
            },
        )
    }

    #[cold]
    #[inline(never)]
    fn join_from_outside<A: Send, B: Send, F: FnOnce() -> A + Send>(
        &self,
        at: Line,
        a: F,
        b: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        let join = |(a, b)| {
            context::innermost(|task| jobs::join(self.pool(), at, task.expect("it is one"), a, b))
        };
        (self.as_task::<F, _, _>((a, b), join))
            .unwrap_or_else(|(a, b)| jobs::both(&self.runtime, unwind::catch(a), unwind::catch(b)))
    }

    /// Calls `task` on each item of `input`, on as many workers as are free. It is rayon's `par_bridge`.
    ///
    /// Workers take one item at a time, so `input` may trickle, or wait for what `task` does with earlier
    /// items.
    ///
    /// # Panics
    ///
    /// If `task` or `input` does, once the calls in progress have ended. No item is taken after a panic.
    ///
    /// ```
    /// let pool = ctlpool::ThreadPool::fixed(4)?;
    /// let mut pixels = [1_u8; 1024];
    /// pool.for_each(pixels.chunks_mut(64), |row| row.fill(2));
    /// assert_eq!(pixels, [2; 1024]);
    /// # Ok::<(), ctlpool::ConfigError>(())
    /// ```
    #[track_caller]
    pub fn for_each<I: IntoIterator<IntoIter: Send>, F: Fn(I::Item) + Sync>(
        &self,
        input: I,
        task: F,
    ) {
        let _call = note::call("for_each");
        let (input, at) = (input.into_iter(), Location::caller());
        let pull = |input| self.pull(input, &task, at);
        if context::holds_permit(self.runtime.id) && context::is_working_for(&*self.runtime) {
            pull(input);
        } else if let Err(input) = self.as_task::<F, _, _>(input, pull) {
            input.for_each(task);
        }
    }

    /// Runs `work` as a task with the name of `N`, and passes on its panic. The argument comes back if the pool does not run it.
    fn as_task<N, A: Send, R: Send>(
        &self,
        argument: A,
        work: impl FnOnce(A) -> R + Send,
    ) -> Result<R, A> {
        let (mut argument, mut result) = (Some(argument), None);
        let ended = self.run_scope(None, |scope| {
            scope.spawn_plain::<N>(|| result = argument.take().map(work))
        });
        if let Err(Ok(payload)) = ended.map_err(JoinError::try_into_panic) {
            panic::resume_unwind(payload);
        }
        result.ok_or_else(|| argument.expect("`work` has not run"))
    }

    /// `for_each`, on a worker.
    fn pull<I: Iterator + Send>(&self, input: I, task: &(impl Fn(I::Item) + Sync), at: Line) {
        let pullers = Pullers {
            input: unchecked::Mutex::new(input),
            task,
            has_ended: Atomic::default(),
            has_job: Atomic::new(1),
            panic: Mutex::default(),
        };
        let borrows = Borrows::UntilDismissed;
        // SAFETY: the group is closed and its helpers are awaited below, and nothing unwinds before that.
        let group = unsafe { Group::open(pullers, self.pool(), Instant::NEVER, borrows) };
        drop(group.push(()));
        note::resume_call("for_each", at);
        group.wait(Wanted::End, Runs::All, Instant::NEVER);
        group.close();
        group.dismiss_helpers(true);
        let panic = group.work.panic.lock().take();
        if let Some(payload) = panic {
            unwind::discard(group);
            panic::resume_unwind(payload);
        }
    }
}

/// A job takes items until the input ends, or until another job is inside the input. After each item that it
/// takes, the group has one more job waiting, so no worker blocks on the input's lock and none stays away.
struct Pullers<'a, I, F> {
    /// Nobody waits for this lock, so the user's iterator may run under it.
    input: unchecked::Mutex<I>,
    task: &'a F,
    /// 1 once the input has ended, or something has panicked.
    has_ended: Atomic,
    has_job: Atomic,
    panic: Mutex<Option<Payload>>,
}

impl<I: Iterator, F> Pullers<'_, I, F> {
    #[inline]
    fn next(&self) -> Option<I::Item> {
        let pause = |spins: u32| (0..spins).for_each(|_| hint::spin_loop());
        let mut input = [0, 4, 16].into_iter().find_map(|spins| {
            pause(spins);
            self.input.try_lock().ok()
        })?;
        let item = (self.has_ended.load(SeqCst) == 0).then(|| input.next())?;
        if item.is_none() {
            self.has_ended.store(1, SeqCst);
        }
        item
    }
}

impl<I: Iterator, F: Fn(I::Item)> Work for Pullers<'_, I, F> {
    type Job = ();
    type Output = ();

    const JOBS_ARE_TASKS: bool = false;

    fn name(&self, (): &()) -> Name {
        name_of::<F>()
    }

    fn run(group: &Group<Self>, (): (), _: &mut Option<Ran>) -> (Outcome, ()) {
        let pullers = &group.work;
        pullers.has_job.store(0, SeqCst);
        let pulled = unwind::catch(|| {
            while let Some(item) = pullers.next() {
                if pullers.has_job.load(SeqCst) == 0 && pullers.has_job.fetch_or(1, SeqCst) == 0 {
                    drop(group.push(()));
                }
                let _item = note::task_starts(None);
                (pullers.task)(item);
            }
        });
        if let Err(payload) = pulled {
            pullers.has_ended.store(1, SeqCst);
            unwind::keep_first(&pullers.panic, payload, || group.runtime.sink());
        }
        (Outcome::Completed, ())
    }

    fn abandon(&self, (): ()) {}
}

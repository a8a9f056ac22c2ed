//! A host as one writes it for speed, with a condition variable for each kind of waiter and one
//! wake-up for each task, and with one thing changed: a liberty that the contract allows, or a bug
//! that needs a particular schedule.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{mem, sync::Arc, time::Duration};

use ctlpool_core::*;
use ctlpool_model::kit::{Body, Kept, Kit, Setup, Subject, Task};
use ctlpool_sim::sync::{Condvar, Mutex, MutexGuard};
use ctlpool_sim::{thread, time::Instant};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Twist {
    Sound,
    /// Allowed: a worker that came away empty counts as a taker until it announces or leaves.
    Lingers,
    /// Takes the newest task. Allowed if `oldest-first` is waived.
    Lifo,
    LifoThatLosesATask,

    // A condition that is checked outside the lock.
    TakerChecksThenWaits,
    SubmitterChecksThenWaits,
    TakerChecksSizesThenWaits,
    PushChecksClosedFirst,
    PushChecksRoomFirst,
    PushCountsSleepersFirst,
    PollChecksThenLeaves,
    CasComparesThenStores,

    // A wake-up before the change.
    PushWakesFirst,
    CloseWakesFirst,
    AnnounceWakesFirst,
    CasWakesFirst,

    // Too few woken.
    CloseWakesOne,
    ResizeWakesOneTaker,
    ResizeWakesOneSubmitter,
    CasWakesOne,
    AnnounceWakesOne,
    OnlyTheFirstTaskWakes,
    ResizeIsSeenOnce,
    ResizeComparesOnlyMax,
    /// A worker that loaded between a resize and its reversal sleeps on.
    ReversalCancelsResize,

    // A read in two steps.
    LoadsWordThenSizes,
    LoadsSizesThenWord,
    PeeksInTwoSteps,
    TakeSeesEmptyThenClosed,
    AnnouncesInTwoSteps,

    // Time.
    TimeoutBeatsTask,
    AnyWakeUpIsATimeout,

    // A pool's own tasks.
    DropsDisplacedUnderLock,
    WaitsForItself,
}
use Twist::*;

struct State {
    ctl: Ctl,
    sizes: Sizes,
    queue: Fifo<Task>,
    sleepers: usize,
    resized: bool,
}

struct Pool {
    state: Mutex<State>,
    work: Condvar,
    room: Condvar,
    setup: Setup,
    twist: Twist,
}

struct Call {
    pool: Arc<Pool>,
    kept: Kept,
    current: Option<Task>,
    loaded: Option<Sizes>,
    is_worker: bool,
    is_lingering: bool,
}

impl Pool {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Makes `change` and then calls `wake`, or with the twist `too_early` the other way round.
    fn change<T>(
        &self,
        too_early: Twist,
        change: impl FnOnce(&mut State) -> T,
        wake: impl FnOnce(),
    ) -> T {
        if self.twist == too_early {
            wake();
            return change(&mut self.lock());
        }
        let result = change(&mut self.lock());
        wake();
        result
    }

    fn notify_all_unless(&self, only_one: Twist, waiters: &Condvar) {
        if self.twist == only_one {
            waiters.notify_one();
        } else {
            waiters.notify_all();
        }
    }

    /// Releases the lock and takes it again, if the twist is `gap`.
    fn gap<'a>(&'a self, gap: Twist, state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        if self.twist != gap {
            return state;
        }
        drop(state);
        self.lock()
    }
}

impl Call {
    fn new(pool: &Arc<Pool>, is_worker: bool) -> Self {
        Self {
            pool: Arc::clone(pool),
            kept: Kept::default(),
            current: None,
            loaded: None,
            is_worker,
            is_lingering: false,
        }
    }

    fn stop_lingering(&mut self, state: &mut State) {
        if mem::take(&mut self.is_lingering) {
            state.queue.withdraw();
        }
    }

    fn is_resized(&self, state: &mut State) -> bool {
        let differs = self.loaded != Some(state.sizes);
        match self.pool.twist {
            ResizeIsSeenOnce => differs && mem::take(&mut state.resized),
            ResizeComparesOnlyMax => self.loaded.map(Sizes::max) != Some(state.sizes.max()),
            ReversalCancelsResize => differs && state.sizes != self.pool.setup.sizes,
            _ => differs,
        }
    }

    fn end_take(&mut self, state: &mut State, answer: Take) -> Take {
        if matches!(self.pool.twist, Lifo | LifoThatLosesATask) {
            let mut tasks = state.queue.drain();
            self.current = tasks.pop_back();
            if self.pool.twist == LifoThatLosesATask && tasks.len() == 3 {
                tasks[0] = Box::new(|| ());
            }
            for task in tasks {
                state.queue.push_owed(task, Admit::Beyond, Ctl::INITIAL);
            }
            state.queue.withdraw();
        } else if self.pool.twist == Lingers && self.is_worker && answer != Take::Closed {
            self.is_lingering = answer != Take::Task;
            self.current = (answer == Take::Task).then(|| state.queue.take()).flatten();
        } else {
            self.current = state.queue.take();
        }
        answer
    }
}

impl Host for Call {
    fn load(&mut self) -> (Ctl, Sizes) {
        let pool = &*self.pool;
        let state = pool.lock();
        let (ctl, sizes) = (state.ctl, state.sizes);
        drop(state);
        let (ctl, sizes) = match pool.twist {
            LoadsWordThenSizes => (ctl, pool.lock().sizes),
            LoadsSizesThenWord => (pool.lock().ctl, sizes),
            _ => (ctl, sizes),
        };
        self.loaded = Some(sizes);
        (ctl, sizes)
    }

    fn compare_exchange(&mut self, current: Ctl, new: Ctl) -> bool {
        let pool = Arc::clone(&self.pool);
        let compared = (pool.twist == CasComparesThenStores).then(|| pool.lock().ctl);
        let swap = |state: &mut State| {
            let won = compared.unwrap_or(state.ctl) == current;
            if won {
                state.ctl = new;
                self.stop_lingering(state);
            }
            won
        };
        pool.change(CasWakesFirst, swap, || {
            pool.notify_all_unless(CasWakesOne, &pool.room)
        })
    }

    fn compare_exchange_guarded(&mut self, change: Change, current: Ctl, new: Ctl) -> Swap {
        let pool = Arc::clone(&self.pool);
        if self.is_lingering {
            let mut state = pool.lock();
            if Census::new(state.ctl, state.queue.occupancy()).holds_back(change) {
                return Swap::Held;
            }
            self.stop_lingering(&mut state);
        }
        match self.compare_exchange(current, new) {
            true => Swap::Won,
            false => Swap::Lost,
        }
    }

    fn push(&mut self, admit: Admit) -> Push {
        let pool = &*self.pool;
        let task = self.kept.submitted.take().unwrap();
        let looks_first = [
            PushChecksClosedFirst,
            PushChecksRoomFirst,
            PushCountsSleepersFirst,
        ];
        let earlier = looks_first.contains(&pool.twist).then(|| {
            let state = pool.lock();
            (state.queue.occupancy(), state.sleepers)
        });
        if pool.twist == PushWakesFirst {
            pool.work.notify_one();
        }
        let mut state = pool.lock();
        let (answer, mut left_over) = match (pool.twist, earlier) {
            (PushChecksClosedFirst, Some((queue, _))) if !queue.closed => {
                state.queue.push_owed(task, admit, Ctl::INITIAL)
            }
            (PushChecksRoomFirst, Some((queue, _))) if queue.push(admit) == Push::Queued => {
                state.queue.push(task, Admit::Beyond)
            }
            _ => state.queue.push(task, admit),
        };
        let wakes = match (pool.twist, earlier) {
            (PushWakesFirst, _) => false,
            (OnlyTheFirstTaskWakes, _) => state.queue.occupancy().len == 1,
            (PushCountsSleepersFirst, Some((_, sleepers))) => sleepers > 0,
            _ => state.sleepers > 0,
        };
        left_over.take_if(|_| pool.twist == DropsDisplacedUnderLock && answer == Push::Displaced);
        drop(state);
        if wakes && answer == Push::Queued {
            pool.work.notify_one();
        }
        self.kept.submitted = left_over;
        answer
    }

    fn announce(&mut self) {
        let pool = &*self.pool;
        if mem::take(&mut self.is_lingering) {
            return;
        }
        let earlier = (pool.twist == AnnouncesInTwoSteps).then(|| pool.lock().queue.occupancy());
        let announce = |state: &mut State| {
            if earlier.is_none_or(|earlier| earlier.takers >= state.queue.occupancy().takers) {
                state.queue.announce();
            }
        };
        let wake = || pool.notify_all_unless(AnnounceWakesOne, &pool.room);
        pool.change(AnnounceWakesFirst, announce, wake);
    }

    fn withdraw(&mut self) {
        self.pool.lock().queue.withdraw();
    }

    fn peek(&mut self) -> Peek {
        let state = self.pool.lock();
        let len = state.queue.occupancy().len;
        let queue = self.pool.gap(PeeksInTwoSteps, state).queue.occupancy();
        Occupancy { len, ..queue }.peek()
    }

    fn close(&mut self) {
        let pool = &*self.pool;
        let wake = || {
            pool.room.notify_all();
            pool.notify_all_unless(CloseWakesOne, &pool.work);
        };
        pool.change(CloseWakesFirst, |state| state.queue.close(), wake);
    }

    fn drain(&mut self) {
        self.kept.drained.extend(self.pool.lock().queue.drain());
    }

    fn wake(&mut self) {
        let pool = &*self.pool;
        pool.notify_all_unless(ResizeWakesOneTaker, &pool.work);
        pool.notify_all_unless(ResizeWakesOneSubmitter, &pool.room);
    }

    fn spawn(&mut self, start: Start) -> Spawn {
        if self.pool.setup.spawns_fail {
            return Spawn::Refused;
        }
        let mut worker = Self::new(&self.pool, true);
        worker.current = self.kept.submitted.take_if(|_| start == Start::WithTask);
        thread::spawn(move || drive(RunWorker::new(start), &mut worker));
        Spawn::Started
    }
}

impl BlockingHost for Call {
    fn take(&mut self, patience: Patience) -> Take {
        let (pool, began) = (Arc::clone(&self.pool), Instant::now());
        let mut state = pool.lock();
        let mut has_waited = false;
        loop {
            let resized = self.is_resized(&mut state);
            state = pool.gap(TakerChecksSizesThenWaits, state);
            let patience = if resized { Patience::Poll } else { patience };
            let left = pool.setup.keep_alive.saturating_sub(began.elapsed());
            let expired = left.is_zero() || has_waited && pool.twist == AnyWakeUpIsATimeout;

            let len = state.queue.occupancy().len;
            if len == 0 {
                state = pool.gap(TakeSeesEmptyThenClosed, state);
            }
            if len == 0 && state.queue.occupancy().closed {
                state.queue.withdraw();
                return Take::Closed;
            }
            match state.queue.occupancy().take(patience, expired) {
                Some(Take::Empty) if pool.twist == PollChecksThenLeaves => {
                    pool.gap(PollChecksThenLeaves, state).queue.withdraw();
                    return Take::Empty;
                }
                Some(answer) => return self.end_take(&mut state, answer),
                None => state = pool.gap(TakerChecksThenWaits, state),
            }

            state.sleepers += 1;
            let left = if patience == Patience::KeepAlive {
                left
            } else {
                Duration::MAX
            };
            let (woken, timeout) = pool.work.wait_timeout(state, left).unwrap();
            (state, has_waited) = (woken, true);
            state.sleepers -= 1;
            if pool.twist == TimeoutBeatsTask && timeout.timed_out() {
                state.queue.withdraw();
                return Take::TimedOut;
            }
        }
    }

    fn wait_for_room(&mut self, until: Until) -> Wait {
        let pool = &*self.pool;
        let state = pool.lock();
        if state
            .queue
            .keeps_waiting(until, Seen::new(state.ctl, state.sizes))
        {
            drop(pool.room.wait(pool.gap(SubmitterChecksThenWaits, state)));
        }
        Wait::Retry
    }

    fn wait_or_exceed(&mut self, _: Terms, until: Until) -> Wait {
        match self.pool.twist {
            WaitsForItself => self.wait_for_room(until),
            _ => Wait::Exceed,
        }
    }

    fn run_task(&mut self) -> Run {
        let task = AssertUnwindSafe(self.current.take().unwrap());
        catch_unwind(task).map_or(Run::Panicked, |()| Run::Completed)
    }
}

struct UnderTest(Arc<Pool>);

impl Subject for UnderTest {
    fn call(&self, task: Option<Task>, body: Body<'_>) -> Kept {
        let mut call = Call::new(&self.0, false);
        call.kept.submitted = task;
        body(&mut call);
        call.kept
    }

    fn work(&self, body: Body<'_>) {
        let mut call = Call::new(&self.0, true);
        body(&mut call);
        if call.is_lingering {
            call.stop_lingering(&mut self.0.lock());
        }
    }

    fn store_sizes(&self, sizes: Sizes) {
        let mut state = self.0.lock();
        (state.sizes, state.resized) = (sizes, true);
    }
}

pub fn kit(twist: Twist) -> Kit {
    Kit::new(move |setup| {
        UnderTest(Arc::new(Pool {
            state: Mutex::new(State {
                ctl: Ctl::INITIAL,
                sizes: setup.sizes,
                queue: Fifo::new(setup.capacity),
                sleepers: 0,
                resized: false,
            }),
            work: Condvar::new(),
            room: Condvar::new(),
            setup,
            twist,
        }))
    })
}

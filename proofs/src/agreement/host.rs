//! Hosts for one thread, made of the core's public types as the contract says.

use std::future::ready;

use ctlpool_core::{
    Admit, AsyncHost, BlockingHost, Census, Change, Ctl, Effect, Event, Fifo, Growth, Host,
    Patience, Peek, Push, Run, RunState, Sizes, Spawn, Start, Swap, Take, Terms, Until, Wait,
};
use fastrand::Rng;

use crate::term::{Term, Valuation, Var};

/// Tasks are numbered in the order of their pushes, and this one comes last.
const SUBMITTED: usize = usize::MAX;

/// A host with every method of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Pool {
    pub ctl: Ctl,
    pub sizes: Sizes,
    pub queue: Fifo<usize>,
    blocked: usize,
    joining: usize,
    extra: usize,
    holds: usize,
    deferred: usize,
    hooks: usize,
    pushes: usize,
    wake_owed: bool,
    /// Whether the keep-alive time has run out.
    expired: bool,
    /// The tasks that have left the queue, or did not get in.
    removed: Vec<usize>,
    /// The numbers that the sizes and the queue were built from.
    sampled: [(Var, i64); 9],
}

impl Pool {
    pub fn sample(random: &mut Rng) -> Self {
        let mut workers = || [0, 0, 1, 1, 2, 2, 3, Ctl::CAPACITY][random.usize(..8)];
        let (count, max) = (workers(), workers().max(1));
        let core = workers().min(max);
        let (core_timeout, threads_first) = (random.bool(), random.bool());
        let (finishing, closed) = (random.bool(), random.bool());
        let growth = [Growth::QueueFirst, Growth::ThreadsFirst][usize::from(threads_first)];
        let sizes = Sizes::new(core, max).expect("`check_sizes` has passed");
        let sizes = sizes.with_core_timeout(core_timeout).with_growth(growth);

        let mut few = || [0, 0, 0, 1, 1, 2, 3][random.usize(..7)];
        let (len, takers, blocked, holds, deferred) = (few(), few(), few(), few(), few());
        let (joining, extra) = (few(), few());
        let capacity = [0, 1, 2, usize::MAX][random.usize(..4)];
        let mut queue = Fifo::new(usize::MAX);
        (0..len).for_each(|task| _ = queue.push(task, Admit::IfRoom));
        (0..takers).for_each(|_| queue.announce());
        queue.set_capacity(capacity);
        if closed {
            queue.close();
        }
        let state = RunState::ALL[random.usize(..RunState::ALL.len())];
        let [len, takers, capacity] = [len, takers, capacity].map(number);
        Self {
            ctl: Ctl::new(state, count).expect("`check_words` has passed"),
            sizes: if finishing { sizes.finishing() } else { sizes },
            queue,
            blocked,
            joining,
            extra,
            holds,
            deferred,
            hooks: 0,
            pushes: 0,
            wake_owed: true,
            expired: random.bool(),
            removed: Vec::new(),
            sampled: [
                (Var::Core, core.into()),
                (Var::Max, max.into()),
                (Var::CoreTimeout, core_timeout.into()),
                (Var::ThreadsFirst, threads_first.into()),
                (Var::Finishing, finishing.into()),
                (Var::Len, len),
                (Var::Takers, takers),
                (Var::Capacity, capacity),
                (Var::Closed, closed.into()),
            ],
        }
    }

    /// Whether the sizes and the queue report what they were given.
    pub fn is_as_sampled(&self) -> bool {
        let state = self.state();
        self.sampled
            .iter()
            .all(|&(var, value)| state.get(var) == value)
    }

    /// Whether a thread could perform `effect` here. None ends what nobody has.
    pub fn may_perform(&self, effect: Effect) -> bool {
        (effect != Effect::EndHold || self.holds > 0)
            && (effect != Effect::EndDeferral || self.deferred > 0)
    }

    pub fn census(&self) -> Census {
        let mut census = Census::new(self.ctl, self.queue.occupancy());
        census.blocked += self.blocked;
        census.joining += self.joining;
        census.extra += self.extra;
        census.holds += self.holds;
        census.deferred += self.deferred;
        census
    }

    pub fn state(&self) -> Valuation {
        let mut state = Valuation::default();
        let (sizes, queue) = (self.sizes, self.queue.occupancy());
        state.set(Var::State, Term::from(self.ctl.run_state()).value(&state));
        for (var, value) in [
            (Var::Count, self.ctl.worker_count()),
            (Var::Core, sizes.core()),
            (Var::Max, sizes.max()),
            (Var::HighestMax, sizes.max()),
        ] {
            state.set(var, value);
        }
        for (var, value) in [
            (Var::Len, queue.len),
            (Var::Takers, queue.takers),
            (Var::Capacity, queue.capacity),
            (Var::Blocked, self.blocked),
            (Var::Joining, self.joining),
            (Var::Extra, self.extra),
            (Var::Holds, self.holds),
            (Var::Deferred, self.deferred),
            (Var::Hooks, self.hooks),
        ] {
            state.set(var, number(value));
        }
        for (var, value) in [
            (Var::Closed, queue.closed),
            (Var::CoreTimeout, sizes.core_timeout()),
            (Var::ThreadsFirst, sizes.growth() == Growth::ThreadsFirst),
            (Var::Finishing, sizes.is_finishing()),
            (Var::WakeOwed, self.wake_owed),
            (Var::HostGuards, true),
            (Var::HostCountsHolds, true),
            (Var::HostAwaitsIdle, true),
        ] {
            state.set(var, value);
        }
        state
    }

    /// Whether the step from `before` lost no task, kept the queue in order, and removed the oldest
    /// tasks that it could.
    pub fn keeps_order(&self, before: &Self, event: Event) -> bool {
        let skipped = if event == Event::Pushed(Push::Displaced) {
            before.queue.occupancy().takers
        } else {
            0
        };
        let mut tasks: Vec<_> = self.queue.iter().copied().collect();
        let (refused, removed): (Vec<_>, Vec<_>) =
            self.removed.iter().partition(|&&task| task == SUBMITTED);
        let at = skipped.min(tasks.len());
        tasks.splice(at..at, removed);
        tasks.extend(refused);
        let old = 0..before.queue.occupancy().len;
        let new = (self.pushes > 0).then_some(SUBMITTED);
        tasks.into_iter().eq(old.chain(new))
    }

    fn pushed(&mut self, (answer, left_over): (Push, Option<usize>)) -> Push {
        self.pushes += 1;
        self.removed.extend(left_over);
        answer
    }
}

/// An unbounded capacity becomes a large one.
fn number(value: usize) -> i64 {
    u32::try_from(value).unwrap_or(u32::MAX).into()
}

impl Host for Pool {
    fn load(&mut self) -> (Ctl, Sizes) {
        (self.ctl, self.sizes)
    }

    fn compare_exchange(&mut self, current: Ctl, new: Ctl) -> bool {
        let won = self.ctl == current;
        if won {
            self.ctl = new;
        }
        won
    }

    fn push(&mut self, admit: Admit) -> Push {
        let result = self.queue.push(SUBMITTED, admit);
        self.pushed(result)
    }

    fn announce(&mut self) {
        self.queue.announce();
    }

    fn withdraw(&mut self) {
        self.queue.withdraw();
    }

    fn peek(&mut self) -> Peek {
        self.queue.occupancy().peek()
    }

    fn close(&mut self) {
        self.queue.close();
    }

    fn drain(&mut self) {
        self.removed.extend(self.queue.drain());
    }

    fn wake(&mut self) {
        self.wake_owed = false;
    }

    fn spawn(&mut self, _: Start) -> Spawn {
        self.holds += 1;
        Spawn::Started
    }

    fn on_terminated(&mut self) {
        self.hooks += 1;
    }

    fn compare_exchange_guarded(&mut self, change: Change, current: Ctl, new: Ctl) -> Swap {
        if self.census().holds_back(change) {
            Swap::Held
        } else if self.compare_exchange(current, new) {
            Swap::Won
        } else {
            Swap::Lost
        }
    }

    fn push_owed(&mut self, admit: Admit) -> Push {
        let result = self.queue.push_owed(SUBMITTED, admit, self.ctl);
        self.pushed(result)
    }

    fn claim(&mut self) -> Take {
        if self.queue.occupancy().len == 0 {
            return Take::Empty;
        }
        self.queue.retain(|&task| task != 0);
        self.removed.push(0);
        Take::Task
    }

    fn close_if_idle(&mut self) {
        if self.census().has_finished() {
            self.queue.close();
        }
    }

    fn hold(&mut self) {
        self.holds += 1;
    }

    fn end_hold(&mut self) {
        self.holds -= 1;
    }

    fn defer(&mut self) -> Push {
        if self.queue.occupancy().closed {
            return Push::Closed;
        }
        self.deferred += 1;
        Push::Queued
    }

    fn end_deferral(&mut self) {
        self.deferred -= 1;
    }
}

/// Where the thread would block, it is woken for no reason.
impl BlockingHost for Pool {
    fn take(&mut self, patience: Patience) -> Take {
        let ended = self.queue.try_take(patience, self.expired);
        let (answer, task) = ended.unwrap_or_else(|| (Take::Empty, self.queue.take()));
        self.removed.extend(task);
        answer
    }

    fn wait_for_room(&mut self, _: Until) -> Wait {
        Wait::Retry
    }

    fn wait_or_exceed(&mut self, terms: Terms, until: Until) -> Wait {
        let answer = self.census().wait_for_room(terms, until, self.sizes);
        answer.unwrap_or(Wait::Retry)
    }

    fn run_task(&mut self) -> Run {
        Run::Completed
    }
}

impl AsyncHost for Pool {
    fn take(&mut self, patience: Patience) -> impl Future<Output = Take> {
        ready(BlockingHost::take(self, patience))
    }

    fn wait_for_room(&mut self, until: Until) -> impl Future<Output = Wait> {
        ready(BlockingHost::wait_for_room(self, until))
    }

    fn wait_or_exceed(&mut self, terms: Terms, until: Until) -> impl Future<Output = Wait> {
        ready(BlockingHost::wait_or_exceed(self, terms, until))
    }

    fn run_task(&mut self) -> impl Future<Output = Run> {
        ready(BlockingHost::run_task(self))
    }
}

/// A host with only the methods that it must have.
pub(super) struct Basic(pub Pool);

impl Basic {
    /// Whether the proof covers `effect` on such a host, and the host can tell that it happened.
    pub fn may_perform(effect: Effect) -> bool {
        !matches!(
            effect,
            Effect::PushOwed(_)
                | Effect::EndDeferral
                | Effect::Hold
                | Effect::EndHold
                | Effect::OnTerminated
        )
    }

    pub fn state(&self) -> Valuation {
        let mut state = self.0.state();
        for var in [Var::HostGuards, Var::HostCountsHolds, Var::HostAwaitsIdle] {
            state.set(var, false);
        }
        // The provided `wait_or_exceed` gives extra room at once.
        state.set(Var::Elastic, true);
        state
    }
}

macro_rules! delegate {
    ($trait:ident: $($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        impl $trait for Basic {$(
            fn $name(&mut self, $($argument: $type),*) -> $result {
                $trait::$name(&mut self.0, $($argument),*)
            }
        )*}
    };
}

delegate! { Host:
    load() -> (Ctl, Sizes);
    compare_exchange(current: Ctl, new: Ctl) -> bool;
    push(admit: Admit) -> Push;
    announce() -> ();
    withdraw() -> ();
    peek() -> Peek;
    close() -> ();
    drain() -> ();
    wake() -> ();
    spawn(start: Start) -> Spawn;
}

delegate! { BlockingHost:
    take(patience: Patience) -> Take;
    wait_for_room(until: Until) -> Wait;
    run_task() -> Run;
}

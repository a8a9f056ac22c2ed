//! A few simulated threads that call the host at once, and whose calls are recorded and judged.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use ctlpool_core::{
    Admit, BlockingHost, Change, Ctl, Patience, Push, RunState, Sizes, Swap, Take, Terms, Until,
    Wait,
};
use ctlpool_sim::{control::settle, thread, time::Instant};

use super::case::{Case, Schedules};
use super::clause::Clause::{self, NoLostTask, WakeTakers};
use super::history::{Call, Event, History, Reference};
use super::rig::{Rig, Role, ctl};
use super::subject::Setup;
use super::trial::{Trial, Verdict};

/// The keep-alive time of a race with a [`Step::Pause`]. Others never time out.
const KEEP_ALIVE: Duration = Duration::from_secs(1);
/// By then every pause and every keep-alive time has passed.
const RACE_TIME: Duration = Duration::from_secs(30);

/// A few calls that a machine makes in a row, on a host value of their own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Step {
    Load,
    AddWorker,
    RemoveWorker,
    /// Raises the state to `Shutdown`.
    Advance,
    /// Stores sizes, and wakes.
    Resize(Sizes),
    Push(Admit),
    Peek,
    /// Announces for a worker that does not take before the race is judged. It ends its thread.
    Announce,
    /// Announces for a worker that does not start.
    AnnounceAndWithdraw,
    /// Announces, and takes in that worker's stead.
    Rescue,
    /// A worker's load, announcement and take.
    Take(Patience),
    /// As `Take(Forever)`, and again after the task, for a host that carries state between takes.
    TakeTwo,
    WaitForRoom(Until),
    /// In a race without `Advance`, the state has advanced beforehand.
    Close,
    Drain,
    /// Lets the keep-alive time pass, so that the next step ties with a timeout.
    Pause,
    /// Raises the state to `Stop`.
    Stop,
    WaitOrExceed(Terms),
    /// Queues a task, and joins it. It is its thread's only push.
    PushAndClaim,
    CloseIfIdle,
    PushOwed(Admit),
    Defer,
    EndDeferral,
    /// A hold that outlasts the race.
    Hold,
    HoldAndEnd,
    /// The guarded swap that ends a pool, which is shut down and has no worker.
    Tidy,
}

impl Step {
    /// The clause without which a host need not have the methods that this step calls.
    fn needs(self) -> Option<Clause> {
        match self {
            Self::WaitOrExceed(Terms::Awaited) | Self::PushOwed(_) => Some(Clause::OwedTasks),
            Self::WaitOrExceed(_) => Some(Clause::NoGridlock),
            Self::PushAndClaim => Some(Clause::ClaimOnce),
            Self::CloseIfIdle => Some(Clause::CloseIfIdle),
            Self::Defer | Self::EndDeferral => Some(Clause::Deferrals),
            Self::Hold | Self::HoldAndEnd => Some(Clause::Holds),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Race {
    pub capacity: usize,
    /// Threads that each run until they end or wait, one after another.
    pub before: Vec<Vec<Step>>,
    /// Threads that then run at once.
    pub racing: Vec<Vec<Step>>,
}

impl From<Race> for Case {
    fn from(race: Race) -> Self {
        Self {
            needs: race.steps().filter_map(Step::needs).collect(),
            ..Self::new(Schedules::Race, move |trial| race.run(trial))
        }
    }
}

impl Race {
    fn steps(&self) -> impl Iterator<Item = Step> {
        self.before.iter().chain(&self.racing).flatten().copied()
    }

    fn has(&self, step: Step) -> bool {
        self.steps().any(|it| it == step)
    }

    fn run(&self, trial: &Trial) -> Verdict {
        trial.awaiting(Clause::ExactAnswers, "racing calls that never wait");
        let mut setup = Setup::plain();
        setup.capacity = self.capacity;
        if self.has(Step::Pause) {
            setup.keep_alive = KEEP_ALIVE;
        }
        let rig = trial.rig(setup);
        let state = if self.has(Step::Close) && !self.has(Step::Advance) {
            RunState::Shutdown
        } else {
            RunState::Running
        };
        rig.set_word(state, 1);

        let main = Racer {
            rig,
            keep_alive: setup.keep_alive,
            thread: 0,
            log: Arc::default(),
        };
        let mut threads = Vec::new();
        for steps in self.before.iter().chain(&self.racing) {
            let (mut racer, steps) = (main.clone(), steps.clone());
            racer.thread = threads.len() + 1;
            threads.push(thread::spawn(move || racer.run(&steps)));
            if threads.len() <= self.before.len() {
                settle();
            }
        }
        thread::sleep(RACE_TIME);
        main.observe();

        let history = History {
            start: Reference::new(ctl(state, 1), setup.sizes, self.capacity),
            events: main.log.lock().unwrap().events.clone(),
        };
        let with_calls = |verdict: Verdict| {
            trial.kit.excuse(verdict).map_err(|mut violation| {
                violation.evidence += &format!(":\n{}", history.table());
                violation
            })
        };
        let verdict = history.judge();
        trial.kit.excuse(verdict).map_err(|mut violation| {
            let capacity = self.capacity;
            violation
                .evidence
                .insert_str(0, &format!("with capacity {capacity}, "));
            violation
        })?;
        with_calls(main.check_patience())?;

        trial.awaiting(WakeTakers, "waiting threads to wake after close");
        main.rig.set_word(RunState::Stop, 1);
        main.rig.with(|host| host.close());
        with_calls(trial.join_all(threads).map(drop))?;
        with_calls(main.account_for_tasks())
    }
}

#[derive(Default)]
struct Log {
    events: Vec<Event>,
    clock: u64,
    /// Tasks that the host displaced, and so may have dropped.
    displaced: usize,
    early_timeout: Option<String>,
}

#[derive(Clone)]
struct Racer {
    rig: Rig,
    keep_alive: Duration,
    thread: usize,
    log: Arc<Mutex<Log>>,
}

impl Racer {
    fn run(&self, steps: &[Step]) {
        for &step in steps {
            self.step(step);
            if step == Step::Announce {
                break;
            }
        }
    }

    fn step(&self, step: Step) {
        let role = match step {
            Step::Pause => return thread::sleep(KEEP_ALIVE),
            Step::Push(admit) => {
                self.push(admit);
                return;
            }
            Step::PushOwed(admit) => return self.submit(|host| host.push_owed(admit)),
            Step::PushAndClaim => return self.submit(|host| host.push_and_claim()),
            Step::Drain => return self.drain(),
            Step::Take(_) | Step::TakeTwo => Role::Worker,
            _ => Role::Caller,
        };
        let mut leaving = None;
        self.rig.acting(role, |host| {
            let racer = self;
            Recorded { racer, role, host }.step(step);
            leaving = (role == Role::Worker).then(|| self.begin(role, Call::End));
        });
        if let Some(event) = leaving {
            self.end(event, Call::End);
        }
    }

    fn begin(&self, role: Role, call: Call) -> usize {
        let log = &mut *self.log.lock().unwrap();
        log.clock += 1;
        log.events.push(Event {
            thread: self.thread,
            role,
            call,
            began: log.clock,
            ended: u64::MAX,
        });
        log.events.len() - 1
    }

    fn end(&self, event: usize, call: Call) {
        let log = &mut *self.log.lock().unwrap();
        log.clock += 1;
        (log.events[event].call, log.events[event].ended) = (call, log.clock);
    }

    fn push(&self, admit: Admit) -> Push {
        let event = self.begin(Role::Caller, Call::Push(admit, Push::Full));
        let task = Some(self.rig.task().1);
        let (answer, kept) = self.rig.call(task, |host| host.push(admit));
        self.end(event, Call::Push(admit, answer));
        match kept.submitted {
            Some(task) => task(),
            None => self.log.lock().unwrap().displaced += usize::from(answer == Push::Displaced),
        }
        answer
    }

    /// Calls `body` with a new task to submit, and runs that task if it is refused.
    fn submit(&self, body: impl FnOnce(&mut Recorded<'_>)) {
        let (racer, role) = (self, Role::Caller);
        let task = Some(self.rig.task().1);
        let (_, kept) = self
            .rig
            .call(task, |host| body(&mut Recorded { racer, role, host }));
        kept.submitted.into_iter().for_each(|task| task());
    }

    fn drain(&self) {
        let event = self.begin(Role::Caller, Call::Drain(0));
        let drained = self.rig.call(None, |host| host.drain()).1.drained;
        self.end(event, Call::Drain(drained.len()));
        drained.into_iter().for_each(|task| task());
    }

    /// Looks at what the race has left. Pushes count the takers, unless they would wake one.
    fn observe(&self) {
        self.run(&[Step::Load, Step::Peek]);
        let events = self.log.lock().unwrap().events.clone();
        if events.iter().all(|event| event.ended != u64::MAX) {
            for _ in 0..3 {
                if self.push(Admit::IfRoom) != Push::Queued {
                    break;
                }
            }
        }
    }

    fn check_patience(&self) -> Verdict {
        let log = self.log.lock().unwrap();
        let waits = |event: &Event| event.call == Call::Take(Patience::KeepAlive, None);
        if self.keep_alive == KEEP_ALIVE && log.events.iter().any(waits) {
            return Err(Clause::Patience.broken("a take outlasted the keep-alive time"));
        }
        let early = log.early_timeout.as_ref();
        early.map_or(Ok(()), |it| Err(Clause::Patience.broken(it)))
    }

    fn account_for_tasks(&self) -> Verdict {
        self.drain();
        let (fates, displaced) = (self.rig.fates(), self.log.lock().unwrap().displaced);
        let what = "the number of tasks that were run, displaced or handed back";
        NoLostTask.requires(what, fates.ran.len() + displaced, self.rig.tasks_made())
    }
}

/// A host value whose calls go into the log.
struct Recorded<'a> {
    racer: &'a Racer,
    role: Role,
    host: &'a mut dyn BlockingHost,
}

impl Recorded<'_> {
    fn step(&mut self, step: Step) {
        match step {
            Step::Load => _ = self.load(),
            Step::AddWorker => self.update(Ctl::with_worker_added),
            Step::RemoveWorker => self.update(Ctl::with_worker_removed),
            Step::Advance => self.update(|ctl| Some(ctl.advanced_to(RunState::Shutdown))),
            Step::Resize(sizes) => {
                let rig = &self.racer.rig;
                self.plain(Call::StoreSizes(sizes), |_| rig.store_sizes(sizes));
                self.plain(Call::Wake, |host| host.wake());
            }
            Step::Peek => self.peek(),
            Step::Announce => {
                self.announce();
                // Each at a time of its own, since the order of these withdrawals is not judged.
                thread::sleep(RACE_TIME + KEEP_ALIVE / 10 * self.racer.thread as u32);
                self.host.withdraw();
            }
            Step::AnnounceAndWithdraw => {
                self.announce();
                self.plain(Call::Withdraw, |host| host.withdraw());
            }
            Step::Rescue => {
                self.announce();
                self.take(Patience::Poll);
            }
            Step::Take(patience) => _ = self.work(patience),
            Step::TakeTwo => _ = self.work(Patience::Forever) && self.work(Patience::Forever),
            // Twice, since the first wait may end for no reason.
            Step::WaitForRoom(until) => (0..2).for_each(|_| self.wait_for_room(until)),
            Step::Close => self.plain(Call::Close, |host| host.close()),
            Step::Stop => self.update(|ctl| Some(ctl.advanced_to(RunState::Stop))),
            Step::WaitOrExceed(terms) => {
                _ = (0..2).any(|_| self.wait_or_exceed(terms) == Wait::Exceed);
            }
            Step::CloseIfIdle => self.plain(Call::CloseIfIdle, |host| host.close_if_idle()),
            Step::Defer => _ = self.record(Call::Wake, |host| host.defer(), Call::Defer),
            Step::EndDeferral => self.plain(Call::EndDeferral, |host| host.end_deferral()),
            Step::Hold => self.plain(Call::Hold, |host| host.hold()),
            Step::HoldAndEnd => {
                self.step(Step::Hold);
                self.plain(Call::EndHold, |host| host.end_hold());
            }
            Step::Tidy => while self.tidy() == Swap::Lost {},
            Step::Push(_) | Step::PushOwed(_) | Step::PushAndClaim | Step::Drain | Step::Pause => {
                unreachable!("`Racer::step` takes these")
            }
        }
    }

    /// `unanswered` stands in the log for as long as the call lasts.
    fn record<T: Copy>(
        &mut self,
        unanswered: Call,
        call: impl FnOnce(&mut dyn BlockingHost) -> T,
        answered: impl FnOnce(T) -> Call,
    ) -> T {
        let event = self.racer.begin(self.role, unanswered);
        let answer = call(self.host);
        self.racer.end(event, answered(answer));
        answer
    }

    fn plain(&mut self, name: Call, call: impl FnOnce(&mut dyn BlockingHost)) {
        self.record(name, call, |()| name);
    }

    fn load(&mut self) -> Ctl {
        let answered = |(ctl, sizes)| Call::Load(ctl, sizes);
        self.record(Call::Wake, |host| host.load(), answered).0
    }

    fn update(&mut self, change: fn(Ctl) -> Option<Ctl>) {
        loop {
            let current = self.load();
            let Some(new) = change(current) else { return };
            let answered = |won| Call::CompareExchange(current, new, won);
            let swap = |host: &mut dyn BlockingHost| host.compare_exchange(current, new);
            if self.record(answered(false), swap, answered) {
                return;
            }
        }
    }

    fn peek(&mut self) {
        self.record(Call::Wake, |host| host.peek(), Call::Peek);
    }

    fn announce(&mut self) {
        self.plain(Call::Announce, |host| host.announce());
    }

    fn wait_for_room(&mut self, until: Until) {
        self.load();
        let wait = |host: &mut dyn BlockingHost| host.wait_for_room(until);
        let call = |has_ended| Call::WaitForRoom(until, has_ended);
        self.record(call(false), wait, |_| call(true));
    }

    fn wait_or_exceed(&mut self, terms: Terms) -> Wait {
        self.load();
        let wait = |host: &mut dyn BlockingHost| host.wait_or_exceed(terms, Until::BelowMax);
        let call = |answer| Call::WaitOrExceed(terms, answer);
        self.record(call(None), wait, |it| call(Some(it)))
    }

    fn push_owed(&mut self, admit: Admit) {
        let answered = |answer| Call::PushOwed(admit, answer);
        self.record(Call::Wake, |host| host.push_owed(admit), answered);
    }

    fn push_and_claim(&mut self) {
        let answered = |answer| Call::Push(Admit::IfRoom, answer);
        self.record(Call::Wake, |host| host.push(Admit::IfRoom), answered);
        if self.record(Call::Wake, |host| host.claim(), Call::Claim) == Take::Task {
            self.host.run_task();
        }
    }

    fn tidy(&mut self) -> Swap {
        let current = self.load();
        let new = current.advanced_to(RunState::Tidying);
        let swap =
            |host: &mut dyn BlockingHost| host.compare_exchange_guarded(Change::Tidy, current, new);
        self.record(Call::Wake, swap, |answer| Call::Tidy(current, answer))
    }

    /// Says whether it got a task. It takes a second time if the first wait ends for no reason.
    fn work(&mut self, patience: Patience) -> bool {
        for _ in 0..2 {
            self.load();
            self.announce();
            match self.take(patience) {
                Take::Task => return true,
                Take::Closed => return false,
                Take::Empty if patience != Patience::Poll => {}
                Take::Empty | Take::TimedOut => break,
            }
        }
        // This tells a worker that still counts as a taker from one that has left a task behind.
        self.peek();
        false
    }

    fn take(&mut self, patience: Patience) -> Take {
        let began = Instant::now();
        let call = |answer| Call::Take(patience, answer);
        let answer = self.record(call(None), |host| host.take(patience), |it| call(Some(it)));
        let (waited, keep_alive) = (began.elapsed(), self.racer.keep_alive);
        // The host's clock may be coarser than ours.
        let may_time_out = patience == Patience::KeepAlive && waited >= keep_alive / 2;
        if answer == Take::TimedOut && !may_time_out {
            let early = format!("take({patience:?}) timed out after {waited:?} of {keep_alive:?}");
            self.racer.log.lock().unwrap().early_timeout = Some(early);
        } else if answer == Take::Task {
            self.host.run_task();
        }
        answer
    }
}

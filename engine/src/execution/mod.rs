//! The state of one run of the program.

mod clock;
mod fairness;
mod locks;
pub(crate) mod log;
mod scheduling;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::report::{self, Describe, Trace, Values};
use crate::schedule::{Path, Schedule, Turn};
use crate::search::{Choice, Guide, Lengths, Options};
use crate::{FailureKind, Kind, Object, Plan, Record, Rules, Site, Step, Touch, Wait};
use clock::Clock;
use fairness::{Fairness, Looks};
pub use locks::Hold;
use log::{Log, Use};

/// The thread that runs first.
pub(crate) const MAIN: usize = 0;

/// Something that a search may make go wrong, as often as the [`Rules`] allow.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// A thread is refused.
    SpawnFailure,
    /// A wait ends for no reason.
    SpuriousWakeup,
}

plain_data! {
    /// How an execution ended.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum End {
        /// Nothing went wrong.
        Passed,
        /// A limit of the search stopped it.
        Cut,
        /// No thread can go on, or some wait for each other in a cycle.
        Deadlock,
        /// It reached the step limit.
        Livelock,
        /// The front end found a failure.
        Failed {
            /// Its kind.
            kind: FailureKind,
            /// Is the same for two failures that show the same bug.
            identity: u64,
        },
    }
}

impl End {
    /// The kind of failure, if it is one.
    pub fn failure(self) -> Option<FailureKind> {
        match self {
            Self::Passed | Self::Cut => None,
            Self::Deadlock => Some(FailureKind::Deadlock),
            Self::Livelock => Some(FailureKind::Livelock),
            Self::Failed { kind, .. } => Some(kind),
        }
    }
}

/// One of the program's threads.
#[derive(Debug)]
pub struct Thread {
    /// Its name, if it has one.
    pub name: Option<Arc<str>>,
    /// Where it was started.
    pub spawned_at: Option<Site>,
    /// The step that it takes when it next runs, or is taking.
    pub step: Step,
    /// What that step waits for.
    pub wait: Wait,
    /// Whether it has ended.
    pub ended: bool,
    pub(crate) parent: usize,
    /// Its steps so far: all of them, and those that are not remote.
    pub(crate) steps: [u64; 2],
    /// Its steps and choices so far.
    index: u64,
    /// The execution's step at which it last ran, or waited for anything but a lock.
    ready_since: u64,
    /// The object whose wake ended its latest wait.
    woken_by: Option<Object>,
    looks: Looks,
}

impl Thread {
    fn new(number: usize, parent: usize, name: Option<Arc<str>>, at: Option<Site>) -> Self {
        Self {
            name,
            spawned_at: at,
            step: Step::new("start", Kind::Read).on(Object::go_ahead(number)),
            wait: Wait::NONE,
            ended: false,
            parent,
            steps: [0; 2],
            index: 0,
            ready_since: 0,
            woken_by: None,
            looks: Looks::default(),
        }
    }
}

/// One run of the program.
///
/// One thread runs at a time. Before an operation that others can see, it calls
/// [`schedule`](Self::schedule), which names the thread to run next. All other methods act for the
/// running thread.
pub struct Execution {
    rules: Rules,
    guide: Guide,
    wants_report: bool,
    step_cap: u64,
    end: Option<End>,

    threads: Vec<Thread>,
    /// The threads that have not ended, in order.
    live: Vec<usize>,
    running: usize,
    /// Kept for its allocation.
    ready: Vec<usize>,
    /// In the order of their objects.
    holds: Vec<Hold>,
    clock: Clock,
    fairness: Fairness,
    deadlines_after_main: u32,
    /// Whether the running thread's step has been counted as a look or as a change.
    step_is_judged: bool,

    path: Path,
    turns: Vec<Turn>,
    log: Log,
    had_choices: bool,
    /// The choices of a thread: all of them, and those at steps that are not remote.
    thread_choices: [u64; 2],
    pub(crate) deviations: Deviations,
    pub(crate) trace: Trace,
}

/// What an execution did that the default schedule does not.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Deviations {
    pub preemptions: u64,
    pub stalls: u64,
    pub rare_values: u64,
    pub refused_threads: u64,
    pub spurious_wakeups: u64,
}

impl Execution {
    /// An execution whose main thread, number 0, is running.
    pub fn new(plan: Plan) -> Self {
        let mut execution = Self {
            rules: plan.rules,
            log: Log::new(plan.guide.reduces()),
            guide: plan.guide,
            wants_report: plan.wants_report,
            step_cap: plan.step_cap,
            end: None,
            threads: vec![Thread::new(MAIN, MAIN, Some("main".into()), None)],
            live: vec![MAIN],
            running: MAIN,
            ready: Vec::new(),
            holds: Vec::new(),
            clock: Clock::new(plan.rules.stalls),
            fairness: Fairness::default(),
            deadlines_after_main: 0,
            step_is_judged: true,
            path: Path::default(),
            turns: Vec::new(),
            had_choices: false,
            thread_choices: [0; 2],
            deviations: Deviations::default(),
            trace: Trace::default(),
        };
        execution.log.begin(MAIN, None, false);
        execution
    }

    /// Its rules, which in a replay are the schedule's.
    pub fn rules(&self) -> Rules {
        self.rules
    }

    /// The running thread.
    pub fn running(&self) -> usize {
        self.running
    }

    /// All threads, by number.
    pub fn threads(&self) -> &[Thread] {
        &self.threads
    }

    /// The threads that have not ended, in order.
    pub fn live(&self) -> &[usize] {
        &self.live
    }

    /// How many steps all threads have taken.
    pub fn steps(&self) -> u64 {
        self.path.steps
    }

    fn me(&mut self) -> &mut Thread {
        &mut self.threads[self.running]
    }

    /// Adds a thread, which is ready, and returns its number.
    pub fn spawn(&mut self, name: Option<Arc<str>>, at: Option<Site>) -> usize {
        let number = self.threads.len();
        let mut thread = Thread::new(number, self.running, name, at);
        thread.ready_since = self.path.steps;
        self.threads.push(thread);
        self.live.push(number);
        self.log.push(Object::go_ahead(number), Use::Write);
        self.fairness.hear_news();
        self.me().looks.forget();
        number
    }

    /// Gives a thread its name in reports.
    pub fn rename(&mut self, thread: usize, name: Arc<str>) {
        self.threads[thread].name = Some(name);
    }

    /// Says that the step only looked at its object, and found `value`.
    pub fn saw(&mut self, value: u64) {
        self.trace.set_values(Values::Saw(value));
        self.judge_as_look(value);
    }

    /// Says that the step wrote `new` over `old`. If they are equal, it only looked.
    pub fn wrote(&mut self, old: u64, new: u64) {
        self.trace.set_values(Values::Wrote(old, new));
        match old == new {
            true => self.judge_as_look(old),
            false => self.judge_as_change(),
        }
    }

    /// Says that a step which might only have looked has changed its object.
    pub fn progress(&mut self) {
        self.judge_as_change();
    }

    /// Says that the running thread uses an object other than its step's.
    pub fn touch(&mut self, object: Object, touch: Touch) {
        match touch {
            Touch::Read => self.log.push(object, Use::Read),
            Touch::Write => {
                self.log.push(object, Use::Write);
                self.wake_spinners(object);
            }
        }
        self.me().looks.blur();
    }

    /// Adds a line about the running thread to the trace. A report shows it among the steps.
    pub fn mark(&mut self, text: String) {
        self.trace.mark(self.running, text);
    }

    /// A number below `count`, which the search varies.
    pub fn choose(&mut self, count: usize) -> usize {
        let value = self.ask(Options::Values(count));
        self.path.mix(value);
        value
    }

    /// As [`choose`](Self::choose), but mostly 0. Any other value costs as much as a preemption.
    pub fn choose_rarely(&mut self, count: usize) -> usize {
        let value = self.ask(Options::Rare(count));
        self.path.mix(value);
        self.deviations.rare_values += u64::from(value != 0);
        value
    }

    /// Whether the search injects `fault` here.
    pub fn injects(&mut self, fault: Fault) -> bool {
        let (rules, mut after) = (self.rules, self.deviations);
        let (injected, allowed) = match fault {
            Fault::SpawnFailure => (&mut after.refused_threads, rules.spawn_failures),
            Fault::SpuriousWakeup => (&mut after.spurious_wakeups, rules.spurious_wakeups),
        };
        if *injected >= allowed || self.ask(Options::Fault) == 0 {
            return false;
        }
        *injected += 1;
        self.deviations = after;
        self.path.mix(1);
        true
    }

    /// Asks the guide if there is more than one option, and records a turn.
    fn ask(&mut self, options: Options<'_>) -> usize {
        let (thread, index) = (self.running, self.me().index);
        self.me().index += 1;
        if options.count() < 2 || self.end.is_some() {
            return 0;
        }
        self.had_choices = true;
        let choice = Choice {
            thread,
            index,
            options,
            threads: &self.threads,
            is_unfair: self.fairness.is_waived,
        };
        let option = self.guide.choose(&choice, &mut self.log);
        if option != 0 {
            let pick = options.name(option);
            self.turns.push(Turn {
                thread,
                index,
                pick,
            });
        }
        option
    }

    /// How it has ended, if it has.
    pub fn end(&self) -> Option<End> {
        self.end
    }

    /// Decides how the execution ends, unless that is decided. It stops at the next step.
    pub fn finish(&mut self, end: End) {
        if self.end.is_none() {
            self.end = Some(end);
            self.log_what_is_cut_off();
        }
    }

    /// Changes how the execution ends, also if that is decided.
    pub fn overrule(&mut self, end: End) {
        self.end = Some(end);
    }

    /// What the search needs to know of this execution. One that has not ended counts as cut.
    pub fn record(&self, describe: &dyn Describe) -> Record {
        let end = self.end.unwrap_or(End::Cut);
        let story = end.failure().map(|_| match self.wants_report {
            true => report::tell(self, describe),
            false => report::tell_briefly(self),
        });
        let deviations = self.deviations;
        let threads = self.threads.iter();
        Record {
            end,
            schedule: Schedule {
                rules: self.rules,
                path: self.path,
                turns: self.turns.clone(),
            },
            cost: deviations.preemptions + deviations.stalls + deviations.rare_values,
            work: self.path.steps,
            had_choices: self.had_choices,
            lengths: Lengths {
                choices: self.thread_choices,
                threads: threads
                    .map(|thread| (thread.parent, thread.steps))
                    .collect(),
            },
            log: self.log.clone(),
            story,
        }
    }

    /// Virtual time.
    pub fn now(&mut self) -> Duration {
        self.log.push(Object::CLOCK, Use::Read);
        self.clock.now()
    }

    /// Moves virtual time on while other threads can still run.
    pub fn advance(&mut self, duration: Duration) {
        self.clock.advance(duration);
        self.touch(Object::CLOCK, Touch::Write);
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.clock.now()
    }
}

impl fmt::Debug for Execution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Execution")
            .field("end", &self.end)
            .field("running", &self.running)
            .field("threads", &self.threads)
            .finish_non_exhaustive()
    }
}

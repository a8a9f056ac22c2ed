//! Which thread runs next, when time passes, and when an execution is over.
//!
//! By default a thread runs until it blocks, and then the one that has been ready longest does. A
//! strategy may choose otherwise, but never unfairly: a thread that spins must give way, and one that
//! starves must run. Without that, every spin loop would look like a livelock.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::clock::{Clock, Pace};
use super::{End, Execution, Kind, MAIN, Step, Thread, Wait};
use crate::search::{Options, Preemption, Strategy};

/// A thread spins if it yields this often without a switch, or only reads this many times in a row.
const SPINNING_YIELDS: u32 = 4;
const SPINNING_READS: u32 = 32;
/// A thread starves if it is ready for this many steps without running.
const STARVING_STEPS: u64 = 2_000;
/// How many deadlines may pass after `main` has ended.
const DEADLINES_AFTER_MAIN: u32 = 1_000;
/// How many steps a report shows.
const TRACE_LENGTH: usize = 24;

#[derive(Clone, Debug, Default)]
pub(crate) struct Fairness {
    /// Of the running thread.
    yields: u32,
    reads: u32,
    deadlines_since_main: u32,
    /// Kept for its allocation.
    ready: Vec<usize>,
}

impl Execution {
    /// Records the running thread's next step, and returns who runs now, or `None` at the end.
    pub fn schedule(
        &mut self,
        strategy: &mut dyn Strategy,
        step: Step,
        wait: Wait,
        deadline: Option<Duration>,
    ) -> Option<usize> {
        let me = self.me();
        (me.step, me.wait) = (step, wait);
        me.deadline = deadline.filter(|&deadline| Clock::will_reach(deadline));
        self.count(step);
        self.pick(strategy)
    }

    /// Ends the running thread, and returns who runs now, or `None` at the end.
    pub fn exit(&mut self, strategy: &mut dyn Strategy) -> Option<usize> {
        let me = self.running;
        self.threads[me].ended = true;
        self.live.retain(|&thread| thread != me);
        self.pick(strategy)
    }

    /// Hears that a step which might only have looked has changed something.
    pub fn progress(&mut self) {
        self.fairness.reads = 0;
        self.clock.progress();
    }

    pub fn has_expired(&self, deadline: Option<Duration>) -> bool {
        deadline.is_some_and(|deadline| deadline <= self.clock.now())
    }

    pub fn can_run(&self, thread: &Thread) -> bool {
        let over = match thread.wait {
            Wait::Nothing => true,
            Wait::Lock(claim) => self.is_free(claim),
            Wait::Unpark => thread.unparked,
            Wait::Pool(_) => thread.unparked_by_pool,
            Wait::Thread(other) | Wait::PoolThread(_, other) => self.threads[other].ended,
            Wait::Scope(key) => !self
                .live
                .iter()
                .any(|&t| self.threads[t].scope == Some(key)),
            Wait::Condvar { .. } | Wait::Change { .. } | Wait::Time | Wait::Quiet => false,
        };
        over || self.has_expired(thread.deadline)
    }

    fn count(&mut self, step: Step) {
        if self.end.is_some() {
            return;
        }
        self.path.steps += 1;
        self.pulse.steps.fetch_add(1, Ordering::Relaxed);
        self.path.mix(self.running);
        self.path
            .mix(step.verb.len() << 8 | usize::from(step.verb.as_bytes()[0]));
        if self.path.steps > self.rules.step_limit() {
            self.finish(End::Livelock);
        } else if self.path.steps > self.pulse.steps_allowed.load(Ordering::Relaxed) {
            self.finish(End::Cut);
        }

        let fairness = &mut self.fairness;
        match step.kind {
            Kind::Read | Kind::Probe | Kind::Clock => fairness.reads += 1,
            Kind::Yield => fairness.yields += 1,
            Kind::Write => fairness.reads = 0,
            Kind::Sync | Kind::Release | Kind::Return | Kind::PoolPark => {}
        }
        self.probed |= step.kind == Kind::Probe;
        let ticks = match self.clock.count(step.kind) {
            Pace::Working => false,
            Pace::Polling => true,
            // It may be waiting for a sleeper. A timeout, though, must not cut long work short.
            Pace::Busy => {
                self.live.iter().any(|&t| self.threads[t].is_asleep())
                    || self.path.steps > self.rules.step_limit() / 2
            }
        };
        if ticks {
            let next_deadline = self.next_deadline();
            self.clock.tick(next_deadline);
        }
    }

    fn pick(&mut self, strategy: &mut dyn Strategy) -> Option<usize> {
        let mut ready = std::mem::take(&mut self.fairness.ready);
        ready.clear();
        while self.end.is_none() {
            self.find_ready(&mut ready);
            if !ready.is_empty() {
                break;
            }
            self.pass_time();
        }
        let next = self
            .end
            .is_none()
            .then(|| self.pick_among(strategy, &mut ready));
        self.fairness.ready = ready;
        next.inspect(|&next| self.run(next))
    }

    /// Lists the threads that can run, the one that has been ready longest first.
    fn find_ready(&mut self, ready: &mut Vec<usize>) {
        for &thread in &self.live {
            if self.can_run(&self.threads[thread]) {
                ready.push(thread);
            } else if !matches!(self.threads[thread].wait, Wait::Lock(_)) {
                // A lock's waiter keeps its age, or two others could pass the lock back and forth for ever.
                self.threads[thread].ready_since = self.path.steps;
            }
        }
        if ready.is_empty() {
            let settles = |&&thread: &&usize| matches!(self.threads[thread].wait, Wait::Quiet);
            ready.extend(self.live.iter().filter(settles));
        }
        if ready.len() > 1 {
            ready.sort_by_key(|&thread| self.threads[thread].ready_since);
        }
    }

    fn next_deadline(&self) -> Option<Duration> {
        let deadlines = self.live.iter().filter_map(|&t| self.threads[t].deadline);
        deadlines.filter(|&at| at > self.clock.now()).min()
    }

    /// No thread can run: moves the clock to the next deadline, or ends the execution.
    fn pass_time(&mut self) {
        let main_has_ended = self.threads[MAIN].ended;
        self.fairness.deadlines_since_main += u32::from(main_has_ended);
        match self.next_deadline() {
            // A background loop or a periodic task may outlive a program.
            Some(_) if self.fairness.deadlines_since_main > DEADLINES_AFTER_MAIN => {
                self.finish(End::Passed);
            }
            Some(deadline) => {
                self.clock.advance(deadline - self.clock.now());
            }
            // So may the idle threads of a pool that was never dropped.
            None if main_has_ended && self.live.iter().all(|&t| self.threads[t].is_idle()) => {
                self.finish(End::Passed);
            }
            None => self.finish(End::Deadlock),
        }
    }

    fn pick_among(&mut self, strategy: &mut dyn Strategy, ready: &mut [usize]) -> usize {
        let me = self.running;
        self.path.mix(ready.len());
        let position = ready.iter().position(|&thread| thread == me);
        if let Some(&oldest) = ready.iter().find(|&&thread| thread != me) {
            let starves = self.path.steps - self.threads[oldest].ready_since > STARVING_STEPS;
            let spins =
                self.fairness.yields >= SPINNING_YIELDS || self.fairness.reads >= SPINNING_READS;
            if starves || (spins && position.is_some()) {
                strategy.demote(me);
                self.me().index += 1;
                return oldest;
            }
        }

        let mut options = &*ready;
        let mut preemption = None;
        if let Some(position) = position {
            ready[..=position].rotate_right(1);
            preemption = match self.me().step.kind {
                Kind::Write | Kind::Read | Kind::Probe | Kind::Yield | Kind::Sync => {
                    Some(Preemption::Always)
                }
                Kind::Release => Some(Preemption::IfProbed),
                Kind::Return => Some(Preemption::Unsimulated),
                Kind::Clock | Kind::PoolPark => None,
            };
            options = &ready[..preemption.map_or(1, |_| ready.len())];
            // A thread that was found blocked in this very step, and is ready now that all are
            // blocked or the clock has moved, has no better claim than the others.
            if self.threads[me].ready_since == self.path.steps {
                (options, preemption) = (ready, None);
            }
        }
        let option = self.choose(strategy, Options::Threads(options, preemption));
        self.preemptions += usize::from(preemption.is_some() && option != 0);
        options[option]
    }

    fn run(&mut self, next: usize) {
        if next != self.running {
            (self.fairness.yields, self.fairness.reads) = (0, 0);
            self.me().ready_since = self.path.steps;
        }
        self.running = next;
        let steps = self.path.steps;
        let me = self.me();
        me.ready_since = steps;
        me.deadline = None;
        let step = me.step;
        if step.at.is_some() {
            me.seen = Some(step);
            if self.trace.len() == TRACE_LENGTH {
                self.trace.pop_front();
            }
            self.trace.push_back((next, step));
            self.traced += 1;
        }
    }
}

//! Which thread runs next, when time passes, and when an execution is over.
//!
//! By default a thread runs until it blocks, and then the one that has been ready longest does. A
//! search may choose otherwise, within the rules of `fairness`.

use std::time::Duration;

use super::clock::{Clock, Pace, Tick};
use super::log::Use;
use super::{End, Execution, MAIN};
use crate::search::{Options, Preemption};
use crate::{Kind, Object, Step, Until, Wait};

/// How many deadlines may pass after the main thread has ended.
const DEADLINES_AFTER_MAIN: u32 = 1_000;
/// From this many steps on, all work takes time.
const LONG_RUN: u64 = 250_000;

/// Is called when no thread can run, before time moves. It may wake threads or end the execution.
type AtRest<'a> = &'a mut dyn FnMut(&mut Execution);

impl Execution {
    /// Records the running thread's next step, and returns who runs now, or `None` at the end.
    /// The thread takes the step when it is next named.
    pub fn schedule(&mut self, step: Step, wait: Wait) -> Option<usize> {
        self.schedule_or(step, wait, &mut |_| {})
    }

    /// As [`schedule`](Self::schedule). Whenever no thread can run, it calls `at_rest` before time
    /// moves.
    pub fn schedule_or(&mut self, step: Step, wait: Wait, at_rest: AtRest<'_>) -> Option<usize> {
        if self.end.is_some() {
            return None;
        }
        self.judge_step();
        let deadline = wait.deadline.filter(|&at| Clock::will_reach(at));
        let me = self.me();
        (me.step, me.wait, me.woken_by) = (step, wait.deadline(deadline), None);
        self.count(step);
        if !matches!(wait.until, Until::Now) {
            self.arrive_at(wait.until);
        }
        self.pick(at_rest)
    }

    /// Ends the running thread, and returns who runs now, or `None` at the end.
    pub fn exit(&mut self) -> Option<usize> {
        self.exit_or(&mut |_| {})
    }

    /// As [`exit`](Self::exit), with the call of [`schedule_or`](Self::schedule_or).
    pub fn exit_or(&mut self, at_rest: AtRest<'_>) -> Option<usize> {
        if self.end.is_some() {
            return None;
        }
        self.judge_step();
        let me = self.running;
        self.threads[me].ended = true;
        self.live.retain(|&thread| thread != me);
        self.log.push(Object::end_of(me), Use::Release);
        self.wake_spinners(Object::end_of(me));
        self.pick(at_rest)
    }

    /// Whether the thread's wait is over.
    pub fn can_run(&self, thread: usize) -> bool {
        let wait = &self.threads[thread].wait;
        let is_over = match wait.until {
            Until::Now => return true,
            Until::Lock(claim) => self.is_free(claim),
            Until::Free(object) => self.holders(object).is_empty(),
            Until::End(other) => self.threads[other].ended,
            Until::Signal(_) | Until::SignalThenLock(..) | Until::Deadline | Until::Quiet => false,
        };
        is_over || wait.deadline.is_some_and(|at| at <= self.clock.now())
    }

    fn count(&mut self, step: Step) {
        self.path.steps += 1;
        self.path.mix(self.running);
        self.path
            .mix(step.verb.len() << 8 | usize::from(step.verb.as_bytes()[0]));
        let fair_steps = self.path.steps - self.fairness.waived;
        if fair_steps > self.rules.step_limit {
            self.finish(End::Livelock);
        } else if self.path.steps > self.step_cap {
            self.finish(End::Cut);
        }
        self.log.probed |= step.kind == Kind::Probe;
        if step.kind == Kind::Yield {
            self.count_yield();
        }
        let is_asleep = |&thread: &usize| {
            let wait = self.threads[thread].wait;
            wait.sleeps && wait.deadline.is_some()
        };
        let tick = match self.clock.count(step.kind) {
            Pace::Working => return,
            _ if self.nears_a_livelock() => Tick::Idle,
            Pace::Polling => Tick::Busy,
            // It may be waiting for a sleeper. A timeout, though, must not cut ordinary work short.
            Pace::Busy if self.live.iter().any(is_asleep) || fair_steps > LONG_RUN => Tick::Busy,
            Pace::Busy => return,
        };
        self.log.order_matters |= self.live.len() > 1;
        self.tick(tick);
    }

    /// If so, what looks like work is taken for polling, since only time could still end it.
    pub(super) fn nears_a_livelock(&self) -> bool {
        self.path.steps - self.fairness.waived > self.rules.step_limit / 2
    }

    fn arrive_at(&mut self, until: Until) {
        let blocks = !self.can_run(self.running);
        if let Some(gate) = until.gate() {
            self.log
                .push(gate, if blocks { Use::Block } else { Use::Arrive });
        }
        if let Some(signal) = until.signal() {
            self.log.push(signal, Use::Read);
        }
        if self.me().wait.deadline.is_some() {
            self.log.push(Object::CLOCK, Use::Read);
        }
        if blocks {
            self.me().looks.end_streak();
            self.check_for_a_cycle(self.running);
        }
    }

    pub(super) fn tick(&mut self, tick: Tick) {
        let next_deadline = self.next_deadline();
        self.clock.tick(tick, next_deadline);
        self.fairness.hear_news();
        self.log.push(Object::CLOCK, Use::Write);
        self.wake_spinners(Object::CLOCK);
    }

    fn pick(&mut self, at_rest: AtRest<'_>) -> Option<usize> {
        self.fairness.is_waived = false;
        if let Some(next) = self.be_fair().filter(|_| self.end.is_none()) {
            self.me().index += 1;
            self.begin_transition(next, false);
            return Some(self.run(next));
        }

        let mut ready = std::mem::take(&mut self.ready);
        let goes_on = self.wait_for_ready(&mut ready, at_rest);
        let next = self
            .end
            .is_none()
            .then(|| self.pick_among(&mut ready, goes_on));
        self.ready = ready;
        next.map(|next| self.run(next))
    }

    /// Lists the threads that can run, and lets time pass until there is one or the execution ends.
    /// Returns whether the running thread could go straight on.
    fn wait_for_ready(&mut self, ready: &mut Vec<usize>, at_rest: AtRest<'_>) -> bool {
        let deadline = self.find_ready(ready);
        if !ready.is_empty() {
            let goes_on = ready.contains(&self.running);
            let stalled = deadline.is_some_and(|deadline| self.stalls(deadline, goes_on));
            if stalled {
                self.find_ready(ready);
            }
            return goes_on && !stalled;
        }
        self.log.is_at_rest = true;
        while self.end.is_none() {
            at_rest(self);
            let deadline = self.find_ready(ready);
            if ready.is_empty() {
                ready.extend(self.next_spinner());
            }
            if ready.is_empty() {
                let settles = |&&t: &&usize| matches!(self.threads[t].wait.until, Until::Quiet);
                ready.extend(self.live.iter().filter(settles));
                // The one that runs makes the others wait again.
                self.log.order_matters |= ready.len() > 1;
            }
            if !ready.is_empty() {
                break;
            }
            self.pass_time(deadline);
            self.find_ready(ready);
            if !ready.is_empty() {
                break;
            }
        }
        false
    }

    /// Lists the threads that can run, the one that has been ready longest first. Returns the next
    /// deadline of the others.
    fn find_ready(&mut self, ready: &mut Vec<usize>) -> Option<Duration> {
        ready.clear();
        let (mut oldest, mut next_deadline) = ((u64::MAX, 0), Duration::MAX);
        for &number in &self.live {
            let is_plain = matches!(self.threads[number].wait.until, Until::Now);
            let can_run = is_plain || self.can_run(number);
            let thread = &mut self.threads[number];
            if !can_run {
                next_deadline = next_deadline.min(thread.wait.deadline.unwrap_or(Duration::MAX));
                // A lock's waiter keeps its age, or two others could pass the lock back and forth for ever.
                if !matches!(thread.wait.until, Until::Lock(_)) {
                    thread.ready_since = self.path.steps;
                }
            } else if !thread.looks.set_aside {
                oldest = oldest.min((thread.ready_since, ready.len()));
                ready.push(number);
            }
        }
        if oldest.1 > 0 {
            ready[..=oldest.1].rotate_right(1);
        }
        let next_deadline = Some(next_deadline).filter(|&at| at < Duration::MAX);
        // If no thread is ready to be stalled, one may be in a schedule that the reduction takes as equal.
        self.log.order_matters |= self.threads.len() > 1
            && next_deadline.is_some_and(|at| self.clock.may_stall_until(at));
        next_deadline
    }

    fn next_deadline(&self) -> Option<Duration> {
        let deadlines = self
            .live
            .iter()
            .filter_map(|&t| self.threads[t].wait.deadline);
        deadlines.filter(|&at| at > self.clock.now()).min()
    }

    /// Lets the search hold up the ready threads until `deadline`, and returns whether it did.
    fn stalls(&mut self, deadline: Duration, goes_on: bool) -> bool {
        if !self.clock.may_stall_until(deadline) {
            return false;
        }
        let preemption = self.preemption().filter(|&at| self.guide.considers(at));
        let options = if goes_on && preemption.is_none() {
            1
        } else {
            2
        };
        if self.ask(Options::Rare(options)) == 0 {
            return false;
        }
        let pause = deadline - self.clock.now();
        self.trace
            .mark_all(format!("the ready threads stall for {pause:?}"));
        self.clock.stall_until(deadline);
        self.wake_spinners(Object::CLOCK);
        self.deviations.stalls += 1;
        self.path.mix(1);
        true
    }

    /// No thread can run: moves the clock to the next deadline, or ends the execution.
    fn pass_time(&mut self, next_deadline: Option<Duration>) {
        let main_has_ended = self.threads[MAIN].ended;
        self.deadlines_after_main += u32::from(main_has_ended);
        let all_are_idle = || self.live.iter().all(|&t| self.threads[t].wait.idle);
        let end = match next_deadline {
            // A background loop or a periodic task may outlive a program.
            Some(_) if self.deadlines_after_main > DEADLINES_AFTER_MAIN => End::Passed,
            Some(deadline) => return self.clock.advance(deadline - self.clock.now()),
            // So may the idle threads of a pool that was never dropped.
            None if main_has_ended && all_are_idle() => End::Passed,
            None => End::Deadlock,
        };
        self.finish(end);
    }

    /// When it is worth preempting the running thread before its next step.
    fn preemption(&self) -> Option<Preemption> {
        match self.threads[self.running].step.kind {
            Kind::Write | Kind::Read | Kind::Probe | Kind::Yield | Kind::Sync => {
                Some(Preemption::Always)
            }
            Kind::Release => Some(Preemption::IfProbed),
            Kind::Return => Some(Preemption::Unsimulated),
            Kind::Clock | Kind::Park => None,
        }
    }

    fn pick_among(&mut self, ready: &mut [usize], goes_on: bool) -> usize {
        let me = self.running;
        self.path.mix(ready.len());
        let is_near = !(goes_on && self.me().step.remote);
        // A step that takes up leeway says nothing of the program's length.
        let counts = !self.fairness.is_waived;
        let weight = [u64::from(counts), u64::from(counts && is_near)];
        let add = |sums: &mut [u64; 2]| *sums = [sums[0] + weight[0], sums[1] + weight[1]];
        if goes_on {
            if !self.preemption().is_some_and(|at| self.guide.considers(at)) {
                self.me().index += 1;
                return me;
            }
            let position = ready.iter().position(|&thread| thread == me).unwrap_or(0);
            ready[..=position].rotate_right(1);
        }
        if ready.len() > 1 {
            add(&mut self.thread_choices);
        }
        self.guide.end_transition(&self.log, &self.threads);
        let option = self.ask(Options::Threads(ready, goes_on));
        let next = ready[option];
        add(&mut self.threads[next].steps);
        if goes_on && next != me {
            self.deviations.preemptions += 1;
            self.trace.preempt(me);
        }
        self.begin_transition(next, goes_on && next == me);
        next
    }

    fn begin_transition(&mut self, next: usize, continues: bool) {
        self.guide.begin_transition(next);
        self.log
            .begin(next, self.threads[next].step.object, continues);
    }

    /// Lets `next` take its step.
    fn run(&mut self, next: usize) -> usize {
        let steps = self.path.steps;
        self.me().ready_since = steps;
        if next != self.running {
            self.fairness.yields_in_turn = 0;
        }
        self.running = next;
        self.me().ready_since = steps;
        self.resume_spinner();
        self.step_is_judged = false;

        let (step, wait) = (self.me().step, self.me().wait);
        self.me().wait = Wait::NONE;
        let signal = self.me().woken_by.or(wait.until.signal());
        let how = match step.kind {
            _ if signal.is_some() || wait.until.gate().is_some() => None,
            Kind::Read | Kind::Probe | Kind::Clock | Kind::Yield => Some(Use::Read),
            Kind::Write | Kind::Sync | Kind::Park | Kind::Return => Some(Use::Write),
            Kind::Release => None,
        };
        self.log.push_step(step.object.zip(how));
        if self.was_woken() {
            self.log.push(Object::go_ahead(next), Use::Read);
        }
        // A thread that has gone on to wait for a lock no longer depends on later signals.
        if let Some(signal) = signal.filter(|_| wait.until.gate().is_none()) {
            self.log.push(signal, Use::Read);
        }
        if wait.deadline.is_some() {
            self.log.push(Object::CLOCK, Use::Read);
        }
        match wait.until {
            Until::Lock(claim) if self.is_free(claim) => self.hold(claim),
            until => until
                .gate()
                .into_iter()
                .for_each(|gate| self.log.push(gate, Use::Acquire)),
        }
        let timed_out = wait.deadline.is_some() && !wait.sleeps && wait.until.signal().is_some();
        self.trace.push(next, step, timed_out);
        next
    }

    /// Logs the steps that the end of the execution keeps threads from taking.
    pub(super) fn log_what_is_cut_off(&mut self) {
        if !self.guide.reduces() || self.end != Some(End::Passed) {
            return;
        }
        let is_at_rest = self.log.is_at_rest;
        if !is_at_rest {
            self.log.push(Object::EVERYTHING, Use::Write);
        }
        for &number in self
            .live
            .iter()
            .filter(|&&t| is_at_rest || t != self.running)
        {
            let thread = &self.threads[number];
            self.log.begin(number, thread.step.object, false);
            self.log.push(Object::go_ahead(number), Use::Read);
            if let Some(gate) = thread.wait.until.gate() {
                self.log.push(gate, Use::Acquire);
            }

            if let Some(transition) = self.log.transitions.last_mut() {
                transition.is_pending = true;
            }
        }
    }
}

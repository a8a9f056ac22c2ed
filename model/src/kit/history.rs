//! The calls that racing threads made, and whether the contract explains them.
//!
//! Every method is one atomic action. So a history keeps the contract if its calls can be put in an
//! order, with no call ahead of one that ended before it began, in which the core's own [`Fifo`]
//! gives the same answers, and at whose end each thread that still waits is allowed to.

use std::fmt::Write;

use ctlpool_core::{
    Admit, Census, Change, Ctl, Fifo, Patience, Peek, Push, RunState, Seen, Sizes, Swap, Take,
    Terms, Until, Wait,
};

use super::clause::Clause::{self, *};
use super::rig::Role;
use super::trial::Verdict;

/// A call, with its arguments and then its answer. A wait that has not ended has no answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Call {
    Load(Ctl, Sizes),
    CompareExchange(Ctl, Ctl, bool),
    StoreSizes(Sizes),
    Wake,
    Push(Admit, Push),
    Announce,
    Withdraw,
    Peek(Peek),
    Close,
    Drain(usize),
    Take(Patience, Option<Take>),
    WaitForRoom(Until, bool),
    WaitOrExceed(Terms, Option<Wait>),
    /// Of the task that its thread pushed.
    Claim(Take),
    CloseIfIdle,
    PushOwed(Admit, Push),
    Defer(Push),
    EndDeferral,
    Hold,
    EndHold,
    Tidy(Ctl, Swap),
    /// The host value ends, which stands for a worker giving back its permit.
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Event {
    pub thread: usize,
    pub role: Role,
    pub call: Call,
    /// On a clock that ticks whenever a call begins or ends.
    pub began: u64,
    pub ended: u64,
}

impl Event {
    fn is_waiting(&self) -> bool {
        matches!(
            self.call,
            Call::Take(_, None) | Call::WaitForRoom(_, false) | Call::WaitOrExceed(_, None)
        )
    }

    fn describe(&self) -> String {
        let sizes = |it: Sizes| format!("core {}, max {}", it.core(), it.max());
        match self.call {
            Call::Load(ctl, it) => format!("load() -> {ctl:?}, {}", sizes(it)),
            Call::CompareExchange(current, new, won) => {
                format!("compare_exchange({current:?}, {new:?}) -> {won}")
            }
            Call::StoreSizes(it) => format!("store_sizes({})", sizes(it)),
            Call::Wake => "wake()".into(),
            Call::Push(admit, answer) => format!("push({admit:?}) -> {answer:?}"),
            Call::Announce => "announce()".into(),
            Call::Withdraw => "withdraw()".into(),
            Call::Peek(answer) => format!("peek() -> {answer:?}"),
            Call::Close => "close()".into(),
            Call::Drain(tasks) => format!("drain() -> {tasks} tasks"),
            Call::Take(patience, Some(answer)) => format!("take({patience:?}) -> {answer:?}"),
            Call::Take(patience, None) => format!("take({patience:?}) still waits"),
            Call::WaitForRoom(until, true) => format!("wait_for_room({until:?})"),
            Call::WaitForRoom(until, false) => format!("wait_for_room({until:?}) still waits"),
            Call::WaitOrExceed(terms, Some(it)) => format!("wait_or_exceed({terms:?}) -> {it:?}"),
            Call::WaitOrExceed(terms, None) => format!("wait_or_exceed({terms:?}) still waits"),
            Call::Claim(answer) => format!("claim() -> {answer:?}"),
            Call::CloseIfIdle => "close_if_idle()".into(),
            Call::PushOwed(admit, answer) => format!("push_owed({admit:?}) -> {answer:?}"),
            Call::Defer(answer) => format!("defer() -> {answer:?}"),
            Call::EndDeferral => "end_deferral()".into(),
            Call::Hold => "hold()".into(),
            Call::EndHold => "end_hold()".into(),
            Call::Tidy(current, answer) => {
                format!("compare_exchange_guarded(Tidy, {current:?}) -> {answer:?}")
            }
            Call::End => "the worker leaves".into(),
        }
    }
}

/// The pool that the contract describes.
#[derive(Clone)]
pub(super) struct Reference {
    ctl: Ctl,
    sizes: Sizes,
    /// Each task is the number of the thread that pushed it.
    queue: Fifo<usize>,
    holds: usize,
    deferred: usize,
    /// Threads whose take has ended without a task, and whose host still counts them as takers.
    lingering: Vec<usize>,
}

impl Reference {
    pub fn new(ctl: Ctl, sizes: Sizes, capacity: usize) -> Self {
        Self {
            ctl,
            sizes,
            queue: Fifo::new(capacity),
            holds: 0,
            deferred: 0,
            lingering: Vec::new(),
        }
    }

    fn census(&self) -> Census {
        let mut census = Census::new(self.ctl, self.queue.occupancy());
        (census.holds, census.deferred) = (self.holds, self.deferred);
        census
    }

    /// Makes the call, and says whether it has the same answer here.
    fn agrees(&mut self, event: &Event) -> bool {
        match event.call {
            Call::Load(ctl, sizes) => return (ctl, sizes) == (self.ctl, self.sizes),
            Call::CompareExchange(current, new, true) => {
                return std::mem::replace(&mut self.ctl, new) == current;
            }
            Call::Push(admit, answer) => return self.queue.push(event.thread, admit).0 == answer,
            Call::Peek(answer) => return self.queue.occupancy().peek() == answer,
            Call::Drain(tasks) => return self.queue.drain().len() == tasks,
            Call::Take(_, Some(answer)) => {
                // A wait may end for no reason, so any take has the answer of a poll.
                let (expected, _) = self.queue.try_take(Patience::Poll, false).unzip();
                let timed_out = (expected, answer) == (Some(Take::Empty), Take::TimedOut);
                return timed_out || expected == Some(answer);
            }
            Call::Claim(answer) => {
                let is_queued = self.queue.iter().any(|&task| task == event.thread);
                self.queue.retain(|&task| task != event.thread);
                return answer == if is_queued { Take::Task } else { Take::Empty };
            }
            Call::PushOwed(admit, answer) => {
                return self.queue.push_owed(event.thread, admit, self.ctl).0 == answer;
            }
            Call::Defer(answer) if self.queue.occupancy().closed => return answer == Push::Closed,
            Call::Defer(answer) => {
                self.deferred += 1;
                return answer == Push::Queued;
            }
            Call::Tidy(_, Swap::Held) => return self.census().holds_back(Change::Tidy),
            Call::Tidy(current, Swap::Won) => {
                let may_win = self.ctl == current && !self.census().holds_back(Change::Tidy);
                self.ctl = current.advanced_to(RunState::Tidying);
                return may_win;
            }
            Call::CloseIfIdle if self.census().has_finished() => self.queue.close(),
            Call::EndDeferral => self.deferred = self.deferred.saturating_sub(1),
            Call::Hold => self.holds += 1,
            Call::EndHold => self.holds -= 1,
            Call::StoreSizes(sizes) => self.sizes = sizes,
            Call::Announce => {
                self.stop_lingering(event.thread);
                self.queue.announce();
            }
            Call::End => self.stop_lingering(event.thread),
            Call::Withdraw => self.queue.withdraw(),
            Call::Close => self.queue.close(),
            Call::CompareExchange(_, _, false)
            | Call::Wake
            | Call::Take(_, None)
            | Call::WaitForRoom(..)
            | Call::WaitOrExceed(..)
            | Call::CloseIfIdle
            | Call::Tidy(_, Swap::Lost) => {}
        }
        true
    }

    fn stop_lingering(&mut self, thread: usize) {
        if self.lingering.contains(&thread) {
            self.lingering.retain(|&it| it != thread);
            self.queue.withdraw();
        }
    }

    /// The clause by which `event` must not still wait, in a thread that last loaded `loaded`, while
    /// `blocked` permits wait for room.
    fn forbids_wait(&self, event: &Event, loaded: Option<Sizes>, blocked: usize) -> Option<Clause> {
        if let Call::WaitOrExceed(terms, None) = event.call {
            let mut census = self.census();
            census.blocked = blocked;
            match census.wait_for_room(terms, Until::BelowMax, self.sizes)? {
                Wait::Exceed => Some(NoGridlock),
                Wait::Retry | Wait::GaveUp => Some(WakeSubmitters),
            }
        } else if let Call::WaitForRoom(until, false) = event.call {
            let seen = Seen::new(self.ctl, self.sizes);
            (!self.queue.keeps_waiting(until, seen)).then_some(WakeSubmitters)
        } else if self.queue.occupancy().peek() != Peek::Empty {
            Some(WakeTakers)
        } else if matches!(event.call, Call::Take(Patience::Poll, _)) {
            Some(Clause::Patience)
        } else {
            (loaded != Some(self.sizes)).then_some(WakeOnResize)
        }
    }

    /// Whether some order of the calls, which are listed by thread, leads to an end that `accepts`.
    fn explains(&self, threads: &mut [&[Event]], accepts: &mut dyn FnMut(&Self) -> bool) -> bool {
        let next_calls = threads.iter().filter_map(|calls| calls.first());
        let Some(first_end) = next_calls.map(|event| event.ended).min() else {
            return accepts(self);
        };
        (0..threads.len()).any(|thread| {
            let calls = threads[thread];
            let Some((event, rest)) = calls.split_first().filter(|it| it.0.began < first_end)
            else {
                return false;
            };
            let mut next = self.clone();
            threads[thread] = rest;
            let is_explained = next.agrees(event)
                && (next.explains(threads, accepts)
                    || next.lingers(event) && next.explains(threads, accepts));
            threads[thread] = calls;
            is_explained
        })
    }

    /// Keeps the worker of `event` counted as a taker, if the contract allows that.
    fn lingers(&mut self, event: &Event) -> bool {
        let came_away_empty = matches!(
            event.call,
            Call::Take(_, Some(Take::Empty | Take::TimedOut))
        );
        let lingers = came_away_empty && event.role == Role::Worker;
        if lingers {
            self.queue.announce();
            self.lingering.push(event.thread);
        }
        lingers
    }
}

/// What threads did to a pool that began as `start`, up to an instant at which all were blocked.
pub(super) struct History {
    pub start: Reference,
    pub events: Vec<Event>,
}

impl History {
    pub fn judge(&self) -> Verdict {
        let mut forbidden = None;
        let keeps_contract = self.is_explained(|_| true, &mut |end| {
            forbidden = self.forbidden_wait(end);
            forbidden.is_none()
        });
        if keeps_contract {
            return Ok(());
        }
        let (clause, finding) = match forbidden {
            Some((clause, thread)) => (clause, format!("thread {thread} must not still wait")),
            None => (self.blame(), "no order gives these answers".into()),
        };
        Err(clause.broken(format!("{finding}:\n{}", self.table())))
    }

    /// The calls in the order in which they began, each with the ticks between which it ran.
    pub fn table(&self) -> String {
        let mut table = String::new();
        for event in &self.events {
            let ended = match event.ended {
                u64::MAX => String::new(),
                ended => ended.to_string(),
            };
            let (began, thread, call) = (event.began, event.thread, event.describe());
            writeln!(table, "  {began:>3}..{ended:<3} thread {thread}  {call}").unwrap();
        }
        table.trim_end().into()
    }

    fn is_explained(
        &self,
        includes: fn(&Call) -> bool,
        accepts: &mut dyn FnMut(&Reference) -> bool,
    ) -> bool {
        let mut threads: Vec<Vec<Event>> = Vec::new();
        for mut event in self.events.iter().copied() {
            threads.resize(threads.len().max(event.thread + 1), Vec::new());
            let calls = &mut threads[event.thread];
            // A worker's host may take its task as it announces.
            if let (Role::Worker, Call::Take(..), Some(announce)) =
                (event.role, event.call, calls.last())
            {
                event.began = announce.began;
            }
            if includes(&event.call) && !event.is_waiting() {
                calls.push(event);
            }
        }
        let mut threads = Vec::from_iter(threads.iter().map(Vec::as_slice));
        self.start.explains(&mut threads, accepts)
    }

    fn forbidden_wait(&self, end: &Reference) -> Option<(Clause, usize)> {
        let mut waiting = self.events.iter().filter(|event| event.is_waiting());
        let blocks =
            |it: &&Event| matches!(it.call, Call::WaitOrExceed(terms, _) if terms.hold_permit());
        let blocked = waiting.clone().filter(blocks).count();
        waiting.find_map(|wait| {
            let loaded = self.events.iter().rev().find_map(|event| match event.call {
                Call::Load(_, sizes) if event.thread == wait.thread => Some(sizes),
                _ => None,
            });
            Some((end.forbids_wait(wait, loaded, blocked)?, wait.thread))
        })
    }

    /// The clause for answers that no order gives: that of the first kind of call which cannot be
    /// explained together with the simpler kinds. The provided methods race only after the
    /// others have passed, so a history that has one blames that.
    fn blame(&self) -> Clause {
        let swaps = |call: &Call| matches!(call, Call::CompareExchange(..));
        let word = |call: &Call| {
            matches!(
                call,
                Call::CompareExchange(..) | Call::Load(..) | Call::StoreSizes(_)
            )
        };
        let has = |kind: fn(&Call) -> bool| self.events.iter().any(|event| kind(&event.call));
        if has(|call| *call == Call::CloseIfIdle) {
            CloseIfIdle
        } else if has(|call| *call == Call::Hold) {
            Holds
        } else if has(|call| matches!(call, Call::Defer(_))) {
            Deferrals
        } else if has(|call| matches!(call, Call::PushOwed(..))) {
            OwedTasks
        } else if has(|call| matches!(call, Call::Claim(_))) {
            ClaimOnce
        } else if !self.is_explained(swaps, &mut |_| true) {
            AtomicCas
        } else if !self.is_explained(word, &mut |_| true) {
            OneInstant
        } else if has(|call| matches!(call, Call::Take(_, Some(it)) if *it != Take::Task)) {
            TaskWins
        } else if has(|call| *call == Call::Close) {
            StickyClose
        } else {
            ExactAnswers
        }
    }
}

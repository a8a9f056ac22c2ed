//! Checks of the queue's answers, against the core's own [`Fifo`].

use std::{iter, time::Duration};

use ctlpool_core::{Admit, BlockingHost, Fifo, Patience, Peek, Push, RunState, Take};
use fastrand::Rng;

use super::clause::Clause::{self, ExactAnswers, NoLostTask, OldestFirst, StickyClose, TaskWins};
use super::clause::Violation;
use super::rig::{Rig, Role, end_take, take_once};
use super::subject::Setup;
use super::trial::{Trial, Verdict};

pub(super) const CAPACITIES: [usize; 5] = [0, 1, 2, 3, usize::MAX];

/// How many of the calls before a violation its message lists.
const SHOWN: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Call {
    Push(Admit),
    Announce(Role),
    Withdraw,
    Take(Patience),
    Close,
    Drain,
}

/// A host and the reference queue, given the same calls.
struct Pair<'a> {
    trial: &'a Trial,
    rig: Rig,
    reference: Fifo<usize>,
    displaced: Vec<usize>,
    /// Who made the open announcements. A take or a withdrawal ends the last one.
    announcers: Vec<Role>,
    history: Vec<Call>,
}

impl<'a> Pair<'a> {
    fn new(trial: &'a Trial, capacity: usize) -> Self {
        Self {
            trial,
            rig: trial.rig(Setup {
                capacity,
                ..Setup::plain()
            }),
            reference: Fifo::new(capacity),
            displaced: Vec::new(),
            announcers: Vec::new(),
            history: Vec::new(),
        }
    }

    /// Whether a worker's host may have taken a task that the reference still holds.
    fn may_have_taken(&self) -> bool {
        self.history.last() == Some(&Call::Announce(Role::Worker))
            && self.reference.occupancy().len > 0
    }

    /// Whether the machines could make `call` now, and it would not wait.
    fn allows(&self, call: Call) -> bool {
        let (queue, latest) = (self.reference.occupancy(), self.announcers.last());
        match call {
            Call::Take(Patience::Poll) => latest.is_some(),
            Call::Take(Patience::KeepAlive | Patience::Forever) => {
                latest == Some(&Role::Worker) && queue.peek() != Peek::Empty
            }
            _ if self.may_have_taken() => false,
            Call::Push(_) | Call::Announce(Role::Caller) | Call::Close => true,
            // A worker's host may be tied to its thread.
            Call::Announce(Role::Worker) => !self.announcers.contains(&Role::Worker),
            Call::Withdraw => latest == Some(&Role::Caller),
            Call::Drain => queue.closed,
        }
    }

    /// Makes the calls of `script`, and compares the queues after each.
    fn play(mut self, mut script: impl FnMut(&Self) -> Option<Call>) -> Verdict {
        let rig = self.rig.clone();
        let verdict = rig.with(|host| self.play_on(host, &mut script));
        self.trial.kit.excuse(verdict).map_err(|mut violation| {
            let capacity = self.reference.occupancy().capacity;
            let calls = &self.history[self.history.len().saturating_sub(SHOWN)..];
            violation.evidence +=
                &format!("\nwith capacity {capacity}, the last calls were {calls:?}");
            violation
        })
    }

    /// Plays until the script ends, or ends the announcement that `announcer` made. Each
    /// announcement has a host value of its own, which lasts until then.
    fn play_on(
        &mut self,
        announcer: &mut dyn BlockingHost,
        script: &mut impl FnMut(&Self) -> Option<Call>,
    ) -> Verdict {
        while let Some(call) = script(self) {
            self.history.push(call);
            self.trial
                .awaiting(ExactAnswers, format!("{call:?} to return"));
            match call {
                Call::Push(admit) => self.push(admit)?,
                Call::Drain => self.drain()?,
                Call::Close => {
                    self.reference.close();
                    self.rig.set_word(RunState::Shutdown, 1);
                    self.rig.with(|host| host.close());
                }
                Call::Announce(role) => self.rig.clone().acting(role, |host| {
                    host.load();
                    host.announce();
                    self.reference.announce();
                    self.announcers.push(role);
                    if !self.may_have_taken() {
                        self.compare()?;
                    }
                    self.play_on(host, script)?;
                    self.announcers.pop();
                    Ok(())
                })?,
                Call::Take(patience) => return self.take(announcer, patience),
                Call::Withdraw => {
                    announcer.withdraw();
                    self.reference.withdraw();
                    break;
                }
            }
            self.compare()?;
        }
        Ok(())
    }

    /// A host that takes in another order holds other tasks than the reference, but as many. So the
    /// comparison can go on past a waived [`OldestFirst`].
    fn excuse_order(&self, verdict: Verdict) -> Verdict {
        match verdict {
            Err(Violation {
                clause: OldestFirst,
                ..
            }) => self.trial.kit.excuse(verdict),
            verdict => verdict,
        }
    }

    fn compare(&self) -> Verdict {
        self.excuse_order(self.none_is_lost())?;
        let expected = self.reference.occupancy().peek();
        let found = self.rig.with(|host| host.peek());
        let reopened = (found, expected) == (Peek::Empty, Peek::Drained);
        let clause = if reopened { StickyClose } else { ExactAnswers };
        clause.requires("the answer of peek", found, expected)
    }

    fn push(&mut self, admit: Admit) -> Verdict {
        let (number, task) = self.rig.task();
        let (found, kept) = self.rig.call(Some(task), |host| host.push(admit));
        let kept = self.rig.identify(kept.submitted);
        let (expected, left_over) = self.reference.push(number, admit);
        let (clause, refused) = match expected {
            Push::Closed => (StickyClose, left_over),
            Push::Full => (ExactAnswers, left_over),
            Push::Queued | Push::Displaced => {
                self.displaced.extend(left_over);
                (ExactAnswers, None)
            }
        };
        clause.requires("the answer of push", found, expected)?;
        if found == Push::Displaced && !kept.is_empty() {
            self.displaced.pop();
            return self.same_tasks("the task displaced", kept, Vec::from_iter(left_over));
        }
        let what = format!("the task kept after a push answered {found:?}");
        NoLostTask.requires(what, kept, Vec::from_iter(refused))
    }

    fn take(&mut self, host: &mut dyn BlockingHost, patience: Patience) -> Verdict {
        let (expected, task) = self
            .reference
            .try_take(patience, false)
            .expect("it would not wait");
        let clause = match expected {
            Take::Task => TaskWins,
            Take::Closed => StickyClose,
            Take::Empty | Take::TimedOut => Clause::Patience,
        };
        self.trial.awaiting(
            clause,
            format!("take({patience:?}) to answer {expected:?} at once"),
        );
        let found = end_take(host, patience);
        clause.requires("the answer of take", found, expected)?;
        self.same_tasks(
            "the task taken and run",
            self.rig.newly_ran(),
            Vec::from_iter(task),
        )
    }

    fn drain(&mut self) -> Verdict {
        let ((), kept) = self.rig.call(None, |host| host.drain());
        let drained = self.rig.identify(kept.drained);
        let expected = self.reference.drain().into();
        self.same_tasks("the tasks drained", drained, expected)
    }

    fn none_is_lost(&self) -> Verdict {
        let fates = self.rig.fates();
        match fates
            .dropped
            .iter()
            .find(|task| !self.displaced.contains(task))
        {
            None => Ok(()),
            Some(task) if fates.dropped.len() <= self.displaced.len() => {
                let due = &self.displaced;
                Err(OldestFirst.broken(format!(
                    "task {task} was displaced, but the oldest waiting were {due:?}"
                )))
            }
            Some(task) => {
                Err(NoLostTask.broken(format!("task {task} was dropped without running")))
            }
        }
    }

    fn same_tasks(&self, what: &str, found: Vec<usize>, expected: Vec<usize>) -> Verdict {
        let clause = if found.len() == expected.len() {
            OldestFirst
        } else {
            NoLostTask
        };
        self.excuse_order(clause.requires(what, found, expected))
    }
}

/// Random sequences of `length` calls, at every kind of capacity.
pub(super) fn short_sequences(trial: &Trial, length: usize) -> Verdict {
    let mut random = Rng::with_seed(length as u64);
    [CAPACITIES; 4]
        .as_flattened()
        .iter()
        .try_for_each(|&capacity| {
            let mut picks = iter::repeat_with(|| random.usize(..)).take(length);
            sequence(trial, capacity, &mut picks)
        })
}

/// Makes one call for each of `picks`, which chooses among those that are allowed.
pub(super) fn sequence(
    trial: &Trial,
    capacity: usize,
    picks: &mut dyn Iterator<Item = usize>,
) -> Verdict {
    const WEIGHTS: [(Call, usize); 11] = [
        (Call::Push(Admit::IfIdle), 3),
        (Call::Push(Admit::IfRoom), 6),
        (Call::Push(Admit::Displacing), 4),
        (Call::Announce(Role::Caller), 4),
        (Call::Announce(Role::Worker), 5),
        (Call::Withdraw, 2),
        (Call::Take(Patience::Poll), 3),
        (Call::Take(Patience::KeepAlive), 2),
        (Call::Take(Patience::Forever), 2),
        (Call::Close, 1),
        (Call::Drain, 3),
    ];
    Pair::new(trial, capacity).play(|pair| {
        let Some(pick) = picks.next() else {
            return pair.announcers.last().map(|_| Call::Take(Patience::Poll));
        };
        let allowed = WEIGHTS.iter().filter(|(call, _)| pair.allows(*call));
        let calls =
            Vec::from_iter(allowed.flat_map(|&(call, weight)| iter::repeat_n(call, weight)));
        Some(calls[pick % calls.len()])
    })
}

/// Fills and empties a queue that is long enough to grow, wrap or span blocks.
pub(super) fn a_long_queue(trial: &Trial) -> Verdict {
    const CAPACITY: usize = 1000;
    let fill = [Call::Push(Admit::IfRoom)].repeat(CAPACITY + 1);
    let displace = [Call::Push(Admit::Displacing)].repeat(3);
    let empty =
        [Call::Announce(Role::Worker), Call::Take(Patience::Forever)].repeat(CAPACITY * 2 / 3);
    let calls = [
        &fill[..],
        &empty,
        &fill,
        &displace,
        &[Call::Close],
        &empty,
        &[Call::Drain],
    ];
    let mut calls = calls.concat().into_iter();
    Pair::new(trial, CAPACITY).play(|_| calls.next())
}

/// A handoff accepts a task only for a taker, so a lone taker never leaves one behind.
pub(super) fn a_take_ends_in_one_action(trial: &Trial) -> Verdict {
    trial.awaiting(TaskWins, "takes that race with pushes");
    let rig = trial.rig(Setup {
        capacity: 0,
        keep_alive: Duration::from_nanos(1),
        ..Setup::plain()
    });
    let taker = rig.clone();
    let mut round = 0_u32;
    let take = move || {
        round = round.wrapping_add(1);
        // Timers are slow, so most takes are polls.
        let patience = if round.is_multiple_of(256) {
            Patience::KeepAlive
        } else {
            Patience::Poll
        };
        taker.acting(Role::Worker, |host| {
            let answer = take_once(host, patience);
            let what = format!("a handoff queue after its only taker left with {answer:?}");
            match host.peek() {
                // The worker's host may still count it as a taker. The task is then its own.
                Peek::Covered if answer != Take::Task => {
                    TaskWins.requires(what, take_once(host, Patience::Poll), Take::Task)
                }
                left => TaskWins.requires(what, left, Peek::Empty),
            }
        })
    };
    trial.contend(take, || {
        rig.push(Admit::IfIdle);
        Ok(())
    })
}

//! The queue against its contract: some order of the threads' calls, performed one at a time on
//! the core's [`Fifo`], must give the same answers and the same tasks.

use std::sync::mpsc;

use ctlpool_core::Admit::{Displacing, IfIdle, IfRoom};
use ctlpool_core::Patience::{Forever, KeepAlive, Poll};
use ctlpool_core::{Admit, Fifo, Patience, Peek, Push, Take};

use super::prelude::*;
use crate::checker::HAS_WEAK_MEMORY;

/// A line of a thread's script. A letter names a task.
#[derive(Clone, Copy)]
enum Call {
    Push(char, Admit),
    /// Announces and takes, as a worker does.
    Work(Patience),
    /// Announces and withdraws, as the starter of a refused worker does.
    FailToStart,
    Peek,
    Close,
    Drain,
    PassTime,
}

/// One atomic action, with its answer.
#[derive(Debug, PartialEq)]
enum Action {
    Push(char, Admit, Push, Option<char>),
    Announce,
    AnnounceAndTake(char),
    Take(Patience, Take, Option<char>),
    Withdraw,
    Peek(Peek),
    Close,
    Drain(Vec<char>),
}

impl Action {
    /// Performs it on `fifo`, and says whether the answer is the same.
    fn agrees_with(&self, fifo: &mut Fifo<char>) -> bool {
        match *self {
            Self::Push(task, admit, answer, left) => {
                return fifo.push(task, admit) == (answer, left);
            }
            Self::Take(patience, answer, task) => {
                return fifo.try_take(patience, true) == Some((answer, task));
            }
            Self::AnnounceAndTake(task) => {
                fifo.announce();
                return fifo.take() == Some(task);
            }
            Self::Peek(answer) => return fifo.occupancy().peek() == answer,
            Self::Drain(ref tasks) => return fifo.drain() == *tasks,
            Self::Announce => fifo.announce(),
            Self::Withdraw => fifo.withdraw(),
            Self::Close => fifo.close(),
        }
        true
    }

    fn outcome(&self) -> Option<String> {
        match self {
            Self::Push(_, _, answer, _) => Some(format!("push {answer:?}")),
            Self::Take(_, answer, _) => Some(format!("take {answer:?}")),
            Self::AnnounceAndTake(_) => Some("take at once".into()),
            Self::Peek(answer) => Some(format!("peek {answer:?}")),
            Self::Drain(tasks) => Some(format!("drain {}", tasks.len())),
            Self::Announce | Self::Withdraw | Self::Close => None,
        }
    }

    /// A pop under the head lock alone is not ordered with pushes. On weak memory it may take
    /// effect after it returns, though before the thread's next action.
    fn may_be_late(&self) -> bool {
        HAS_WEAK_MEMORY && matches!(self, Self::AnnounceAndTake(_))
    }
}

/// An action, and the steps between which it took effect.
#[derive(Debug)]
struct Record {
    action: Action,
    from: usize,
    to: usize,
}

fn name_of(task: Task) -> char {
    task.run();
    name_of_last_run()
}

fn name_of_last_run() -> char {
    NAMES.with(|(_, names)| names.recv().unwrap())
}

thread_local! {
    static NAMES: (mpsc::Sender<char>, mpsc::Receiver<char>) = mpsc::channel();
}

/// One thread's use of the queue.
struct Client<'a> {
    host: BareHost<'a>,
    history: Vec<Record>,
    /// When its last action ended.
    since: usize,
}

impl Client<'_> {
    fn play(pool: &Handle, script: &[Call]) -> Vec<Record> {
        let mut client = Client {
            host: pool.bare_host(false),
            history: Vec::new(),
            since: world::steps_taken(),
        };
        script.iter().for_each(|&call| client.call(call));
        client.history
    }

    fn record(&mut self, action: Action) {
        let (from, now) = (self.since, world::steps_taken());
        let to = if action.may_be_late() {
            usize::MAX
        } else {
            now
        };
        self.history.push(Record { action, from, to });
        self.since = now;
    }

    fn call(&mut self, call: Call) {
        let action = match call {
            Call::Push(name, admit) => {
                (self.host).submit(move || NAMES.with(|(names, _)| names.send(name).unwrap()));
                // As a submission does, it tries the push that takes only one lock.
                let answer = match admit != IfIdle && self.host.push_at_once() {
                    true => Push::Queued,
                    false => self.host.effects().push(admit),
                };
                Action::Push(name, admit, answer, self.host.take_submitted().map(name_of))
            }
            Call::Work(patience) => match self.announce() {
                Some(task) => Action::AnnounceAndTake(task),
                None => self.take(patience),
            },
            Call::FailToStart => {
                self.announce();
                self.host.effects().withdraw();
                Action::Withdraw
            }
            Call::Peek => Action::Peek(self.host.effects().peek()),
            Call::Close => {
                self.host.effects().close();
                Action::Close
            }
            Call::Drain => {
                self.host.effects().drain();
                Action::Drain(self.host.take_drained().into_iter().map(name_of).collect())
            }
            Call::PassTime => return advance(TIMEOUT),
        };
        self.record(action);
    }

    fn announce(&mut self) -> Option<char> {
        self.host.effects().announce();
        let task = self.run();
        if task.is_none() {
            self.record(Action::Announce);
        }
        task
    }

    fn take(&mut self, patience: Patience) -> Action {
        let began = world::now();
        let answer = self.host.effects().take(patience);
        let is_early = answer == Take::TimedOut && world::now() < began + TIMEOUT;
        assert!(!is_early, "a take timed out early");
        if answer != Take::Task {
            self.host.leave();
        }
        Action::Take(patience, answer, self.run())
    }

    /// The name of the task that the host has taken, if it has.
    fn run(&mut self) -> Option<char> {
        self.host.has_task().then(|| {
            self.host.effects().run_task();
            name_of_last_run()
        })
    }
}

fn is_linearizable(fifo: &Fifo<char>, histories: &[&[Record]]) -> bool {
    let next = || histories.iter().map(|history| history.first());
    let Some(first_end) = next().flatten().map(|record| record.to).min() else {
        return true;
    };
    next().enumerate().any(|(thread, record)| {
        let (mut fifo, mut rest) = (fifo.clone(), histories.to_vec());
        record.is_some_and(|record| {
            rest[thread] = &rest[thread][1..];
            record.from <= first_end
                && record.action.agrees_with(&mut fifo)
                && is_linearizable(&fifo, &rest)
        })
    })
}

/// Queues `queued`, and plays each script on a thread of its own.
fn contest(capacity: usize, queued: &str, scripts: &[&'static [Call]]) {
    let queue = [Handoff, Bounded(capacity)][capacity.min(1)];
    let (pool, mut fifo) = (sized(1, 1, queue).build().unwrap(), Fifo::new(capacity));
    for name in queued.chars() {
        Client::play(&pool, &[Call::Push(name, IfRoom)]);
        fifo.push(name, IfRoom);
    }
    let clients: Vec<_> = race(|| {
        let start = |&script| spawn_on(&pool, move |pool| Client::play(pool, script));
        scripts.iter().map(start).collect()
    });
    if clients.iter().any(Actor::is_blocked) {
        let peek = pool.bare_host(false).effects().peek();
        assert_eq!(peek, Peek::Empty, "a taker was left asleep");
    }
    let ending = Client::play(&pool, &[Call::Peek, Call::Close, Call::Drain]);
    let mut histories: Vec<_> = clients.into_iter().map(Actor::join).collect();
    let records = histories.iter().flatten();
    (records.filter_map(|record| record.action.outcome())).for_each(|outcome| reach(&outcome));
    histories.push(ending);
    let histories: Vec<_> = histories.iter().map(Vec::as_slice).collect();
    assert!(
        is_linearizable(&fifo, &histories),
        "no order of these actions keeps the contract: {histories:?}"
    );
}

#[test]
fn handoff() {
    Model::reaching(&["push Queued", "push Full", "take Task", "take Closed"]).check(|| {
        let scripts: [&[_]; _] = [
            &[Call::Work(Forever)],
            &[Call::Push('a', IfRoom)],
            &[Call::Push('b', IfIdle)],
        ];
        contest(0, "", &scripts);
    });
}

#[test]
fn a_busy_worker_against_pushes_at_the_bound() {
    let outcomes = &[
        "push Queued",
        "push Full",
        "take Task",
        "take at once",
        "take Empty",
        "peek Empty",
        "peek Covered",
        "peek Backlog",
    ];
    Model::reaching(outcomes).check(|| {
        let worker = &[Call::Work(Forever), Call::Work(Forever), Call::Work(Poll)];
        let submitter = &[Call::Push('c', IfRoom), Call::Push('d', IfRoom), Call::Peek];
        contest(2, "ab", &[worker, submitter]);
    });
}

#[test]
fn displacing_spares_the_tasks_that_have_takers() {
    let outcomes = &[
        "push Queued",
        "push Displaced",
        "take Task",
        "take at once",
        "take Empty",
    ];
    Model::reaching(outcomes).check(|| {
        let worker = &[Call::Work(Poll), Call::Work(Poll)];
        let submitter = &[Call::Push('b', Displacing), Call::Push('c', Displacing)];
        contest(1, "a", &[worker, submitter]);
    });
}

#[test]
fn closing_and_draining() {
    let outcomes = &[
        "push Queued",
        "push Closed",
        "take Task",
        "take Closed",
        "drain 0",
        "drain 1",
    ];
    Model::reaching(outcomes).check(|| {
        let scripts: [&[_]; _] = [
            &[Call::Work(Forever)],
            &[Call::Push('a', IfRoom)],
            &[Call::Close, Call::Drain],
        ];
        contest(1, "", &scripts);
    });
}

#[test]
fn a_timeout_and_a_withdrawal_against_a_push() {
    let outcomes = &[
        "push Queued",
        "push Full",
        "take Task",
        "take TimedOut",
        "take Closed",
    ];
    Model::reaching(outcomes).check(|| {
        let scripts: [&[_]; _] = [
            &[Call::Work(KeepAlive)],
            &[Call::PassTime, Call::Push('a', IfRoom)],
            &[Call::FailToStart],
        ];
        contest(0, "", &scripts);
    });
}

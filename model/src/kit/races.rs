//! The races that [`Kit::explore`](super::Kit::explore) runs.

use ctlpool_core::Admit::{Beyond, Displacing, IfIdle, IfRoom};
use ctlpool_core::Patience::{Forever, KeepAlive, Poll};
use ctlpool_core::Until::{BelowMax, NoWorkers};
use ctlpool_core::{Policy, Terms};

use super::race::Race;
use super::race::Step::{self, *};
use super::rig::sizes;

pub(super) fn all() -> impl Iterator<Item = Race> {
    [word(), queue(), takers(), submitters(), timeouts()]
        .into_iter()
        .flatten()
}

/// The races of the provided methods.
pub(super) fn of_features() -> impl Iterator<Item = Race> {
    [gridlocks(), claims(), endings(), finishing()]
        .into_iter()
        .flatten()
}

fn race(capacity: usize, before: &[&[Step]], racing: &[&[Step]]) -> Race {
    let threads = |threads: &[&[Step]]| threads.iter().map(|steps| steps.to_vec()).collect();
    Race {
        capacity,
        before: threads(before),
        racing: threads(racing),
    }
}

fn resize(core: u32, max: u32) -> Step {
    Resize(sizes(core, max))
}

/// Swaps against swaps, and a load against changes of both its halves, in either order.
fn word() -> Vec<Race> {
    let pairs: [[&[Step]; 2]; 7] = [
        [&[AddWorker], &[AddWorker]],
        [&[AddWorker], &[RemoveWorker]],
        [&[RemoveWorker], &[Advance]],
        [&[AddWorker], &[resize(2, 2)]],
        [&[Load], &[AddWorker, resize(2, 2)]],
        [&[Load], &[resize(2, 2), AddWorker]],
        [&[Load], &[Advance, AddWorker]],
    ];
    Vec::from(pairs.map(|pair| race(0, &[], &pair)))
}

/// Every pair of calls on the queue, at each edge of its bound.
fn queue() -> Vec<Race> {
    const CALLS: [&[Step]; 9] = [
        &[Push(IfRoom)],
        &[Push(IfIdle)],
        &[Push(Displacing)],
        &[Peek],
        &[Announce],
        &[AnnounceAndWithdraw],
        &[Close, Drain],
        &[Rescue],
        &[Take(Poll)],
    ];
    const QUEUES: [(usize, &[&[Step]]); 4] = [
        (0, &[]),
        (0, &[&[Announce]]),
        (1, &[]),
        (1, &[&[Push(IfRoom)]]),
    ];
    let mut races = Vec::new();
    for (index, second) in CALLS.into_iter().enumerate() {
        for first in &CALLS[..=index] {
            let pair = [*first, second];
            races.extend(QUEUES.map(|(capacity, before)| race(capacity, before, &pair)));
        }
    }
    // Two changes, for a call that reads the queue in two steps.
    for call in [Peek, Take(Poll), Take(Forever)] {
        races.push(race(1, &[], &[&[call], &[Push(IfRoom), Close]]));
        races.push(race(1, &[], &[&[call], &[Push(IfRoom), Rescue]]));
    }
    races
}

/// Each cause against a thread that begins to wait, and against two that are asleep.
fn waits(capacity: usize, wait: &[Step], causes: &[&[Step]]) -> Vec<Race> {
    let against = |&cause| {
        [
            race(capacity, &[], &[wait, cause]),
            race(capacity, &[wait, wait], &[cause]),
        ]
    };
    causes.iter().flat_map(against).collect()
}

fn takers() -> Vec<Race> {
    let push: &[Step] = &[Push(IfRoom)];
    let causes: [&[Step]; 9] = [
        push,
        &[Push(IfIdle)],
        &[Push(IfRoom), Push(IfRoom)],
        &[Close],
        &[Push(IfRoom), Close],
        &[resize(0, 1)],
        &[resize(1, 2)],
        // A resize and its reversal.
        &[resize(2, 2), resize(1, 1)],
        // No cause at all: a host that wakes for it must not take that for a timeout.
        &[AddWorker],
    ];
    let mut races = waits(1, &[Take(Forever)], &causes);
    races.extend(waits(1, &[Take(KeepAlive)], &causes[..6]));
    races.extend(waits(1, &[Take(KeepAlive)], &causes[8..]));
    let take: &[Step] = &[Take(Forever)];
    races.extend([
        race(1, &[take, take], &[push, push]),
        race(1, &[], &[&[TakeTwo], &[Push(IfRoom), Push(IfRoom)]]),
        // The task that a sleeper was woken for goes to another, and a second task follows.
        race(1, &[take], &[&[Rescue], &[Push(IfRoom), Push(IfRoom)]]),
        race(1, &[take], &[take, push]),
        // A push must not count on a taker that withdraws.
        race(1, &[take], &[&[AnnounceAndWithdraw], push]),
    ]);
    races
}

fn submitters() -> Vec<Race> {
    let causes: [&[Step]; 5] = [
        &[Announce],
        &[RemoveWorker],
        &[Advance],
        &[resize(1, 2)],
        &[Take(Forever)],
    ];
    let wait: &[Step] = &[WaitForRoom(BelowMax)];
    let mut races = waits(0, wait, &causes);
    races.extend(waits(0, &[WaitForRoom(NoWorkers)], &causes[..3]));
    races.extend([
        race(1, &[&[Push(IfRoom)]], &[wait, &[Take(Forever)]]),
        race(1, &[&[Push(IfRoom)], wait, wait], &[&[Take(Forever)]]),
        // The room is taken before the submitter looks, and is then made again.
        race(0, &[wait], &[&[Take(Forever), Announce], &[Push(IfRoom)]]),
    ]);
    races
}

/// Calls at the very instant at which a take times out.
fn timeouts() -> Vec<Race> {
    let (timed, endless): (&[Step], &[Step]) = (&[Take(KeepAlive)], &[Take(Forever)]);
    let push: &[Step] = &[Pause, Push(IfRoom)];
    vec![
        race(0, &[timed], &[push]),
        race(1, &[timed], &[push]),
        race(1, &[timed], &[&[Pause, Push(IfRoom), Close]]),
        race(1, &[timed], &[&[Pause, resize(0, 1)]]),
        // The wake-up must not be spent on the taker that leaves.
        race(0, &[timed, endless], &[push]),
        race(0, &[endless, timed], &[push]),
        race(
            1,
            &[endless, timed],
            &[&[Pause, Push(IfRoom), Push(IfRoom)]],
        ),
    ]
}

/// Tasks that wait for room in a pool of two workers, against each cause and against each other.
fn gridlocks() -> Vec<Race> {
    let second_worker: &[Step] = &[AddWorker];
    let task: &[Step] = &[WaitOrExceed(Terms::Task(Policy::Block))];
    let guest: &[Step] = &[WaitOrExceed(Terms::Guest)];
    let scope: &[Step] = &[WaitOrExceed(Terms::Awaited)];
    let pairs: [[&[Step]; 2]; 10] = [
        [task, &[Announce]],
        [task, &[Advance]],
        [task, &[resize(1, 3)]],
        [task, &[RemoveWorker]],
        [task, task],
        [guest, &[Announce]],
        [guest, &[Advance]],
        [scope, task],
        [scope, &[Stop]],
        [scope, &[Close, Announce]],
    ];
    Vec::from(pairs.map(|pair| race(0, &[second_worker], &pair)))
}

/// A join against whatever else takes its task, and against a wait for the room that it makes.
fn claims() -> Vec<Race> {
    let rivals: [&[Step]; 6] = [
        &[Take(Forever)],
        &[Rescue, Push(IfRoom)],
        &[Push(Displacing)],
        &[Close, Drain],
        &[Announce],
        &[WaitForRoom(BelowMax)],
    ];
    Vec::from(rivals.map(|rival| race(1, &[], &[&[PushAndClaim], rival])))
}

/// The close of a finishing pool, against new work and against a worker that falls asleep.
fn finishing() -> Vec<Race> {
    let finish: &[Step] = &[Resize(sizes(1, 1).finishing()), Advance];
    let (close, take): (&[Step], &[Step]) = (&[CloseIfIdle], &[Take(Forever)]);
    vec![
        race(1, &[finish, &[Announce]], &[close, &[Push(IfRoom)]]),
        race(1, &[finish, &[Announce]], &[close, &[Defer]]),
        race(1, &[finish, &[Push(IfRoom)]], &[close, take]),
        race(1, &[finish], &[close, take]),
        race(1, &[finish, &[AddWorker], take, take], &[close]),
    ]
}

/// What may still come once a pool is shut down, against the steps that end it.
fn endings() -> Vec<Race> {
    let (no_worker, tidy): (&[Step], &[Step]) = (&[RemoveWorker], &[Tidy]);
    let comes_due: &[Step] = &[PushOwed(Beyond), EndDeferral];
    vec![
        race(1, &[], &[&[PushOwed(IfRoom)], &[Stop, Close, Drain]]),
        race(1, &[&[Close]], &[&[PushOwed(IfRoom)], &[PushOwed(IfRoom)]]),
        race(1, &[], &[&[Take(Forever)], &[PushOwed(IfRoom)]]),
        // The load shows that the hold came before the swap.
        race(1, &[no_worker, &[Close]], &[tidy, &[Hold, Load]]),
        race(1, &[no_worker, &[Close]], &[tidy, &[HoldAndEnd]]),
        race(1, &[no_worker, &[Close]], &[&[HoldAndEnd, Tidy], &[Hold]]),
        race(1, &[no_worker], &[&[Defer], &[Close, Tidy]]),
        race(
            1,
            &[no_worker, &[Defer]],
            &[&[Defer], &[EndDeferral, Close, Tidy]],
        ),
        race(1, &[no_worker, &[Defer, Close]], &[tidy, comes_due]),
    ]
}

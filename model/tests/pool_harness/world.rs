//! The threads and the clock of one execution.
//!
//! A checker runs all threads of a model on one OS thread, and switches between them only inside
//! [`step`]. So these records need no lock, and order nothing that the pool has not ordered.
//!
//! Time passes only in [`advance`]. A timeout therefore never covers for a lost wake-up: if every
//! thread is blocked and none is in [`rest`], the model fails.

use std::any::Any;
use std::cell::RefCell;
use std::fmt::Write;
use std::mem;
use std::panic::Location;
use std::rc::Rc;
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Release};
use std::time::Duration;

use ctlpool::checker::WaitsFor;

use super::model::{fail, halt_if_failed};
use crate::checker::{self, Bell, Marks, Word};

/// An execution that takes more has a livelock.
pub const MAX_STEPS: usize = 12_000;

#[derive(Default)]
struct World {
    /// The model's body is thread 0.
    threads: Vec<Thread>,
    current: usize,
    now: Duration,
    /// Makes a look at the clock conflict with its advance.
    clock: Rc<Marks>,
    noisy: bool,
    spawns_to_refuse: usize,
    allows_joiners: bool,
    steps: Vec<(usize, &'static str, &'static Location<'static>)>,
}

struct Thread {
    status: Status,
    unparked: bool,
    is_panicking: bool,
    locals: Vec<(usize, Rc<dyn Any>)>,
    locks_held: usize,
    sleeps: usize,
    /// How often each kind of [`Noise`] could have struck.
    chances: [u32; 3],
    link: Rc<Link>,
}

/// A thread as the checker sees it.
struct Link {
    bell: Bell,
    /// Carries the ordering that std promises for `unpark` and `join`.
    order: Word,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    /// Also while it waits for a lock.
    Running,
    Parked {
        until: Option<Duration>,
        /// `None` outside the pool.
        reason: Option<WaitsFor>,
    },
    Joining(usize),
    /// The number identifies the gate.
    AtGate(usize),
    Resting,
    Ended,
}

/// What real threads do and the checkers do not.
#[derive(Clone, Copy)]
pub enum Noise {
    SpuriousUnpark,
    WeakCasFailure,
    /// A wait spins before it parks.
    Spin,
}

thread_local! {
    static WORLD: RefCell<World> = RefCell::default();
}

fn with<R>(access: impl FnOnce(&mut World) -> R) -> R {
    halt_if_failed();
    WORLD.with_borrow_mut(access)
}

fn with_own<R>(access: impl FnOnce(&mut Thread) -> R) -> R {
    with(|world| access(&mut world.threads[world.current]))
}

/// Runs one execution of a model, and checks that it leaves no thread behind.
pub fn run(noisy: bool, body: impl FnOnce()) {
    with(|world| world.noisy = noisy);
    add_thread();
    body();
    rest();
    assert_eq!(live_threads(), 0, "a thread never ended");
    with(mem::take);
}

/// Calls the checker, which may run other threads before it returns.
#[track_caller]
pub fn step<R>(what: &'static str, call: impl FnOnce() -> R) -> R {
    let result = switching(call);
    record(what, Location::caller());
    result
}

#[inline(never)]
fn record(what: &'static str, location: &'static Location<'static>) {
    let steps = with(|world| {
        world.steps.push((world.current, what, location));
        world.steps.len()
    });
    if steps > MAX_STEPS {
        fail("livelock: the execution does not end");
    }
}

/// As [`step`], but left out of the trace.
pub fn switching<R>(call: impl FnOnce() -> R) -> R {
    let me = this_thread();
    let result = call();
    switched_to(me);
    result
}

#[inline(never)]
fn switched_to(id: usize) {
    with(|world| world.current = id);
}

pub fn this_thread() -> usize {
    with(|world| world.current)
}

/// Orders events within the execution.
pub fn steps_taken() -> usize {
    with(|world| world.steps.len())
}

/// The last steps of the execution, and where its threads are.
pub fn trace() -> String {
    const SHOWN: usize = 200;
    WORLD.with_borrow(|world| {
        let mut text = String::new();
        let skipped = world.steps.len().saturating_sub(SHOWN);
        for (index, (thread, what, at)) in world.steps.iter().enumerate().skip(skipped) {
            let (file, line) = (at.file(), at.line());
            writeln!(text, "{index:5}  thread {thread}  {what:7} {file}:{line}").unwrap();
        }
        for (id, thread) in world.threads.iter().enumerate() {
            writeln!(text, "thread {id}: {:?}", thread.status).unwrap();
        }
        text
    })
}

pub fn strikes(noise: Noise) -> bool {
    with(|world| world.noisy)
        && checker::takes_chance(with_own(|thread| {
            thread.chances[noise as usize] += 1;
            thread.chances[noise as usize] - 1
        }))
}

/// This thread's value of one of the pool's thread-locals.
pub fn local(key: usize, init: fn() -> Rc<dyn Any>) -> Rc<dyn Any> {
    with_own(|thread| {
        let known = thread.locals.iter().position(|(own, _)| *own == key);
        let index = known.unwrap_or_else(|| {
            thread.locals.push((key, init()));
            thread.locals.len() - 1
        });
        Rc::clone(&thread.locals[index].1)
    })
}

/// Tells the pool that this thread unwinds during `body`. A real unwinding would not do, since all
/// threads share std's flag.
pub fn as_if_panicking(body: impl FnOnce()) {
    with_own(|thread| thread.is_panicking = true);
    body();
    with_own(|thread| thread.is_panicking = false);
}

pub fn is_panicking() -> bool {
    with_own(|thread| thread.is_panicking)
}

pub fn count_locks(change: isize) {
    with_own(|thread| thread.locks_held = thread.locks_held.wrapping_add_signed(change));
}

#[track_caller]
pub fn assert_unlocked(what: &str) {
    let held = with_own(|thread| thread.locks_held);
    assert!(held == 0, "{what} under a lock");
}

/// Makes the OS refuse the next `count` threads that a pool asks for.
pub fn refuse_spawns(count: usize) {
    with(|world| world.spawns_to_refuse = count);
}

pub fn refuses_spawn() -> bool {
    with(|world| {
        let left = world.spawns_to_refuse;
        world.spawns_to_refuse = left.saturating_sub(1);
        left > 0
    })
}

/// Lets a pool start the threads that join its retiring ones. Otherwise the OS refuses those, which leaves
/// the joins to the pool's owner: loom allows only five threads, and models tell workers by their numbers.
pub fn allow_joiners() {
    with(|world| world.allows_joiners = true);
}

pub fn allows_joiners() -> bool {
    with(|world| world.allows_joiners)
}

fn add_thread() -> usize {
    let link = Rc::new(Link {
        bell: Bell::default(),
        order: Word::new(0),
    });
    with(|world| {
        world.threads.push(Thread {
            status: Status::Running,
            unparked: false,
            is_panicking: false,
            locals: Vec::new(),
            locks_held: 0,
            sleeps: 0,
            chances: [0; 3],
            link,
        });
        world.threads.len() - 1
    })
}

#[track_caller]
pub fn spawn(body: Box<dyn FnOnce() + Send>) -> usize {
    let id = add_thread();
    let thread = move || {
        switched_to(id);
        body();
        release();
        with_own(|thread| thread.status = Status::Ended);
        wake(&|status| status == Status::Joining(id));
        end_rest_if_due();
    };
    step("spawn", || checker::spawn(thread));
    id
}

#[track_caller]
pub fn join(id: usize) {
    release();
    if !has_ended(id) {
        with_own(|thread| thread.sleeps += 1);
        block(Status::Joining(id));
    }
    step("join", || synchronise(id, Acquire));
}

pub fn has_ended(id: usize) -> bool {
    with(|world| world.threads[id].status == Status::Ended)
}

/// Threads that have not ended, the model's own aside.
pub fn live_threads() -> usize {
    let is_live = |thread: &&Thread| thread.status != Status::Ended;
    with(|world| world.threads[1..].iter().filter(is_live).count())
}

/// How often this thread has blocked in [`park`] or [`join`].
pub fn sleeps() -> usize {
    with_own(|thread| thread.sleeps)
}

#[track_caller]
pub fn park(until: Option<Duration>, reason: Option<WaitsFor>) {
    let me = this_thread();
    step("park", || synchronise(me, AcqRel));
    let is_due = until.is_some_and(|until| until <= now());
    if !(with_own(|thread| thread.unparked) || is_due || strikes(Noise::SpuriousUnpark)) {
        with_own(|thread| thread.sleeps += 1);
        block(Status::Parked { until, reason });
        step("wake", || synchronise(me, Acquire));
    }
    with_own(|thread| thread.unparked = false);
}

#[track_caller]
pub fn unpark(id: usize) {
    step("unpark", || synchronise(id, Release));
    let is_parked = with(|world| {
        world.threads[id].unparked = true;
        matches!(world.threads[id].status, Status::Parked { .. })
    });
    if is_parked {
        resume(&[id]);
    }
}

pub fn now() -> Duration {
    with(|world| world.now)
}

/// As [`now`], but the checker tries it both before and after an [`advance`].
pub fn read_clock() -> Duration {
    let (clock, me) = with(|world| (Rc::clone(&world.clock), world.current));
    switching(|| clock.touch(me));
    now()
}

/// Moves the clock, which fires the timeouts that are due.
#[track_caller]
pub fn advance(time: Duration) {
    read_clock();
    let (clock, threads) = with(|world| (Rc::clone(&world.clock), world.threads.len()));
    clock.attach(0..threads);
    step("advance", || with(|world| world.now += time));
    let now = now();
    wake(&|status| matches!(status, Status::Parked { until: Some(until), .. } if until <= now));
}

/// Waits until every other thread is blocked or has ended, and sees all that they did.
#[track_caller]
pub fn rest() {
    block(Status::Resting);
    step("rest", || ());
    for id in 0..with(|world| world.threads.len()) {
        synchronise(id, Acquire);
    }
}

/// Shows this thread's writes to [`join`] and [`rest`]. It precedes the decision to [`block`].
pub fn release() {
    synchronise(this_thread(), Release);
}

/// Blocks until [`wake`]. The caller has decided to, and taken no step since.
#[track_caller]
pub fn block(status: Status) {
    assert_unlocked("a thread blocks");
    let me = this_thread();
    with_own(|thread| thread.status = status);
    if status == Status::Resting && all_are_blocked() {
        return with_own(|thread| thread.status = Status::Running);
    }
    end_rest_if_due();
    switching(|| link(me).bell.wait());
}

pub fn wake(is_due: &dyn Fn(Status) -> bool) -> bool {
    let due: Vec<usize> = with(|world| {
        let ids = 0..world.threads.len();
        ids.filter(|&id| is_due(world.threads[id].status)).collect()
    });
    resume(&due);
    !due.is_empty()
}

fn resume(ids: &[usize]) {
    // All change status before the first ring, which may switch threads.
    for &id in ids {
        with(|world| world.threads[id].status = Status::Running);
    }
    for &id in ids {
        switching(|| link(id).bell.ring());
    }
}

fn all_are_blocked() -> bool {
    with(|world| (world.threads.iter()).all(|thread| thread.status != Status::Running))
}

fn end_rest_if_due() {
    if all_are_blocked() && !wake(&|status| status == Status::Resting) {
        fail("deadlock: every thread is blocked");
    }
}

fn synchronise(id: usize, order: Ordering) {
    switching(|| link(id).order.update(order, &|same| same));
}

fn link(id: usize) -> Rc<Link> {
    with(|world| Rc::clone(&world.threads[id].link))
}

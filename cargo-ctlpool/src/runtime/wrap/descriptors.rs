//! Schedules waits for pipes, sockets and the like.
//!
//! The kernel does the work, but never blocks. A call that would waits here instead, until another
//! thread's call has made its descriptor ready.

use std::time::Duration;
use std::{mem, ptr};

use ctlpool_engine::{Kind, Object, Step, Until};
use libc::pollfd;
use rustc_hash::FxHashSet;

use super::{errno, fail, set_errno};
use crate::runtime::memory::clock::Clock;
use crate::runtime::progress::SYSTEM_CALL;
use crate::runtime::run::{Run, with};
use crate::runtime::threads::{block, step};
use crate::runtime::{caller, child};

/// All descriptors count as one object, since either end of a pipe changes the other.
const KERNEL: Object = Object::at(2);
/// How long a deadlock waits for the kernel's own timers, or for another process.
const GRACE_MS: i32 = 50;

#[derive(Debug, Default)]
pub struct Descriptors {
    /// Each blocked thread, and what it waits for.
    waiters: Vec<(usize, Vec<pollfd>)>,
    /// Covers what came before each call so far. A later call may have seen its effect.
    clock: Clock,
    /// The open TCP connections.
    pub connections: FxHashSet<i32>,
    /// The own and the peer's port of each connection that has been closed.
    pub closed: FxHashSet<(u16, u16)>,
    /// The ports that the test has bound.
    pub ports: FxHashSet<u16>,
    pub is_exclusive: bool,
}

/// What a thread that waits for descriptors is woken through. No memory has such an address.
fn signal(thread: usize) -> Object {
    Object::at(1 << 60 | thread as u64)
}

pub fn poll(descriptors: &mut [pollfd], milliseconds: i32) -> i32 {
    // SAFETY: the pointer and the length are a slice's.
    unsafe {
        libc::poll(
            descriptors.as_mut_ptr(),
            descriptors.len() as u64,
            milliseconds,
        )
    }
}

impl Descriptors {
    pub fn is_awaited(&self, object: Object) -> bool {
        self.waiters.iter().any(|waiter| signal(waiter.0) == object)
    }

    pub fn reset_connections(&self) {
        self.connections
            .iter()
            .for_each(|&socket| super::sockets::reset_on_close(socket));
    }
}

impl Run {
    /// Whether a blocked thread's descriptor becomes ready while no thread runs.
    pub fn hears_from_outside(&self) -> bool {
        let mut all: Vec<pollfd> = self
            .descriptors
            .waiters
            .iter()
            .flat_map(|waiter| waiter.1.clone())
            .collect();
        !all.is_empty() && poll(&mut all, GRACE_MS) > 0
    }

    /// Orders a call that had an effect after the earlier ones, and wakes those that it has made ready.
    fn finish_call(&mut self, orders: bool) {
        if orders {
            let view = &mut self.threads[self.me].view;
            view.clock.join(&self.descriptors.clock);
            view.release(&mut self.descriptors.clock);
        }
        self.engine.progress();
        self.descriptors
            .waiters
            .retain_mut(|(thread, descriptors)| {
                self.progress.work += SYSTEM_CALL / 4;
                let is_ready = poll(descriptors, 0) > 0;
                if is_ready {
                    self.engine.wake(signal(*thread), 1);
                }
                !is_ready
            });
    }
}

fn begin_call(verb: &'static str, from: usize) {
    step(Step::new(verb, Kind::Write).on(KERNEL), from);
    child::beat();
    with(|run| {
        run.progress.work += SYSTEM_CALL;
        run.barrier();
    });
}

fn end_call(has_effect: bool, orders: bool) {
    let error = errno();
    with(|run| {
        if has_effect {
            run.finish_call(orders)
        } else {
            run.engine.saw(0)
        }
    });
    set_errno(error);
}

/// Makes a call that does not block.
pub fn call<T>(verb: &'static str, call: impl FnOnce() -> T) -> T {
    begin_call(verb, caller());
    let result = call();
    end_call(true, true);
    result
}

/// Returns false if the deadline comes first.
fn wait_for(descriptors: &[pollfd], deadline: Option<Duration>, from: usize) -> bool {
    let me = with(|run| {
        run.descriptors.waiters.push((run.me, descriptors.to_vec()));
        run.me
    });
    let is_ready = block(Until::Signal(signal(me)), deadline, from);
    with(|run| run.descriptors.waiters.retain(|waiter| waiter.0 != me));
    is_ready
}

/// Repeats `look`, which returns how many of `descriptors` are ready, until some are or time is up.
pub fn until_ready(
    verb: &'static str,
    descriptors: &[pollfd],
    timeout: Option<Duration>,
    mut look: impl FnMut() -> i32,
) -> i32 {
    let from = caller();
    let deadline = timeout.map(|timeout| with(|run| run.engine.now().saturating_add(timeout)));
    loop {
        begin_call(verb, from);
        let ready = look();
        end_call(ready > 0, true);
        if ready != 0 || timeout == Some(Duration::ZERO) || !wait_for(descriptors, deadline, from) {
            return ready;
        }
    }
}

/// Reads, writes or accepts. `events` says which, and `flags` are those of `send` and `recv`.
pub fn transfer(
    verb: &'static str,
    descriptor: i32,
    events: i16,
    flags: i32,
    mut transfer: impl FnMut() -> isize,
) -> isize {
    let from = caller();
    // SAFETY: all zeroes is a valid `stat`, and the other calls take no pointer.
    let (kind, mode) = unsafe {
        let mut status: libc::stat = mem::zeroed();
        libc::fstat(descriptor, &mut status);
        (
            status.st_mode & libc::S_IFMT,
            libc::fcntl(descriptor, libc::F_GETFL),
        )
    };
    let blocks = mode & libc::O_NONBLOCK == 0
        && flags & libc::MSG_DONTWAIT == 0
        && !matches!(kind, libc::S_IFREG | libc::S_IFDIR);
    // SAFETY: it takes no pointer.
    let set_mode =
        |mode: i32| blocks.then(|| unsafe { libc::fcntl(descriptor, libc::F_SETFL, mode) });
    let mut deadline = None;
    loop {
        begin_call(verb, from);
        set_mode(mode | libc::O_NONBLOCK);
        let (result, error) = (transfer(), errno());
        set_mode(mode);
        if result > 0
            && events == libc::POLLOUT
            && with(|run| run.descriptors.connections.contains(&descriptor))
        {
            super::sockets::flush(descriptor);
        }
        let is_refused = result < 0 && error == libc::EAGAIN;
        end_call(!is_refused, kind != libc::S_IFCHR);
        if !is_refused || !blocks {
            set_errno(error);
            return result;
        }
        let deadline = *deadline.get_or_insert_with(|| {
            timeout(descriptor, events)
                .map(|timeout| with(|run| run.engine.now().saturating_add(timeout)))
        });
        if !wait_for(
            &[pollfd {
                fd: descriptor,
                events,
                revents: 0,
            }],
            deadline,
            from,
        ) {
            return fail(libc::EAGAIN);
        }
    }
}

fn timeout(socket: i32, events: i16) -> Option<Duration> {
    let option = if events == libc::POLLIN {
        libc::SO_RCVTIMEO
    } else {
        libc::SO_SNDTIMEO
    };
    let mut time = libc::timeval {
        tv_sec: 0,
        tv_usec: 0,
    };
    let mut size = size_of_val(&time) as u32;
    // SAFETY: `time` has that size.
    unsafe {
        libc::getsockopt(
            socket,
            libc::SOL_SOCKET,
            option,
            ptr::from_mut(&mut time).cast(),
            &mut size,
        )
    };
    Some(Duration::new(
        time.tv_sec as u64,
        time.tv_usec as u32 * 1_000,
    ))
    .filter(|time| !time.is_zero())
}

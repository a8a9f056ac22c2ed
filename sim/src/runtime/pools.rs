//! Gives the real pool simulated threads and time, through its one seam.
//!
//! The pool keeps its own locks and atomics, and never parks or runs the program's code under a
//! lock. Threads switch only where it meets the program or parks, so its inner steps do not multiply
//! the schedules.

use std::any::Any;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use ctlpool::checker::{Checker, Note, PoolId, Probe, WaitsFor};
use ctlpool_core::{Census, Sizes};

use super::locals::{self, Slot};
use super::{End, Fault, Kind, Step, Thread, Wait, block, injects, panics, spawn, step, with};

#[derive(Clone)]
pub(crate) struct Pool {
    pub id: PoolId,
    pub name: String,
    probe: Probe,
    /// Its state when the execution failed, if it still existed.
    pub state: Option<(Census, Sizes)>,
}

/// Reads each pool's state for the report, if the execution has failed.
pub(super) fn take_census() {
    let mut pools = with(|execution| match execution.has_failed() {
        true => std::mem::take(&mut execution.pools),
        false => Vec::new(),
    });
    for pool in &mut pools {
        pool.state = (pool.probe)();
    }
    with(|execution| execution.pools.append(&mut pools));
}

/// Whether a call only looks, so that a thread which repeats it is spinning.
fn only_looks(call: &str) -> bool {
    call.starts_with("is_") || matches!(call, "stats" | "interrupted")
}

pub(super) struct Simulator;

impl Checker for Simulator {
    fn spawn(&self, name: String, body: Box<dyn FnOnce() + Send>) -> io::Result<usize> {
        if injects(Fault::SpawnFailure) {
            let why = "the simulator refused the thread";
            return Err(io::Error::new(io::ErrorKind::WouldBlock, why));
        }
        Ok(spawn(Thread::new(Some(name.into()), None), 0, body))
    }

    fn join(&self, thread: usize, pool: PoolId) {
        block(
            Step::unseen("join", Kind::PoolPark),
            Wait::PoolThread(pool, thread),
            None,
        );
    }

    fn current(&self) -> usize {
        super::coroutines::running()
    }

    fn park(&self, until: Option<Duration>, reason: WaitsFor) {
        block(
            Step::unseen("park", Kind::PoolPark),
            Wait::Pool(reason),
            until,
        );
        with(|execution| {
            let me = execution.me();
            (me.unparked_by_pool, me.wait) = (false, Wait::Nothing);
        });
    }

    fn unpark(&self, thread: usize) {
        with(|execution| {
            if let Some(thread) = execution.threads.get_mut(thread) {
                thread.unparked_by_pool = true;
            }
        });
    }

    fn now(&self) -> Duration {
        with(|execution| execution.clock.now())
    }

    fn panicking(&self) -> bool {
        panics::panicking()
    }

    fn local(&self, key: usize, init: fn() -> Rc<dyn Any>) -> Rc<dyn Any> {
        locals::get(Slot::Pool(key), init).expect("a pool's thread-local is made again")
    }

    fn note(&self, note: Note<'_>) {
        match note {
            Note::Built { pool, name, probe } => with(|execution| {
                execution.pools.push(Pool {
                    id: pool,
                    name: name.to_owned(),
                    probe: probe.clone(),
                    state: None,
                });
            }),
            Note::Call { name, at } => {
                let call = Step {
                    verb: name,
                    kind: if only_looks(name) {
                        Kind::Read
                    } else {
                        Kind::Sync
                    },
                    at: Some(at),
                };
                step(call);
                with(|execution| execution.me().calls.push(call));
            }
            Note::Return => {
                with(|execution| execution.me().calls.pop());
                step(Step::unseen("return", Kind::Return));
            }
            Note::Stops => step(Step::unseen("stop", Kind::Write)),
            Note::Works(pool) => with(|execution| execution.me().pool = Some(pool)),
            Note::TaskStarts(task) => {
                with(|execution| execution.me().tasks.push(task));
                step(Step::unseen("task", Kind::Write));
            }
            Note::TaskEnds => {
                step(Step::unseen("done", Kind::Write));
                with(|execution| execution.me().tasks.pop());
            }
            Note::Caught(payload) => {
                with(|execution| execution.catch(payload));
            }
            Note::PanicLost(payload) => {
                with(|execution| {
                    let panic = execution.identify(payload);
                    execution.finish(End::Panic(panic));
                });
                super::abandon();
            }
            _ => {}
        }
    }
}

//! Gives the real pool simulated threads and time, through its one seam.
//!
//! The pool keeps its own locks and atomics, and never parks or runs the program's code under a
//! lock. Threads switch only where it meets the program or parks, so its inner steps do not multiply
//! the schedules. Its code always calls the seam before it runs the program's or lets a thread
//! switch, so each call here counts as a write to [`POOLS`].

use std::any::Any;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use ctlpool::checker::{Checker, Note, PoolId, Probe, WaitsFor};
use ctlpool_core::{Census, Sizes};

use super::locals::{self, Slot};
use super::names::{self, POOLS};
use super::{Awaited, Birth, End, Fault, Kind, Run, Step, Touch, Until, Wait};
use super::{block, panics, spawn, step, with};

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
    let mut pools = with(|run| match run.end().and_then(End::failure) {
        Some(_) => std::mem::take(&mut run.pools),
        None => Vec::new(),
    });
    for pool in &mut pools {
        pool.state = (pool.probe)();
    }
    with(|run| run.pools.append(&mut pools));
}

/// Whether a call only looks, so that a thread which repeats it is spinning.
fn only_looks(call: &str) -> bool {
    call.starts_with("is_") || matches!(call, "stats" | "interrupted")
}

fn touching<R>(f: impl FnOnce(&mut Run) -> R) -> R {
    with(|run| {
        run.touch(POOLS, Touch::Write);
        f(run)
    })
}

/// Says that the running thread is in a pool's code.
pub(super) fn touch() {
    touching(|_| {});
}

pub(super) struct Simulator;

impl Checker for Simulator {
    fn spawn(&self, name: String, body: Box<dyn FnOnce() + Send>) -> io::Result<usize> {
        if touching(|run| run.injects(Fault::SpawnFailure)) {
            let why = "the simulator refused the thread";
            return Err(io::Error::new(io::ErrorKind::WouldBlock, why));
        }
        let birth = Birth {
            name: Some(name.into()),
            at: None,
            stack_size: 0,
        };
        Ok(spawn(birth, || {
            body();
            touch();
        }))
    }

    fn join(&self, thread: usize, pool: PoolId) {
        touch();
        let awaited = Awaited::Pool(WaitsFor::Termination(pool));
        block(
            Step::new("join", Kind::Park),
            Wait::until(Until::End(thread)),
            awaited,
        );
    }

    fn current(&self) -> usize {
        super::coroutines::running()
    }

    fn park(&self, deadline: Option<Duration>, reason: WaitsFor) {
        let until = touching(|run| match run.me().unparked_by_pool {
            true => Until::Now,
            false => Until::Signal(names::pools_token(run.running())),
        });
        let wait = Wait {
            until,
            deadline,
            idle: matches!(reason, WaitsFor::Work(_) | WaitsFor::Alarm(_)),
            sleeps: matches!(reason, WaitsFor::Time | WaitsFor::Alarm(_)),
        };
        block(
            Step::new("park", Kind::Park).on(POOLS),
            wait,
            Awaited::Pool(reason),
        );
        touching(|run| run.me().unparked_by_pool = false);
    }

    fn unpark(&self, thread: usize) {
        touching(|run| {
            if let Some(extra) = run.extras.get_mut(thread) {
                extra.unparked_by_pool = true;
                run.wake(names::pools_token(thread), 1);
            }
        });
    }

    fn now(&self) -> Duration {
        with(|run| run.now())
    }

    fn panicking(&self) -> bool {
        panics::panicking()
    }

    fn local(&self, key: usize, init: fn() -> Rc<dyn Any>) -> Rc<dyn Any> {
        locals::get(Slot::Pool(key), init).expect("a pool's thread-local is made again")
    }

    fn note(&self, note: Note<'_>) {
        match note {
            Note::Built { pool, name, probe } => touching(|run| {
                run.pools.push(Pool {
                    id: pool,
                    name: name.to_owned(),
                    probe: probe.clone(),
                    state: None,
                });
            }),
            Note::Call { name, at } => {
                let kind = if only_looks(name) {
                    Kind::Read
                } else {
                    Kind::Sync
                };
                let at = names::site(at);
                step(Step {
                    at: Some(at),
                    ..Step::new(name, kind).on(POOLS)
                });
                touching(|run| run.me().calls.push((name, at)));
            }
            Note::Return => {
                touching(|run| run.me().calls.pop());
                step(Step::new("return", Kind::Return));
            }
            Note::Stops => step(Step::new("stop", Kind::Write).on(POOLS)),
            Note::Works(pool) => touching(|run| run.me().pool = Some(pool)),
            Note::TaskStarts(task) => {
                touching(|run| run.me().tasks.push(task));
                step(Step::new("task", Kind::Write));
            }
            Note::TaskEnds => {
                step(Step::new("done", Kind::Write).on(POOLS));
                with(|run| run.me().tasks.pop());
            }
            Note::Caught(payload) => {
                touching(|run| run.catch(payload));
            }
            Note::PanicLost(payload) => {
                with(|run| {
                    let panic = run.identify(payload);
                    run.fail_with(panic);
                });
                super::abandon();
            }
            _ => touch(),
        }
    }
}

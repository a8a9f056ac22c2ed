//! One execution: the engine's state, and what only this front end knows.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use ctlpool::checker::{PoolId, TaskId, WaitsFor};
use ctlpool_engine::{Execution, Plan, Site};

use super::panics::Panic;
use super::{Access, Claim, Object, Pool, Touch, names};

/// The executions, of all searches, whose threads may still run.
static RUNNING: Mutex<Vec<u64>> = Mutex::new(Vec::new());

std::thread_local! {
    /// Whether a thread has planned a nap, so that other executions' steps need not ask.
    static MAY_NAP: Cell<bool> = const { Cell::new(false) };
}

/// What a report says that a thread waits for.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Awaited {
    /// What the engine says.
    #[default]
    Plain,
    Text(&'static str),
    Pool(WaitsFor),
}

pub(crate) struct Run {
    /// Unique in the process and not 0, so that a handle from another execution is recognised.
    pub id: u64,
    execution: Execution,
    pub is_replay: bool,
    /// By thread.
    pub extras: Vec<Extra>,
    pub pools: Vec<Pool>,
    pub panics: Vec<Panic>,
    /// The one of `panics` that has failed the execution.
    pub fatal_panic: Option<usize>,
    /// Whether that panic aborts the process.
    pub aborts: bool,
    /// Which thread has found which `Once` complete.
    pub completions_seen: BTreeSet<(usize, u64)>,
}

/// What this front end knows of a thread.
#[derive(Debug, Default)]
pub(crate) struct Extra {
    pub awaited: Awaited,
    pub scope: Option<Object>,
    /// Whether its closure has returned.
    pub finished: bool,
    /// The tokens of `thread::park` and of the pools' parking.
    pub unparked: bool,
    pub unparked_by_pool: bool,
    pub locks_held: usize,
    /// After how many more steps it sleeps, and for how long.
    nap: Option<(usize, Duration)>,
    /// The panics that it is unwinding from.
    pub unwinding: usize,
    /// A panic that it has caught, and resumes once its scope has ended.
    pub held_panic: Option<usize>,
    /// The panic that ended it, until it is joined.
    pub unjoined_panic: Option<usize>,
    pub detached: bool,
    /// The pool whose worker it is.
    pub pool: Option<PoolId>,
    /// The calls to pools and the tasks that it is inside, innermost last.
    pub calls: Vec<(&'static str, Site)>,
    pub tasks: Vec<Option<TaskId>>,
}

/// Whether threads of that execution may still run.
pub(crate) fn is_running(run: u64) -> bool {
    RUNNING
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .contains(&run)
}

#[inline]
pub(super) fn may_nap() -> bool {
    MAY_NAP.get()
}

impl Run {
    pub fn new(plan: Plan) -> Self {
        static IDS: AtomicU64 = AtomicU64::new(1);
        let id = IDS.fetch_add(1, Ordering::Relaxed);
        RUNNING
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(id);
        MAY_NAP.set(false);
        Self {
            id,
            is_replay: plan.is_replay(),
            execution: Execution::new(plan),
            extras: vec![Extra::default()],
            pools: Vec::new(),
            panics: Vec::new(),
            fatal_panic: None,
            aborts: false,
            completions_seen: BTreeSet::new(),
        }
    }

    /// The running thread.
    pub fn me(&mut self) -> &mut Extra {
        &mut self.extras[self.execution.running()]
    }

    pub fn add_thread(
        &mut self,
        name: Option<Arc<str>>,
        at: Option<Site>,
        scope: Option<Object>,
    ) -> usize {
        let number = self.execution.spawn(name, at);
        self.extras.push(Extra {
            scope,
            ..Extra::default()
        });
        if let Some(object) = scope {
            self.execution.hold_for(
                number,
                Claim {
                    object,
                    access: Access::Read,
                },
            );
        }
        number
    }

    /// Hears that the running thread's closure has returned.
    pub fn finish_body(&mut self) {
        self.me().finished = true;
        let finished = names::finished(self.running());
        self.touch(finished, Touch::Write);
        if let Some(scope) = self.me().scope {
            self.release(scope);
        }
    }

    pub fn plan_nap(&mut self, after_steps: usize, duration: Duration) {
        self.me().nap = Some((after_steps, duration));
        MAY_NAP.set(true);
    }

    /// Counts a step of the running thread, and returns the length of a nap that is due before it.
    pub fn take_due_nap(&mut self) -> Option<Duration> {
        let me = self.me();
        match me.nap.as_mut()? {
            (0, _) => me.nap.take_if(|_| me.locks_held == 0).map(|nap| nap.1),
            (steps, _) => {
                *steps -= 1;
                None
            }
        }
    }

    /// What the search learns from this execution, which has ended.
    pub fn record(&mut self) -> ctlpool_engine::Record {
        self.blame_a_panic();
        self.execution.record(&crate::report::Words(self))
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        RUNNING
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .retain(|&id| id != self.id);
    }
}

impl Deref for Run {
    type Target = Execution;

    fn deref(&self) -> &Execution {
        &self.execution
    }
}

impl DerefMut for Run {
    fn deref_mut(&mut self) -> &mut Execution {
        &mut self.execution
    }
}

//! The user code that a pool calls, besides tasks.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::dump::Dump;
use super::launch::Worker;
use crate::sync::unwind::Sink;
use crate::task::Outcome;

pub(super) type Hook = Option<Arc<dyn Fn() + Send + Sync>>;
type Spawner = dyn Fn(Worker) -> io::Result<()> + Send + Sync;
type OnStall = dyn Fn(&Dump) + Send + Sync;
type Wrapper = dyn Fn(Box<dyn FnOnce() + '_>) + Send + Sync;

#[derive(Clone, Default)]
pub(crate) struct Hooks {
    pub(crate) spawner: Option<Arc<Spawner>>,
    pub(crate) around_worker: Option<Arc<Wrapper>>,
    pub(crate) on_thread_start: Hook,
    pub(crate) on_thread_stop: Hook,
    pub(crate) before_task: Hook,
    pub(crate) after_task: Option<Arc<dyn Fn(Outcome) + Send + Sync>>,
    pub(crate) on_panic: Option<Sink>,
    pub(crate) on_stall: Option<(Duration, Arc<OnStall>)>,
    pub(crate) on_shutdown: Hook,
    pub(crate) on_terminated: Hook,
}

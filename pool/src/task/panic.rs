//! A task's panic, on its way to whoever receives it.

use std::sync::Arc;

use super::frames::{Frame, within};
use crate::sync::PoolId;
use crate::sync::unwind::{self, Payload};

/// Where a panic goes that no handle receives.
pub(crate) trait PanicSink: Send + Sync {
    fn receive(&self, payload: Payload);

    /// The same sink, for a panic that waits in a cell.
    fn keep(&self) -> Box<dyn PanicSink>;
}

type Hook = Arc<dyn Fn(Payload) + Send + Sync>;

/// A pool's `on_panic`, or nowhere.
#[derive(Clone, Default)]
pub(crate) struct PanicHook(pub(crate) Option<(PoolId, Hook)>);

impl PanicSink for PanicHook {
    #[cold]
    fn receive(&self, payload: Payload) {
        match &self.0 {
            Some((pool, hook)) => {
                _ = within(Frame::Hook(*pool), || unwind::contain(|| hook(payload)))
            }
            None => unwind::lose(payload),
        }
    }

    fn keep(&self) -> Box<dyn PanicSink> {
        Box::new(self.clone())
    }
}

/// Dropping it gives the payload to its sink, so that no panic is overlooked, whichever of the task,
/// its handle and its pool ends last.
pub(crate) struct Panic {
    payload: Option<Payload>,
    sink: Box<dyn PanicSink>,
}

impl Panic {
    #[cold]
    pub(super) fn new(payload: Payload, sink: &dyn PanicSink) -> Box<Self> {
        Box::new(Self {
            payload: Some(payload),
            sink: sink.keep(),
        })
    }

    pub(super) fn into_payload(mut self) -> Payload {
        self.payload.take().expect("only this and drop take it")
    }
}

impl Drop for Panic {
    fn drop(&mut self) {
        if let Some(payload) = self.payload.take() {
            self.sink.receive(payload);
        }
    }
}

//! A task's panic, on its way to whoever receives it.

use std::sync::Arc;

use super::context::{self, Frame};
use crate::sync::PoolId;
use crate::sync::unwind::{self, Payload};

type Hook = Arc<dyn Fn(Payload) + Send + Sync>;

/// Where a panic goes that no handle or scope receives: a pool's `on_panic`, or nowhere.
#[derive(Clone, Default)]
pub(crate) struct PanicHook(pub(crate) Option<(PoolId, Hook)>);

impl PanicHook {
    #[cold]
    pub(super) fn catch(&self, payload: Payload) -> Box<Panic> {
        Box::new(Panic {
            payload: Some(payload),
            hook: self.clone(),
        })
    }

    #[cold]
    pub(crate) fn receive(&self, payload: Payload) {
        match &self.0 {
            Some((pool, hook)) => {
                context::within(Frame::Hook(*pool), || unwind::contain(|| hook(payload)));
            }
            None => unwind::lose(payload),
        }
    }
}

/// Dropping it gives the payload to the hook, so that no panic is overlooked, whichever of the task,
/// its handle and its pool ends last.
pub(crate) struct Panic {
    payload: Option<Payload>,
    hook: PanicHook,
}

impl Panic {
    pub(crate) fn into_payload(mut self) -> Payload {
        self.payload.take().expect("only this and drop take it")
    }
}

impl Drop for Panic {
    fn drop(&mut self) {
        if let Some(payload) = self.payload.take() {
            self.hook.receive(payload);
        }
    }
}

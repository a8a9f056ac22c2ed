//! A task's panic, on its way to whoever receives it.

use crate::sync::unwind::{Payload, Sink};

/// Gives the sink. It is called only after a panic, so that no other task pays for the clone.
pub(crate) type OnPanic<'a> = &'a dyn Fn() -> Sink;

/// Dropping it gives the payload to its sink, so that no panic is overlooked, whichever of the task,
/// its handle and its pool ends last.
pub(super) struct Panic(Option<Payload>, Sink);

impl Panic {
    #[cold]
    pub(super) fn new(payload: Payload, on_panic: OnPanic<'_>) -> Box<Self> {
        Box::new(Self(Some(payload), on_panic()))
    }

    pub(super) fn into_payload(mut self) -> Payload {
        self.0.take().expect("only this and drop take it")
    }
}

impl Drop for Panic {
    fn drop(&mut self) {
        self.0.take().map(&*self.1);
    }
}

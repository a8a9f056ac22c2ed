//! Keeps the panics of user code out of the pool. std's panic hook has reported them already.

use std::any::Any;
use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use super::{Mutex, tell};

/// What a panic carries.
pub(crate) type Payload = Box<dyn Any + Send>;

/// Where a panic goes that no handle receives.
pub(crate) type Sink = Arc<dyn Fn(Payload) + Send + Sync>;

/// Calls its closure when it is dropped, also during a panic.
pub(crate) struct OnDrop<F: FnMut()>(pub(crate) F);

impl<F: FnMut()> Drop for OnDrop<F> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0();
    }
}

#[inline(always)]
pub(crate) fn catch<T>(user_code: impl FnOnce() -> T) -> Result<T, Payload> {
    tell!(note(Note::CallsOut));
    let result = panic::catch_unwind(AssertUnwindSafe(user_code));
    result.inspect_err(|_payload| tell!(note(Note::Caught(&**_payload))))
}

/// Runs `user_code`, and returns `None` if it panicked.
#[inline(always)]
pub(crate) fn contain<T>(user_code: impl FnOnce() -> T) -> Option<T> {
    catch(user_code).map_err(lose).ok()
}

/// Drops a value whose destructor may panic.
pub(crate) fn discard<T>(value: T) {
    contain(|| drop(value));
}

/// Stores a panic in `first`, or gives it to the `later` sink if one is there already.
#[cold]
pub(crate) fn keep_first(
    first: &Mutex<Option<Payload>>,
    payload: Payload,
    later: impl Fn() -> Sink,
) {
    let mut first = first.lock();
    if first.is_none() {
        return *first = Some(payload);
    }
    drop(first);
    later()(payload);
}

/// Ends a panic that nobody will receive.
#[cold]
pub(crate) fn lose(payload: Payload) {
    tell!(note(Note::PanicLost(&*payload)));
    #[cfg(feature = "checker")]
    if let Some(bystander) = super::checker::BYSTANDER.get() {
        (bystander.panic_lost)(&*payload);
    }
    // A payload's destructor may panic too, and so on for ever. The third is leaked.
    if let Err(payload) = catch(|| drop(payload))
        && let Err(payload) = catch(|| drop(payload))
    {
        mem::forget(payload);
    }
}

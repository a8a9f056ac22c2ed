//! As `system.rs`, for systems that have no signals, cancellation or `fork`.

pub(crate) fn forks() -> u32 {
    0
}

pub(crate) fn prepare() {}

pub(crate) fn without_cancellation<R>(body: impl FnOnce() -> R) -> R {
    body()
}

pub(crate) fn without_signals<R>(spawn: impl FnOnce() -> R) -> R {
    spawn()
}

//! Stands for an RTOS. Each call may do anything, for all that the optimiser knows.

use core::{cell::UnsafeCell, hint::black_box, time::Duration};

pub type TaskId = usize;

/// A value that is used with interrupts off.
pub struct Critical<T>(UnsafeCell<T>);

// SAFETY: on one core with interrupts off, only one thread reaches the value.
unsafe impl<T: Send> Sync for Critical<T> {}

impl<T> Critical<T> {
    pub fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    pub fn with<R>(&self, body: impl FnOnce(&mut T) -> R) -> R {
        black_box("interrupts off");
        // SAFETY: interrupts are off, and the pool never takes its lock twice.
        let result = body(unsafe { &mut *black_box(self.0.get()) });
        black_box("interrupts on");
        result
    }
}

pub fn current_task() -> TaskId {
    black_box(0)
}

pub fn wait_for_notification(timeout: Option<Duration>) {
    black_box(timeout);
}

pub fn notify(task: TaskId) {
    black_box(task);
}

pub fn uptime() -> Duration {
    black_box(Duration::ZERO)
}

pub fn start_task<T>(entry: fn(T), argument: T) -> bool {
    black_box((entry, argument));
    black_box(true)
}

pub fn swap_task_local<T>(value: T) -> T {
    black_box(value)
}

pub fn sample(channel: u8) {
    // An overflow inside a task, to show that the check sees all the way through the pool.
    #[cfg(feature = "planted-panic")]
    black_box(channel + 1);
    black_box(channel);
}

pub fn flush() {
    black_box(());
}

//! The pool's platform, on the few FreeRTOS calls in `rtos.c`.

use core::{cell::UnsafeCell, ffi::c_void, time::Duration};

use ctlpool_embed::{Local, Platform, Worker};

unsafe extern "C" {
    safe fn rtos_mask_interrupts() -> u32;
    fn rtos_restore_interrupts(mask: u32);
    safe fn rtos_current_task() -> TaskId;
    safe fn rtos_wait_for_notification(milliseconds: u32);
    safe fn rtos_notify(task: TaskId);
    safe fn rtos_uptime_ms() -> u64;
    safe fn rtos_swap_task_local(value: Local) -> Local;
    fn rtos_send_worker(worker: *mut c_void);
}

/// A `TaskHandle_t`. This program deletes no task, so it stays valid.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct TaskId(*mut c_void);

// SAFETY: any task may notify any other.
unsafe impl Send for TaskId {}

/// A value that is used with interrupts masked.
pub struct Critical<T>(UnsafeCell<T>);

// SAFETY: on one core with interrupts masked, only one thread reaches the value.
unsafe impl<T: Send> Sync for Critical<T> {}

pub struct FreeRtos;

impl Platform for FreeRtos {
    type Mutex<T: Send> = Critical<T>;
    type Thread = TaskId;

    fn mutex<T: Send>(&self, value: T) -> Critical<T> {
        Critical(UnsafeCell::new(value))
    }

    fn lock<T: Send, R>(&self, mutex: &Critical<T>, body: impl FnOnce(&mut T) -> R) -> R {
        let mask = rtos_mask_interrupts();
        // SAFETY: interrupts are masked, and the pool never takes its lock twice.
        let result = body(unsafe { &mut *mutex.0.get() });
        // SAFETY: the value is no longer borrowed.
        unsafe { rtos_restore_interrupts(mask) };
        result
    }

    fn current(&self) -> TaskId {
        rtos_current_task()
    }

    fn park(&self, timeout: Option<Duration>) {
        let milliseconds = timeout.and_then(|it| it.as_nanos().div_ceil(1_000_000).try_into().ok());
        rtos_wait_for_notification(milliseconds.unwrap_or(u32::MAX));
    }

    fn unpark(&self, thread: TaskId) {
        rtos_notify(thread);
    }

    fn now(&self) -> Duration {
        Duration::from_millis(rtos_uptime_ms())
    }

    fn spawn(&self, worker: Worker) -> bool {
        // SAFETY: one of the static tasks receives the pointer, and passes it to `run_worker`.
        unsafe { rtos_send_worker(worker.into_raw()) };
        true
    }

    fn swap_local(&self, value: Local) -> Local {
        rtos_swap_task_local(value)
    }
}

/// # Safety
///
/// `worker` comes from `rtos_send_worker`, and is passed here once.
#[unsafe(no_mangle)]
unsafe extern "C" fn run_worker(worker: *mut c_void) {
    // SAFETY: the caller promises it.
    unsafe { Worker::from_raw(worker) }.run();
}

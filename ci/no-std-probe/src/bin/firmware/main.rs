//! A program for an RTOS with static memory: a pool with no std and no allocator. It is linked and
//! inspected, never run. `docs/embedding.md` shows parts of it.

#![no_std]
#![no_main]

mod rtos;

use core::{hint::black_box, time::Duration};

use ctlpool_embed::{Config, Fixed, Local, Platform, Pool, Sizes, Storage, Task, Worker};

struct Rtos;

impl Platform for Rtos {
    type Mutex<T: Send> = rtos::Critical<T>;
    type Thread = rtos::TaskId;

    fn mutex<T: Send>(&self, value: T) -> rtos::Critical<T> {
        rtos::Critical::new(value)
    }

    fn lock<T: Send, R>(&self, mutex: &rtos::Critical<T>, body: impl FnOnce(&mut T) -> R) -> R {
        mutex.with(body)
    }

    fn current(&self) -> rtos::TaskId {
        rtos::current_task()
    }

    fn park(&self, timeout: Option<Duration>) {
        rtos::wait_for_notification(timeout);
    }

    fn unpark(&self, thread: rtos::TaskId) {
        rtos::notify(thread);
    }

    fn now(&self) -> Duration {
        rtos::uptime()
    }

    fn spawn(&self, worker: Worker) -> bool {
        rtos::start_task(Worker::run, worker)
    }

    fn swap_local(&self, value: Local) -> Local {
        rtos::swap_task_local(value)
    }
}

enum Job {
    Sample { channel: u8 },
    Flush,
}

impl Task for Job {
    fn run(self) {
        match self {
            Self::Sample { channel } => rtos::sample(channel),
            Self::Flush => rtos::flush(),
        }
    }
}

/// Slots for 8 waiting tasks and one for each of 4 workers, and slots for 4 threads.
type Memory = Fixed<12, 4>;

fn start(storage: &'static mut Storage<Job, Rtos, Memory>) -> Option<Pool<Job, Rtos, Memory>> {
    let config = Config::new(Sizes::new(1, 4).ok()?, 8);
    Pool::new_in(storage, Rtos, config).ok()
}

/// Makes every call, with arguments that the optimiser cannot know.
fn exercise(pool: &Pool<Job, Rtos, Memory>) {
    let pool = black_box(pool);
    for job in [Job::Sample { channel: 0 }, Job::Flush] {
        black_box(pool.execute(black_box(job)).is_ok());
    }
    black_box(pool.prestart());
    black_box(pool.resize(black_box(pool.sizes())).is_ok());
    black_box(pool.stats());
    pool.shutdown();
    pool.shutdown_now().for_each(Task::run);
    black_box(pool.await_termination(black_box(None)));
}

#[unsafe(no_mangle)]
extern "C" fn _start() {
    static mut STORAGE: Storage<Job, Rtos, Memory> = Storage::new();
    let storage = &raw mut STORAGE;
    // SAFETY: the entry point runs once, so this is the only reference.
    if let Some(pool) = start(unsafe { &mut *storage }) {
        exercise(&pool);
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    unsafe extern "C" {
        safe fn a_panic_is_reachable() -> !;
    }
    a_panic_is_reachable()
}

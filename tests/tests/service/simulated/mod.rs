//! The real pool on simulated threads. Time moves only when all of them wait, so a test can ask for
//! the exact instant of each start.

mod cancelling;
mod delayed;
mod dumps;
mod forks;
mod interrupts;
mod last_resort;
mod map;
mod periodic;
mod priority;
mod settings;
mod task_set;

mod prelude {
    pub use std::pin::pin;
    pub use std::task::{Context, Poll, Waker};
    pub use std::time::Duration;

    pub use ctlpool::*;
    pub use ctlpool_sim::control::{choose, settle};
    pub use ctlpool_sim::time::Instant;
    pub use ctlpool_sim::{Sim, block_on, thread};
    pub use ctlpool_tests::{Counter, Log, OnDrop, every_policy, explode, sized};

    pub const FOREVER: Duration = Duration::MAX;

    /// Enough schedules to meet each `choose` many times, and few enough for every change.
    pub fn search() -> Sim {
        Sim::new().executions(200).stalls(Duration::ZERO)
    }

    #[track_caller]
    pub fn check(program: impl Fn() + Send + Sync + 'static) {
        search().check(program);
    }

    pub fn secs(count: u64) -> Duration {
        Duration::from_secs(count)
    }

    /// Sleeps, unless the task is interrupted. Says whether it slept in full.
    pub fn nap(seconds: u64) -> bool {
        sleep(secs(seconds)).is_ok()
    }

    /// Reads the seconds since it was made, and fails between two.
    pub fn clock() -> impl Fn() -> u64 + Copy + Send + Sync {
        let start = Instant::now();
        move || {
            let elapsed = start.elapsed();
            assert_eq!(elapsed.subsec_nanos(), 0, "the time is {elapsed:?}");
            elapsed.as_secs()
        }
    }

    /// One of the values. The search tries them all.
    pub fn any<T, const N: usize>(values: [T; N]) -> T {
        values.into_iter().nth(choose(N)).unwrap()
    }

    /// A pool of one worker, with this queue and policy.
    pub fn one_worker(queue: Queue, policy: Saturation) -> ThreadPool {
        let builder = sized(1, 1).queue(queue).on_saturation(policy);
        builder.build().unwrap()
    }

    /// Keeps a worker busy for so long, from now.
    pub fn occupy(pool: &Handle, seconds: u64) {
        pool.execute(move || _ = nap(seconds)).unwrap();
        settle();
    }

    /// Runs `task` on a worker of `pool`, with a handle to that pool.
    pub fn on_worker<T: Send + 'static>(
        pool: &Handle,
        task: impl FnOnce(Handle) -> T + Send + 'static,
    ) -> T {
        let handle = pool.clone();
        pool.submit(|| task(handle)).unwrap().join().unwrap()
    }

    pub fn poll_once<F: Future>(future: std::pin::Pin<&mut F>) -> Poll<F::Output> {
        future.poll(&mut Context::from_waker(Waker::noop()))
    }
}

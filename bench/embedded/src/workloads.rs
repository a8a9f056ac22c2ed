//! What one sample does.

use std::ffi::c_void;
use std::hint::black_box;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;

use crate::pools::Pool;

pub struct Workload {
    pub label: &'static str,
    producers: u64,
    workers: u32,
    /// Each producer submits so many tasks, and then waits.
    round: u64,
    /// Whether it waits for the reply of one more task, and not until the pool is idle.
    has_reply: bool,
    /// Rounds of a multiplication in each task.
    steps: usize,
    /// A sleep after each round, in which the workers go idle.
    pause: Duration,
}

const FLOOD: Workload = Workload {
    label: "Flood, 1 producer, 2 workers",
    producers: 1,
    workers: 2,
    round: 200_000,
    has_reply: true,
    steps: 0,
    pause: Duration::ZERO,
};

pub const WORKLOADS: [Workload; 9] = [
    FLOOD,
    Workload {
        label: "Flood, 1 producer, 1 worker",
        workers: 1,
        ..FLOOD
    },
    Workload {
        label: "Flood, 1 producer, 16 workers",
        workers: 16,
        ..FLOOD
    },
    Workload {
        label: "Flood, 4 producers, 4 workers",
        producers: 4,
        workers: 4,
        round: 50_000,
        ..FLOOD
    },
    Workload {
        label: "Flood of 1 µs tasks",
        steps: 600,
        round: 50_000,
        ..FLOOD
    },
    Workload {
        label: "Bursts of 100",
        round: 99,
        ..FLOOD
    },
    Workload {
        label: "Round trip through a channel",
        round: 0,
        ..FLOOD
    },
    Workload {
        label: "Round trip by the pool's own wait",
        round: 1,
        has_reply: false,
        ..FLOOD
    },
    Workload {
        label: "One task a millisecond",
        round: 0,
        pause: Duration::from_millis(1),
        ..FLOOD
    },
];

/// Each worker counts in a cache line of its own.
#[repr(align(128))]
struct Count(AtomicU64);

static COUNTS: Mutex<Vec<&Count>> = Mutex::new(Vec::new());

thread_local!(static COUNT: &'static Count = {
    let count = Box::leak(Box::new(Count(AtomicU64::new(0))));
    COUNTS.lock().unwrap().push(count);
    count
});

extern "C" fn compute(steps: *mut c_void) {
    let step = |x: u64, _| (x ^ (x >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    black_box((0..steps.addr()).fold(black_box(1), step));
    COUNT.with(|count| count.0.store(count.0.load(Relaxed) + 1, Relaxed));
}

extern "C" fn reply(sender: *mut c_void) {
    compute(std::ptr::null_mut());
    // SAFETY: `produce` passed this sender, and the pool runs each task once.
    unsafe { oneshot::Sender::<()>::from_raw(sender.cast()) }
        .send(())
        .unwrap();
}

impl Workload {
    /// The nanoseconds that a task takes on the clock, and of all threads' CPU time.
    pub fn sample<P: Pool>(&self, time: Duration) -> [f64; 2] {
        let pool = P::new(self.workers);
        let warm_up = self.run(&pool, time / 4);
        let (began, cpu) = (Instant::now(), ProcessTime::now());
        let tasks = self.run(&pool, time);
        let times = [began.elapsed(), cpu.elapsed()];

        // A reply can overtake the tasks that other workers have just taken.
        let ran = || {
            COUNTS
                .lock()
                .unwrap()
                .iter()
                .map(|it| it.0.load(Relaxed))
                .sum::<u64>()
        };
        while ran() != warm_up + tasks {
            assert!(
                began.elapsed() < time + Duration::from_secs(60),
                "a task was lost or repeated"
            );
            thread::yield_now();
        }
        times.map(|time| time.as_nanos() as f64 / tasks as f64)
    }

    fn run(&self, pool: &impl Pool, time: Duration) -> u64 {
        thread::scope(|scope| {
            let producers = Vec::from_iter(
                (0..self.producers).map(|_| scope.spawn(|| self.produce(pool, time))),
            );
            producers.into_iter().map(|it| it.join().unwrap()).sum()
        })
    }

    fn produce(&self, pool: &impl Pool, time: Duration) -> u64 {
        let (began, mut tasks) = (Instant::now(), 0);
        while began.elapsed() < time {
            (0..self.round).for_each(|_| pool.execute(compute, self.steps));
            if self.has_reply || !pool.wait_idle() {
                let (sender, receiver) = oneshot::channel::<()>();
                pool.execute(reply, sender.into_raw() as usize);
                receiver.recv().unwrap();
                pool.settle();
                tasks += 1;
            }
            tasks += self.round;
            thread::sleep(self.pause);
        }
        tasks
    }
}

//! Counts the context switches that a task costs, on Linux, in pools with many sleeping threads.
//! The count must not grow with their number.

use std::sync::{Arc, Barrier, mpsc};
use std::{error::Error, fs, thread, time::Duration};

use ctlpool_embed::{Config, Pool, Sizes, Std};

type Job = Box<dyn FnOnce() + Send>;
type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const THREADS: u32 = 500;
const TASKS: u32 = 50_000;

/// Voluntary and forced switches, of all living threads of this process.
fn switches() -> Outcome<u32> {
    let mut total = 0;
    for thread in fs::read_dir("/proc/self/task")? {
        for line in fs::read_to_string(thread?.path().join("status"))?.lines() {
            if let Some((_, count)) = line.split_once("ctxt_switches:") {
                total += count.trim().parse::<u32>()?;
            }
        }
    }
    Ok(total)
}

fn measure(name: &str, workload: impl FnOnce() -> Outcome) -> Outcome {
    let before = switches()?;
    workload()?;
    let each = f64::from(switches()? - before) / f64::from(TASKS);
    println!("{name}: {each:.2} context switches a task");
    Ok(())
}

fn pool(workers: u32, capacity: usize) -> Outcome<Pool<Job, Std>> {
    let config = Config::new(Sizes::new(workers, workers)?, capacity);
    let pool = Pool::new(Std::new(), config);
    while pool.prestart() {}
    // Nothing shows from outside when the last worker has parked.
    thread::sleep(Duration::from_millis(500));
    Ok(pool)
}

fn main() -> Outcome {
    let (done, results) = mpsc::channel();
    let job = move || -> Job {
        let done = done.clone();
        Box::new(move || done.send(()).expect("main waits for every task"))
    };
    let all_results = || (0..TASKS).try_for_each(|_| results.recv());

    let idle = pool(THREADS, usize::MAX)?;
    measure("500 idle workers, one task at a time", || {
        (0..TASKS).try_for_each(|_| {
            idle.execute(job())?;
            Ok(results.recv()?)
        })
    })?;
    measure("500 idle workers, all tasks at once", || {
        (0..TASKS).try_for_each(|_| idle.execute(job()))?;
        Ok(all_results()?)
    })?;

    let full = Arc::new(pool(2, 1)?);
    let start = Arc::new(Barrier::new(THREADS as usize + 1));
    for _ in 0..THREADS {
        let (full, start, job) = (Arc::clone(&full), Arc::clone(&start), job.clone());
        thread::spawn(move || {
            start.wait();
            (0..TASKS / THREADS).for_each(|_| full.execute(job()).expect("the pool runs"));
            // A thread that ended would take its counts with it.
            loop {
                thread::park();
            }
        });
    }
    measure("500 submitters, 2 workers and a queue of 1", || {
        start.wait();
        Ok(all_results()?)
    })
}

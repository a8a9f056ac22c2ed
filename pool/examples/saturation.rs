//! Twenty slow tasks meet core 3, max 5 and a queue of 10: five run, ten queue, five are rejected.

use std::error::Error;
use std::sync::{Arc, RwLock};
use std::thread;
use std::time::Duration;

use ctlpool::{Queue, Saturation, ThreadPool};

fn main() -> Result<(), Box<dyn Error>> {
    let pool = ThreadPool::builder()
        .core_threads(3)
        .max_threads(5)
        .queue(Queue::Bounded(10))
        .on_saturation(Saturation::custom(|task, stats| {
            println!("saturated: {stats}");
            Err(task)
        }))
        .build()?;

    // No task ends before all are submitted, however slow this machine is.
    let gate = Arc::new(RwLock::new(()));
    let submitting = gate.write();
    for number in 1..=20 {
        let gate = Arc::clone(&gate);
        let accepted = pool.execute(move || {
            let thread = thread::current();
            println!(
                "task {number:2} runs on {}",
                thread.name().unwrap_or_default()
            );
            drop(gate.read());
            thread::sleep(Duration::from_millis(200));
        });
        if let Err(rejected) = accepted {
            println!("task {number:2} is rejected: {}", rejected.reason());
        }
    }
    drop(submitting);

    pool.shutdown();
    pool.await_termination(Duration::MAX);
    println!("done: {}", pool.stats());
    Ok(())
}

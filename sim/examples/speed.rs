//! Measures the simulator, for docs/simulator.md.

use std::time::Instant;

use ctlpool::ThreadPool;
use ctlpool_sim::Sim;
use ctlpool_sim::sync::Arc;
use ctlpool_sim::sync::atomic::{AtomicUsize, Ordering::SeqCst};

/// Submits `tasks` tasks to two workers, and joins them.
fn program(tasks: usize) {
    let (pool, count) = (ThreadPool::fixed(2).unwrap(), Arc::new(AtomicUsize::new(0)));
    let submit = |_| {
        let count = Arc::clone(&count);
        pool.submit(move || count.fetch_add(1, SeqCst)).unwrap()
    };
    for task in (0..tasks).map(submit).collect::<Vec<_>>() {
        task.join().unwrap();
    }
    assert_eq!(count.load(SeqCst), tasks);
}

fn main() {
    for (sim, tasks) in [(Sim::new(), 4), (Sim::new().exhaustive(2), 2)] {
        let start = Instant::now();
        let report = sim.check(move || program(tasks));
        println!("{tasks} tasks, {:.2?}: {report}", start.elapsed());
    }
}

//! Saturates a pool, lets it shrink and shuts it down both ways, accounting for every task. Only
//! this demonstration uses `std`. A mismatch panics, so the exit status is not zero.

use std::fmt::Debug;
use std::sync::{Arc, RwLock, mpsc};
use std::{thread, time::Duration};

use ctlpool_embed::{Config, Executed, Policy, Sizes};
use embed_pthreads::{Pool, Pthreads};

/// What a pool of core 2, max 4 and capacity 3 did with tasks 0 to 9, which could not end yet.
struct Saturated {
    pool: Pool,
    ran: mpsc::Receiver<u32>,
}

/// Submits ten tasks that wait for `gate`, and then report their numbers.
fn saturate(gate: &Arc<RwLock<()>>) -> Saturated {
    let config = Config::new(Sizes::new(2, 4).expect("core is below max"), 3)
        .with_keep_alive(Duration::from_millis(50))
        .with_policy(Policy::Refuse);
    let stack_size = 1 << 20;
    let pool = Pool::new(Pthreads { stack_size }, config);
    let (report, ran) = mpsc::channel();
    let refused = (0..10).filter(|&number| {
        let (gate, report) = (Arc::clone(gate), report.clone());
        let task = Box::new(move || {
            drop(gate.read());
            report.send(number).expect("main outlives the tasks");
        });
        pool.execute(task).is_err()
    });
    show("refused", refused.collect(), vec![7, 8, 9]);
    show("workers", pool.stats().workers, 4);
    Saturated { pool, ran }
}

fn show<T: Debug + PartialEq>(what: &str, found: T, expected: T) {
    println!("  {what}: {found:?}");
    assert_eq!(found, expected, "{what}");
}

fn shrunk_to(pool: &Pool, workers: usize) -> usize {
    while pool.stats().workers > workers {
        thread::sleep(Duration::from_millis(1));
    }
    pool.stats().workers
}

fn sorted(numbers: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut numbers: Vec<_> = numbers.collect();
    numbers.sort_unstable();
    numbers
}

pub fn run() {
    let gate = Arc::new(RwLock::new(()));

    println!("Saturation, then shrinking (core 2, max 4, queue 3, tasks 0 to 9)");
    let shut = gate.write();
    let Saturated { pool, ran } = saturate(&gate);
    drop(shut);
    show("ran", sorted(ran.iter()), vec![0, 1, 2, 3, 4, 5, 6]);
    show("workers after the keep-alive time", shrunk_to(&pool, 2), 2);
    let one = Sizes::new(1, 1).expect("core equals max");
    pool.resize(one).expect("any sizes fit the heap");
    show("workers after a resize to 1", shrunk_to(&pool, 1), 1);

    println!("Graceful shutdown");
    let shut = gate.write();
    let Saturated { pool, ran } = saturate(&gate);
    pool.shutdown();
    let late = pool.execute(Box::new(|| ())).map_err(|it| it.reason);
    show("a late task", late, Err(Executed::ShutDown));
    drop(shut);
    assert!(pool.await_termination(None));
    show("ran", sorted(ran.try_iter()), vec![0, 1, 2, 3, 4, 5, 6]);

    println!("Immediate shutdown");
    let shut = gate.write();
    let Saturated { pool, ran } = saturate(&gate);
    let handed_back = pool.shutdown_now();
    drop(shut);
    assert!(pool.await_termination(None));
    show("ran", sorted(ran.try_iter()), vec![0, 1, 5, 6]);
    handed_back.for_each(|task| task());
    show("handed back", ran.try_iter().collect(), vec![2, 3, 4]);
}

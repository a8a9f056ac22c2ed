//! Saturates a pool, lets it shrink and shuts it down both ways, accounting for every job. A
//! mismatch panics, so the exit status is not zero.

use std::{fmt::Debug, io, sync::Arc, time::Duration};

use ctlpool_core::{Executed, Policy, Sizes};
use embed_tokio::{Config, Pool};
use tokio::runtime::{Handle, Runtime};
use tokio::sync::{Semaphore, mpsc};

/// A pool of core 2, max 4 and capacity 3 that was offered jobs 0 to 9. Each waits until `gate` is
/// closed, and then reports its number.
struct Saturated {
    pool: Pool,
    gate: Arc<Semaphore>,
    ran: mpsc::UnboundedReceiver<u32>,
}

impl Saturated {
    async fn new() -> Self {
        let config = Config {
            sizes: Sizes::new(2, 4).expect("core is below max"),
            capacity: 3,
            keep_alive: Duration::from_millis(50),
        };
        let pool = Pool::new(config, Handle::current());
        let gate = Arc::new(Semaphore::new(0));
        let (report, ran) = mpsc::unbounded_channel();
        let mut refused = Vec::new();
        for number in 0..10 {
            let (gate, report) = (Arc::clone(&gate), report.clone());
            let job = Box::pin(async move {
                drop(gate.acquire().await);
                report.send(number).expect("main outlives the jobs");
            });
            if pool.execute(job, Policy::Refuse).await.0 == Executed::Saturated {
                refused.push(number);
            }
        }
        show("refused", refused, vec![7, 8, 9]);
        show("workers", pool.ctl().worker_count(), 4);
        Self { pool, gate, ran }
    }

    /// The numbers reported since the last call, in order of arrival.
    fn reported(&mut self) -> Vec<u32> {
        std::iter::from_fn(|| self.ran.try_recv().ok()).collect()
    }
}

fn show<T: Debug + PartialEq>(what: &str, found: T, expected: T) {
    println!("  {what}: {found:?}");
    assert_eq!(found, expected, "{what}");
}

fn sorted(mut numbers: Vec<u32>) -> Vec<u32> {
    numbers.sort_unstable();
    numbers
}

async fn shrinking() {
    println!("Saturation, then shrinking (core 2, max 4, queue 3, jobs 0 to 9)");
    let Saturated {
        pool,
        gate,
        mut ran,
    } = Saturated::new().await;
    gate.close();
    let mut numbers = Vec::new();
    while let Some(number) = ran.recv().await {
        numbers.push(number);
    }
    show("ran", sorted(numbers), vec![0, 1, 2, 3, 4, 5, 6]);
    pool.await_workers(2).await;
    show(
        "workers after the keep-alive time",
        pool.ctl().worker_count(),
        2,
    );
    pool.resize(Sizes::new(1, 1).expect("core equals max"))
        .await;
    pool.await_workers(1).await;
    show("workers after a resize to 1", pool.ctl().worker_count(), 1);
    pool.shutdown().await;
    pool.await_termination().await;
}

async fn graceful_shutdown() {
    println!("Graceful shutdown");
    let mut demo = Saturated::new().await;
    demo.pool.shutdown().await;
    let (late, _) = demo.pool.execute(Box::pin(async {}), Policy::Block).await;
    show("a late job", late, Executed::ShutDown);
    demo.gate.close();
    demo.pool.await_termination().await;
    show("ran", sorted(demo.reported()), vec![0, 1, 2, 3, 4, 5, 6]);
}

async fn immediate_shutdown() {
    println!("Immediate shutdown");
    let mut demo = Saturated::new().await;
    let handed_back = demo.pool.shutdown_now().await;
    demo.gate.close();
    demo.pool.await_termination().await;
    show("ran", sorted(demo.reported()), vec![0, 1, 5, 6]);
    for job in handed_back {
        job.await;
    }
    show("handed back", demo.reported(), vec![2, 3, 4]);
}

fn main() -> io::Result<()> {
    Runtime::new()?.block_on(async {
        shrinking().await;
        graceful_shutdown().await;
        immediate_shutdown().await;
    });
    Ok(())
}

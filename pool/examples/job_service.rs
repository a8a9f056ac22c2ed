//! A small service on one pool: requests with deadlines, retries, background work, a heartbeat, a
//! report of tasks that are stuck, and a clean end on Ctrl-C.
//!
//! ```sh
//! cargo run --example job_service
//! cargo run --example job_service --features serde -- pool.toml
//! ```

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use ctlpool::{Builder, Handle, Interrupted, Priority, Queue, Rejected, TaskSet, ThreadPool};

const DEADLINE: Duration = Duration::from_millis(150);
const STALL: Duration = Duration::from_secs(2);
const GRACE: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
struct Totals {
    answered: AtomicU64,
    timed_out: AtomicU64,
    retried: AtomicU64,
    indexed: AtomicU64,
}

fn main() -> Result<(), Box<dyn Error>> {
    let builder = match std::env::args().nth(1) {
        Some(path) => configured(&path).map_err(|error| format!("{path}: {error}")),
        None => Ok(ThreadPool::builder()
            .max_threads(4)
            .queue(Queue::Bounded(16))),
    };
    let builder = builder.unwrap_or_else(|message| {
        eprintln!("{message}");
        std::process::exit(2)
    });
    let totals = run(builder, async |_| {
        // In this order, so that the handler is in place by then.
        let announce = async { println!("serving; press Ctrl-C to stop") };
        tokio::join!(tokio::signal::ctrl_c(), announce).0
    })?;
    println!("stopped cleanly: {totals:?}");
    Ok(())
}

#[cfg(feature = "serde")]
fn configured(path: &str) -> Result<Builder, Box<dyn Error>> {
    Ok(toml::from_str::<ctlpool::Config>(&std::fs::read_to_string(path)?)?.into())
}

#[cfg(not(feature = "serde"))]
fn configured(_path: &str) -> Result<Builder, Box<dyn Error>> {
    Err("reading settings needs `--features serde`".into())
}

/// Serves until `stop` resolves, and then lets the accepted work finish.
fn run(
    builder: Builder,
    stop: impl AsyncFnOnce(&Totals) -> std::io::Result<()>,
) -> Result<Arc<Totals>, Box<dyn Error>> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let context = runtime.handle().clone();
    let pool = builder
        .cancel_delayed_on_shutdown(true)
        .on_stall(STALL, |dump| eprintln!("a task is stuck\n{dump}"))
        .around_worker(move |work| {
            let _entered = context.enter();
            work();
        })
        .build()?;
    let totals = Arc::new(Totals::default());
    start_chores(&pool, &totals)?;
    runtime.block_on(async {
        tokio::select! {
            biased;
            stopped = stop(&totals) => stopped,
            () = take_requests(&pool, &totals) => Ok(()),
        }
    })?;

    // This drops the requests under way, and with them their tasks.
    drop(runtime);
    // The chores and the retries that are not due end at once.
    pool.shutdown_timeout(GRACE)?;
    Ok(totals)
}

/// Stands in for a listener: a request every 20 ms, and a burst every two seconds.
async fn take_requests(pool: &Handle, totals: &Arc<Totals>) {
    let mut ids = 1..;
    for tick in 1_u64.. {
        for id in ids.by_ref().take(if tick % 100 == 0 { 80 } else { 1 }) {
            tokio::spawn(answer(pool.clone(), id, Arc::clone(totals)));
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

async fn answer(pool: Handle, id: u64, totals: Arc<Totals>) {
    // At the deadline the job leaves the queue, or is interrupted.
    if let Ok(Ok(Ok(_))) = tokio::time::timeout(DEADLINE, pool.run(move || job(id))).await {
        totals.answered.fetch_add(1, Relaxed);
        return;
    }
    totals.timed_out.fetch_add(1, Relaxed);
    let retry = move || job(id).map(|_| totals.retried.fetch_add(1, Relaxed));
    let background = pool.with_priority(Priority::Low);
    if let Err(rejected) = background.schedule(Duration::from_millis(500), retry) {
        eprintln!("job {id} is lost: {rejected}");
    }
}

/// Stands in for blocking work. One job in 25 is slow.
fn job(id: u64) -> Result<u64, Interrupted> {
    ctlpool::sleep(Duration::from_millis(if id.is_multiple_of(25) {
        300
    } else {
        10
    }))?;
    Ok(id * id)
}

fn start_chores(pool: &Handle, totals: &Arc<Totals>) -> Result<(), Rejected> {
    let second = Duration::from_secs(1);
    let (watched, urgent) = (pool.clone(), pool.with_priority(Priority::High));
    urgent.schedule_at_fixed_rate(second, second, move || heartbeat(&watched))?;

    let (background, totals) = (pool.with_priority(Priority::Low), Arc::clone(totals));
    let own = background.clone();
    background.schedule_with_fixed_delay(Duration::ZERO, 3 * second, move || {
        match reindex(&own) {
            Ok(pages) => _ = totals.indexed.fetch_add(pages, Relaxed),
            Err(error) => eprintln!("no new index: {error}"),
        }
    })?;
    Ok(())
}

/// Reports, and gives a pool that has fallen behind a longer queue.
fn heartbeat(pool: &Handle) {
    let stats = pool.stats();
    // Stands in for an async client of a monitoring system. This needs `around_worker`.
    tokio::spawn(async move { println!("{stats}, {} scheduled", stats.scheduled) });
    if stats.waiting_submitters > 0 && stats.queued < 64 {
        let bound = 2 * stats.queued.max(1);
        pool.set_queue(Queue::Bounded(bound))
            .expect("the bound is not 0");
        println!("the queue now holds {bound}");
    }
}

/// Asks two mirrors how many pages there are, and indexes those, two at a time.
fn reindex(pool: &Handle) -> Result<u64, Box<dyn Error>> {
    let mut mirrors = TaskSet::new();
    for millis in [5, 50] {
        let ask = move || ctlpool::sleep(Duration::from_millis(millis)).map(|()| 20);
        // The slower one is stopped when the set is dropped.
        mirrors.insert(pool.submit_timeout(ask, GRACE)?.cancel_on_drop());
    }
    let pages: u64 = mirrors.join_next().expect("there are two")??;
    drop(mirrors);
    for indexed in pool.map_unordered(1..=pages, job).window(2) {
        indexed??;
    }
    Ok(pages)
}

#[test]
fn it_answers_retries_indexes_and_stops() {
    let builder = ThreadPool::builder().max_threads(4);
    let totals = run(builder, async |totals| {
        let counts = [&totals.answered, &totals.retried, &totals.indexed];
        while counts.iter().any(|count| count.load(Relaxed) == 0) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    });
    let totals = totals.unwrap();
    assert!(totals.timed_out.load(Relaxed) >= totals.retried.load(Relaxed));
}

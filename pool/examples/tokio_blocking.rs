//! Blocking calls awaited from tokio, on a pool of their own with a bound.
//!
//! ```text
//! cargo run --example tokio_blocking
//! ```
//!
//! The runtime has one thread. It goes on running other futures while a request waits for room in
//! the pool, and while it waits for its result.

use std::error::Error;
use std::time::Duration;

use ctlpool::{Handle, Queue, ThreadPool};
use tokio::task::JoinSet;
use tokio::time::timeout;

type Failure = Box<dyn Error + Send + Sync>;

/// Stands for a blocking library, such as a database driver.
fn look_up(key: u64) -> u64 {
    std::thread::sleep(Duration::from_millis(10));
    key * key
}

async fn request(pool: Handle, key: u64) -> Result<u64, Failure> {
    // `submit` with `Block` would stop the runtime's thread. This only suspends the request.
    let accepted = pool.submit_async(move || look_up(key)).await?;
    Ok(accepted.await?)
}

/// Forty requests at once, of which four run and eight are queued at any time.
async fn many_requests(pool: &ThreadPool) -> Result<u64, Failure> {
    let requests = JoinSet::from_iter((1..=40).map(|key| request(pool.handle(), key)));
    requests.join_all().await.into_iter().sum()
}

/// Gives up on a call that takes too long. Returns whether the task stopped when asked to.
async fn impatient_request(pool: &Handle) -> Result<bool, Failure> {
    let mut slow = pool.submit_async(|| ctlpool::sleep(Duration::MAX)).await?;
    if timeout(Duration::from_millis(50), &mut slow).await.is_ok() {
        return Ok(false);
    }
    // Dropping the handle would leave the task running.
    slow.interrupt();
    Ok(slow.await?.is_err())
}

fn database_pool() -> Result<ThreadPool, Failure> {
    let pool = ThreadPool::builder().name("database").max_threads(4);
    Ok(pool.queue(Queue::Bounded(8)).build()?)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Failure> {
    let pool = database_pool()?;
    println!("sum of squares: {}", many_requests(&pool).await?);
    println!("slow call stopped: {}", impatient_request(&pool).await?);
    println!("{}", pool.stats());
    // Dropping a pool blocks until its tasks have ended, so keep that off the runtime's thread.
    Ok(tokio::task::spawn_blocking(|| drop(pool)).await?)
}

#[tokio::test]
async fn every_request_is_answered_and_the_slow_one_is_stopped() {
    let pool = database_pool().unwrap();
    assert_eq!(many_requests(&pool).await.unwrap(), 22_140);
    assert!(impatient_request(&pool).await.unwrap());
    let stats = pool.stats();
    assert_eq!((stats.completed, stats.rejected, stats.largest), (41, 0, 4));
}

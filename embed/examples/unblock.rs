//! A pool like that of the `blocking` crate: it starts a thread whenever none is idle, up to 500,
//! and a thread leaves after 500 ms without work.

use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use ctlpool_embed::{Config, Growth, Pool, Sizes, Std};

type Job = Box<dyn FnOnce() + Send>;

static POOL: LazyLock<Pool<Job, Std>> = LazyLock::new(|| {
    let sizes = Sizes::new(0, 500).expect("core is below max");
    let config = Config::new(sizes.with_growth(Growth::ThreadsFirst), usize::MAX)
        .with_keep_alive(Duration::from_millis(500));
    Pool::new(Std::new(), config)
});

fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> mpsc::Receiver<T> {
    let (result, receiver) = mpsc::channel();
    let job = Box::new(move || drop(result.send(work())));
    POOL.execute(job).expect("a thread should start");
    receiver
}

fn main() {
    let squares = Vec::from_iter((1..=100_u32).map(|number| unblock(move || number * number)));
    let sum: u32 = squares.into_iter().flatten().sum();
    println!("the first 100 squares sum to {sum}");
}

//! Prints the report for a service whose requests wait for lookups on their own pool.
//!
//! The pool may have eight threads, so it looks safe. But it grows beyond three only when its queue
//! is full. `Growth::ThreadsFirst` repairs it for up to seven requests, and `submit(..).join()` in
//! place of the channel for any number.

use ctlpool::{Handle, Queue, ThreadPool};
use ctlpool_sim::Sim;
use ctlpool_sim::sync::mpsc;

fn handle_request(pool: &Handle, user: u32) -> String {
    let (reply, name) = mpsc::channel();
    let lookup = move || reply.send(format!("user {user}")).unwrap();
    pool.execute(lookup).unwrap();
    name.recv().unwrap()
}

fn serve_three_requests() {
    let builder = ThreadPool::builder().name("web").queue(Queue::Bounded(100));
    let pool = builder.core_threads(3).max_threads(8).build().unwrap();
    let requests = [1, 2, 3].map(|user| {
        let handle = pool.handle();
        pool.submit(move || handle_request(&handle, user)).unwrap()
    });
    for request in requests {
        request.join().unwrap();
    }
}

fn main() {
    match Sim::new().run(serve_three_requests) {
        Ok(report) => println!("{report}"),
        Err(failure) => println!("{failure}"),
    }
}

#[test]
fn the_report_says_why_the_pool_is_stuck() {
    let report = Sim::new()
        .run(serve_three_requests)
        .unwrap_err()
        .to_string();
    let pool = "pool \"web\": 3 of 3 workers wait inside tasks, 3 tasks are queued, and the pool \
        grows only when its queue is full";
    assert!(report.contains(pool), "{report}");
}

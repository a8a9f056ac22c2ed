//! The soak under overload, with `metrics` and `tracing` on, and an account of every task.
//!
//! Ten thousand futures wait for room. Some are dropped and some are never polled again, while threads
//! submit and cancel, a dashboard polls, and the spawner refuses threads on and off.

mod open_spans;
mod readings;

use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::SeqCst};
use std::sync::{Arc, RwLock, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};
use std::{io, thread};

use ctlpool::{Growth, Handle, Queue, RejectReason, Rejected, Saturation, TaskHandle, ThreadPool};
use fastrand::Rng;
use tracing::info_span;

use self::open_spans::OpenSpans;

const FUTURES: usize = 10_000;
const LIMIT: Duration = Duration::from_secs(60);

/// How often one task has run, and whether it must.
struct Account {
    runs: Arc<AtomicU8>,
    owed: bool,
}

impl Account {
    fn open() -> (Self, impl FnOnce() + Send) {
        let runs = Arc::new(AtomicU8::new(0));
        let counted = Arc::clone(&runs);
        let task = move || _ = info_span!("work").in_scope(|| counted.fetch_add(1, SeqCst));
        (Self { runs, owed: false }, task)
    }

    /// Records the pool's answer. Some accepted tasks time out at once, and are cancelled.
    fn settle(&mut self, answer: Result<TaskHandle<()>, Rejected>, rng: &mut Rng) {
        match answer {
            Ok(handle) => self.owed = !(rng.u8(..4) == 0 && handle.cancel()),
            Err(rejected) => assert_ne!(rejected.reason(), RejectReason::ShutDown),
        }
    }
}

struct Woken(usize, mpsc::Sender<usize>);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        let _ = self.1.send(self.0);
    }
}

type Submission<'a> = Pin<Box<dyn Future<Output = Result<TaskHandle<()>, Rejected>> + 'a>>;

/// Runs the futures, all of which wait before `release` is called. Returns their accounts, and those
/// that it has stopped polling.
fn serve<'a>(
    pool: &'a Handle,
    rng: &mut Rng,
    release: impl FnOnce(),
) -> (Vec<Account>, Vec<Submission<'a>>) {
    let (wake, woken) = mpsc::channel();
    let poll = |index, future: &mut Submission<'_>| {
        let waker = Waker::from(Arc::new(Woken(index, wake.clone())));
        info_span!("request").in_scope(|| future.as_mut().poll(&mut Context::from_waker(&waker)))
    };
    let (mut accounts, mut futures, mut stalled) = (Vec::new(), Vec::new(), Vec::new());
    for index in 0..FUTURES {
        let (account, task) = Account::open();
        let mut future: Submission<'a> = Box::pin(pool.submit_async(task));
        assert!(poll(index, &mut future).is_pending());
        accounts.push(account);
        futures.push(Some(future));
    }
    assert_eq!(pool.stats().waiting_submitters, FUTURES);
    release();
    let (mut left, mut polls) = (FUTURES, 0);
    while left > 0 {
        let index = woken.recv_timeout(LIMIT).expect("a future is never woken");
        let Some(mut future) = futures[index].take() else {
            continue;
        };
        polls += 1;
        match rng.u8(..20) {
            0 | 1 => drop(future),
            2 => stalled.push(future),
            _ => match poll(index, &mut future) {
                Poll::Ready(answer) => accounts[index].settle(answer, rng),
                Poll::Pending => futures[index] = Some(future),
            },
        }
        left -= usize::from(futures[index].is_none());
    }
    assert!(polls < 20 * FUTURES, "{polls} polls");
    (accounts, stalled)
}

fn submit_from_a_thread(pool: &Handle, mut rng: Rng) -> Vec<Account> {
    let submit = |_| {
        let (mut account, task) = Account::open();
        let _request = info_span!("request").entered();
        let answer = match rng.u8(..3) {
            0 => pool.submit(task),
            1 => pool.try_submit(task),
            _ => pool.submit_timeout(task, Duration::from_micros(rng.u64(..200))),
        };
        account.settle(answer, &mut rng);
        account
    };
    (0..FUTURES / 10).map(submit).collect()
}

fn one_pool(seed: u64, spans: &OpenSpans) {
    let (mut rng, readings) = (Rng::with_seed(seed), readings::global());
    let (name, bound) = (format!("soak-{seed}"), [16, 1, 256][seed as usize % 3]);
    let refusing = Arc::new(AtomicBool::new(false));
    let refuses = Arc::clone(&refusing);
    let pool = ThreadPool::builder()
        .name(&name)
        .core_threads(1)
        .max_threads(4)
        .keep_alive(Duration::from_micros(50))
        .queue(Queue::Bounded(bound))
        .growth([Growth::QueueFirst, Growth::ThreadsFirst][seed as usize % 2])
        .on_saturation(Saturation::Block)
        .spawner(move |worker| match refuses.load(SeqCst) {
            true => Err(io::Error::other("no threads")),
            false => thread::Builder::new().spawn(|| worker.run()).map(drop),
        })
        .build()
        .unwrap();

    let gate = Arc::new(RwLock::new(()));
    let closed = gate.write().unwrap();
    let stop = |gate: Arc<RwLock<()>>| move || drop(gate.read());
    let mut blockers = 0;
    while pool.try_execute(stop(Arc::clone(&gate))).is_ok() {
        blockers += 1;
        refusing.store(true, SeqCst);
    }

    let (handle, [mut own_rng, first, second]) = (pool.handle(), [(); 3].map(|()| rng.fork()));
    let (accounts, stalled) = thread::scope(|threads| {
        let (mut submitters, pool) = (Vec::new(), &handle);
        let (running, done) = mpsc::channel::<()>();
        let (mut accounts, stalled) = serve(pool, &mut own_rng, || {
            for rng in [first, second] {
                submitters.push(threads.spawn(|| submit_from_a_thread(pool, rng)));
            }
            threads.spawn(move || {
                let pause = Duration::from_micros(200);
                while done.recv_timeout(pause) == Err(mpsc::RecvTimeoutError::Timeout) {
                    let stats = pool.stats();
                    // A task that was let in for a worker whose thread is then refused stays queued.
                    assert!(stats.queued <= bound + 4 && stats.threads <= 4, "{pool:?}");
                    refusing.store(rng.u8(..4) > 0, SeqCst);
                }
            });
            drop(closed);
        });
        accounts.extend(
            submitters
                .into_iter()
                .flat_map(|thread| thread.join().unwrap()),
        );
        drop(running);
        (accounts, stalled)
    });
    assert!(pool.wait_idle(LIMIT));
    assert!(!stalled.is_empty() && pool.stats().waiting_submitters == stalled.len());
    drop((pool, stalled));

    let wrong = |account: &&Account| account.runs.load(SeqCst) != u8::from(account.owed);
    assert_eq!(accounts.iter().filter(wrong).count(), 0, "seed {seed}");
    let owed = accounts.iter().filter(|account| account.owed).count();
    let stats = handle.stats();
    assert_eq!(stats.completed, owed as u64 + blockers);
    assert_eq!(
        (stats.panicked, stats.waiting_submitters, spans.now()),
        (0, 0, 0)
    );
    let value = |metric, reason| readings.value(&format!("ctlpool_{metric} pool={name}{reason}"));
    assert_eq!(
        (value("threads", ""), value("queued_tasks", "")),
        (0.0, 0.0)
    );
    // The last worker may time out beside one whose thread is then refused.
    let rejected =
        [" reason=saturated", " reason=spawn_failed"].map(|why| value("rejected_total", why));
    assert_eq!(rejected[0] + rejected[1], stats.rejected as f64);
    let timed = readings.samples(&format!("ctlpool_run_seconds pool={name}"));
    assert_eq!(timed.len() as u64, stats.completed);
    readings.evict(&name);
}

/// Short unless `SOAK_SECONDS` says otherwise.
#[test]
fn nothing_is_lost() {
    let spans = OpenSpans::default();
    tracing::subscriber::set_global_default(spans.subscriber()).unwrap();
    let seconds = std::env::var("SOAK_SECONDS").map_or(0, |text| text.parse().unwrap());
    let start = Instant::now();
    for seed in (0..).take_while(|&seed| seed < 3 || start.elapsed().as_secs() < seconds) {
        one_pool(seed, &spans);
    }
}

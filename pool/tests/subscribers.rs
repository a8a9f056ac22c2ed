//! The `tracing` feature, under subscribers that are set for one thread only.

mod open_spans;

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use std::{panic, thread};

use ctlpool::{Handle, Queue, Saturation, TaskHandle, ThreadPool};
use tracing::subscriber::{set_default, with_default};
use tracing::{Id, Span, Subscriber, info_span};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::{LookupSpan, Registry};

use self::open_spans::OpenSpans;

const LIMIT: Duration = Duration::from_secs(60);

/// The names of the current span and of its ancestors.
fn lineage() -> Vec<&'static str> {
    let names = Span::current().with_subscriber(|(id, subscriber)| {
        let span = subscriber.downcast_ref::<Registry>().unwrap().span(id);
        span.unwrap().scope().map(|span| span.name()).collect()
    });
    names.unwrap_or_default()
}

/// Keeps the only worker busy until the result is dropped.
fn occupy(pool: &Handle) -> mpsc::SyncSender<()> {
    let (hold, held) = mpsc::sync_channel(0);
    pool.execute(move || held.iter().for_each(drop)).unwrap();
    hold.send(()).unwrap();
    hold
}

#[test]
fn each_task_sees_its_own_submitters_subscriber_and_span() {
    let pool = ThreadPool::single();
    let spans = [OpenSpans::default(), OpenSpans::default()];
    let step = || info_span!("step").in_scope(lineage);
    let tasks = [
        with_default(spans[0].subscriber(), || {
            info_span!("first").in_scope(|| pool.submit(step))
        }),
        with_default(spans[1].subscriber(), || pool.submit(step)),
        pool.submit(step),
    ];
    let seen = tasks.map(|task| task.unwrap().join().unwrap());
    assert_eq!(seen, [&["step", "first"][..], &["step"], &[]]);
    assert_eq!(
        spans.map(|spans| (spans.most(), spans.now())),
        [(2, 0), (1, 0)]
    );
}

#[test]
fn the_spans_of_a_task_that_never_runs_close_on_any_thread() {
    let fates: [fn(&Handle, TaskHandle<()>); 3] = [
        |_, task| assert!(task.cancel()),
        |pool, _| pool.execute(|| ()).unwrap(),
        |pool, _| drop(pool.shutdown_now()),
    ];
    for fate in fates {
        let builder = ThreadPool::builder()
            .max_threads(1)
            .queue(Queue::Bounded(1));
        let pool = builder.on_saturation(Saturation::DiscardOldest).build();
        let (pool, spans) = (pool.unwrap(), OpenSpans::default());
        let _busy = occupy(&pool);
        let task = with_default(spans.subscriber(), || {
            let captured = info_span!("elsewhere").in_scope(|| info_span!("captured"));
            let _outer = info_span!("outer").entered();
            let _inner = info_span!("inner").entered();
            pool.submit(move || drop(captured)).unwrap()
        });
        assert_eq!(spans.now(), 4);
        thread::scope(|threads| _ = threads.spawn(|| fate(&pool, task)));
        assert_eq!(spans.now(), 0);
    }
}

/// Panics in one of its methods, for the span `doomed`.
struct Hostile(&'static str);

impl Hostile {
    fn strike<S: Subscriber + for<'a> LookupSpan<'a>>(
        &self,
        at: &str,
        id: &Id,
        context: Context<'_, S>,
    ) {
        let on_a_worker = thread::current().name() == Some("hostile-thread-1");
        if at == self.0 && on_a_worker && context.span(id).unwrap().name() == "doomed" {
            panic::resume_unwind(Box::new("planned"));
        }
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Hostile {
    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        self.strike("enter", id, context);
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        self.strike("exit", id, context);
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        self.strike("close", &id, context);
    }
}

#[test]
fn a_subscriber_that_panics_on_a_worker_loses_no_task_and_no_result() {
    for method in ["enter", "exit", "close"] {
        let _default = set_default(tracing_subscriber::registry().with(Hostile(method)));
        let pool = ThreadPool::builder().name("hostile").max_threads(1).build();
        let (pool, ran) = (pool.unwrap(), Arc::new(AtomicBool::new(false)));
        let (busy, flag) = (occupy(&pool), Arc::clone(&ran));
        let doomed = || info_span!("doomed");
        let plain = doomed().in_scope(|| pool.execute(move || flag.store(true, SeqCst)));
        let answer = doomed().in_scope(|| pool.submit(|| 7).unwrap());
        let throw = || panic::resume_unwind(Box::new(7_u8));
        let failure: TaskHandle<()> = doomed().in_scope(|| pool.submit(throw).unwrap());
        let later = pool.submit(lineage).unwrap();
        drop(busy);
        assert_eq!(answer.join().unwrap(), 7, "{method}");
        let payload = failure.join().unwrap_err().into_panic();
        assert_eq!(payload.downcast_ref(), Some(&7_u8));
        assert!(later.join().unwrap().is_empty(), "{method}");
        assert!(plain.is_ok() && ran.load(SeqCst) && pool.stats().panicked == 1);
    }
}

#[test]
fn a_task_that_resubmits_itself_in_a_span_keeps_few_open_and_stays_under_the_first() {
    fn tick(pools: Arc<[Handle; 2]>, left: usize, last: mpsc::Sender<Vec<&'static str>>) {
        // If two threads let go of one span at once, `tracing-subscriber` may leave its grandparent open.
        if left % 1000 == 998 {
            assert!(pools[1 - (left + 1) / 1000 % 2].wait_idle(LIMIT));
        }
        let _tick = info_span!("tick").entered();
        match left {
            0 => last.send(lineage()).unwrap(),
            _ => {
                // Now and then the chain goes through another pool.
                let pool = pools[left / 1000 % 2].clone();
                pool.execute(move || tick(pools, left - 1, last)).unwrap();
            }
        }
    }
    let (pools, spans) = ([(); 2].map(|()| ThreadPool::single()), OpenSpans::default());
    let handles = Arc::new(pools.each_ref().map(ThreadPool::handle));
    let (last, seen) = mpsc::channel();
    with_default(spans.subscriber(), || {
        let start = || pools[0].execute(|| tick(handles, 1_000_000, last));
        info_span!("service").in_scope(start).unwrap();
    });
    assert_eq!(
        seen.recv_timeout(5 * LIMIT).unwrap().last(),
        Some(&"service")
    );
    drop(pools);
    assert!(spans.most() <= 100 && spans.now() == 0, "{}", spans.most());
}

#[test]
fn a_recursion_keeps_its_parents_and_a_chain_without_spans_its_span() {
    fn descend(pool: Handle, spans: usize, plain: usize, seen: Arc<Mutex<Vec<&'static str>>>) {
        let (next, _level) = (
            pool.clone(),
            (spans > 0).then(|| info_span!("level").entered()),
        );
        match (spans, plain) {
            (0, 0) => *seen.lock().unwrap() = lineage(),
            (0, _) => pool
                .execute(move || descend(next, 0, plain - 1, seen))
                .unwrap(),
            _ => pool
                .execute(move || descend(next, spans - 1, plain, seen))
                .unwrap(),
        }
    }
    let _default = set_default(tracing_subscriber::registry());
    let (pool, seen) = (ThreadPool::fixed(2).unwrap(), Arc::default());
    descend(pool.handle(), 33, 1000, Arc::clone(&seen));
    drop(pool);
    assert_eq!(*seen.lock().unwrap(), ["level"; 33]);
}

//! The `tracing` feature, under a global subscriber.

use std::sync::{Arc, Mutex, Once, mpsc};
use std::time::Duration;
use std::{fmt, io};

use ctlpool::{Queue, Saturation, TaskHandle, ThreadPool};
use tracing::field::Field;
use tracing::{Event, Span, Subscriber, info_span};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

const LIMIT: Duration = Duration::from_secs(60);

static EVENTS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Writes each event as a line, and panics after those of the pool `hostile`.
struct Recorder;

impl<S: Subscriber> Layer<S> for Recorder {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = format!("{} {}", event.metadata().level(), event.metadata().target());
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            line += &format!(" {field}={value:?}")
        });
        EVENTS.lock().unwrap().push(line.clone());
        assert!(!line.contains("hostile"), "planned");
    }
}

/// Between tasks, workers see only the global subscriber. So the tests share it, and name their pools.
fn builder(name: &str) -> ctlpool::Builder {
    static SUBSCRIBE: Once = Once::new();
    SUBSCRIBE.call_once(|| {
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Recorder))
            .unwrap();
    });
    ThreadPool::builder().name(name).max_threads(1)
}

fn events_of(pool: &str) -> Vec<String> {
    let field = format!(" pool={pool:?}");
    let events = EVENTS.lock().unwrap();
    let own = events.iter().filter(|line| line.contains(&field));
    own.map(|line| line.replace(&field, "")).collect()
}

fn span_name() -> Option<&'static str> {
    Span::current().metadata().map(|span| span.name())
}

fn result<T>(handle: TaskHandle<T>) -> T {
    assert!(handle.wait_timeout(LIMIT), "the task hangs");
    handle.join().unwrap()
}

#[test]
fn the_submitters_span_follows_the_task() {
    let pool = builder("spans").build().unwrap();
    let _request = info_span!("request").entered();
    let (sender, seen) = mpsc::channel();
    pool.execute(move || sender.send(span_name()).unwrap())
        .unwrap();
    let names = [
        seen.recv_timeout(LIMIT).unwrap(),
        result(pool.submit(span_name).unwrap()),
        result(futures_executor::block_on(pool.submit_async(span_name)).unwrap()),
        pool.scope(|scope| scope.submit(span_name).unwrap().join().unwrap()),
        pool.invoke_all_timeout([span_name], LIMIT)
            .unwrap()
            .remove(0)
            .unwrap(),
    ];
    assert_eq!(names, [Some("request"); 5]);
}

#[test]
fn the_span_ends_with_the_task_even_if_it_panics() {
    let pool = builder("leaving").build().unwrap();
    info_span!("doomed").in_scope(|| pool.execute(|| panic!("planned")).unwrap());
    assert_eq!(result(pool.submit(span_name).unwrap()), None);
}

#[test]
fn a_rejected_task_keeps_its_first_span() {
    let (closed, open) = (
        builder("closed").build().unwrap(),
        builder("open").build().unwrap(),
    );
    closed.shutdown();
    let seen = Arc::new(Mutex::new(None));
    let report = Arc::clone(&seen);
    let task = move || *report.lock().unwrap() = span_name();
    let task = info_span!("first").in_scope(|| closed.execute(task).unwrap_err().into_task());
    info_span!("second").in_scope(|| open.execute_task(task).unwrap());
    assert!(open.wait_idle(LIMIT));
    assert_eq!(*seen.lock().unwrap(), Some("first"));
}

/// Has a pool discard a task, reject two, and go through every state.
fn eventful_life(name: &str) -> Vec<String> {
    let builder = builder(name).queue(Queue::Handoff);
    let pool = builder.on_saturation(Saturation::Discard).build().unwrap();
    pool.execute(|| _ = ctlpool::sleep(LIMIT)).unwrap();
    pool.execute(|| ()).unwrap();
    pool.try_execute(|| ()).unwrap_err();
    pool.shutdown();
    pool.execute(|| ()).unwrap_err();
    drop(pool.shutdown_now());
    assert!(pool.await_termination(LIMIT));
    let mut events = events_of(name);
    // Two threads report the last three, each after its own change.
    events[4..].sort();
    events
}

#[test]
fn rejections_discards_and_state_changes_are_events() {
    let expected = [
        "task discarded",
        "task rejected reason=Saturated",
        "state changed state=Shutdown",
        "task rejected reason=ShutDown",
        "state changed state=Stop",
        "state changed state=Terminated",
        "state changed state=Tidying",
    ];
    assert_eq!(
        eventful_life("events"),
        expected.map(|event| format!("DEBUG ctlpool message={event}"))
    );
}

#[test]
fn a_subscriber_that_panics_changes_nothing() {
    assert_eq!(eventful_life("hostile").len(), 7);
}

#[test]
fn a_failed_spawn_is_a_warning_with_its_cause() {
    let pool = builder("refused")
        .spawner(|_| Err(io::Error::other("no threads")))
        .build()
        .unwrap();
    pool.execute(|| ()).unwrap_err();
    let expected = [
        "WARN ctlpool message=spawn failed error=no threads",
        "DEBUG ctlpool message=task rejected reason=SpawnFailed",
    ];
    assert_eq!(events_of("refused"), expected);
}

#[test]
fn a_stall_is_a_warning() {
    let (stalled, stalls) = mpsc::channel();
    let builder =
        builder("stalls").on_stall(Duration::from_millis(1), move |_| _ = stalled.send(()));
    let pool = builder.build().unwrap();
    assert!(result(
        pool.submit(move || stalls.recv_timeout(LIMIT).is_ok())
            .unwrap()
    ));
    let events = events_of("stalls");
    let warnings = Vec::from_iter(events.iter().filter(|line| line.starts_with("WARN")));
    let [warning] = warnings[..] else {
        panic!("{events:?}")
    };
    assert!(warning.contains("task stalled") && warning.contains("a_stall_is_a_warning"));
}

//! The builder, the presets, and the traits of the public types.

use std::error::Error;
use std::fmt::Debug;

use crate::prelude::*;

const MOST_THREADS: usize = (1 << 29) - 1;

fn sizes(pool: &ThreadPool) -> (usize, usize) {
    (pool.stats().core_threads, pool.stats().max_threads)
}

fn thread_name() -> String {
    thread::current().name().unwrap().to_owned()
}

/// Fills the default queue behind `threads` busy workers.
fn fill(pool: &ThreadPool, threads: usize) -> Gate {
    let gate = occupy(pool, threads);
    (0..65_536).for_each(|_| pool.try_execute(|| ()).unwrap());
    assert_eq!(
        reason(pool.try_execute(|| ())),
        Some(RejectReason::Saturated)
    );
    gate
}

#[apply(watched!)]
#[cfg_attr(ctlpool, ignore = "it fills the default queue")]
fn the_defaults() {
    let cpus = thread::available_parallelism().unwrap().get();
    let pool = ThreadPool::default();
    assert_eq!(sizes(&pool), (cpus, cpus));
    assert_eq!(pool.keep_alive(), Duration::from_secs(60));
    assert!(!pool.allows_core_timeout());
    assert_eq!(
        (pool.stats().run_state, pool.stats().threads),
        (RunState::Running, 0)
    );
    let _gate = fill(&pool, cpus);
    pool.execute(|| ()).unwrap();
    assert_eq!(pool.stats().queued, 65_537);
}

#[apply(watched!)]
#[cfg_attr(ctlpool, ignore = "it fills the default queue")]
fn a_chosen_queue_aborts_unless_a_policy_is_chosen_too() {
    let pool = sized(1, 1).queue(Queue::Bounded(65_536)).build().unwrap();
    let _gate = fill(&pool, 1);
    assert_eq!(reason(pool.execute(|| ())), Some(RejectReason::Saturated));
}

#[apply(watched!)]
#[cfg_attr(ctlpool, ignore = "it fills the default queue")]
fn naming_the_elastic_queue_is_choosing_none() {
    assert_eq!(Queue::default(), Queue::Elastic);
    let pool = sized(1, 3).queue(Queue::Elastic).build().unwrap();
    let _gate = fill(&pool, 3);
    assert_eq!(
        reason(pool.execute_timeout(|| (), BRIEF)),
        Some(RejectReason::Saturated)
    );
    pool.execute(|| ()).unwrap();
}

#[apply(watched!)]
fn with_no_queue_chosen_a_pool_grows_before_it_queues() {
    for (core, max) in [(2, 64), (0, 16)] {
        let pool = sized(core, max).build().unwrap();
        let _gate = occupy(&pool, max);
    }
    let pool = ThreadPool::fixed(2).unwrap();
    let gate = occupy(&pool, 2);
    (0..3).for_each(|_| pool.execute(gate.stop()).unwrap());
    pool.set_max_threads(5).unwrap();
    gate.await_arrivals(5);
}

#[apply(watched!)]
fn a_chosen_queue_or_growth_keeps_javas_order() {
    let chosen: [fn() -> ThreadPool; 3] = [
        || sized(1, 4).queue(Queue::Bounded(9)).build().unwrap(),
        || sized(1, 4).growth(Growth::QueueFirst).build().unwrap(),
        || {
            let pool = sized(1, 4).build().unwrap();
            pool.set_queue(Queue::Unbounded).unwrap();
            pool
        },
    ];
    for pool in chosen.map(|build| build()) {
        let _gate = occupy(&pool, 1);
        pool.execute(|| ()).unwrap();
        assert_eq!((pool.stats().threads, pool.stats().queued), (1, 1));
    }
}

#[apply(watched!)]
fn one_size_follows_the_other() {
    let built = |builder: Builder| sizes(&builder.build().unwrap());
    assert_eq!(built(ThreadPool::builder().core_threads(300)), (300, 300));
    assert_eq!(built(ThreadPool::builder().max_threads(1)), (1, 1));
    assert_eq!(built(ThreadPool::builder().core_threads(0)), (0, 1));
    assert_eq!(
        built(ThreadPool::builder().max_threads(5).core_threads(3)),
        (3, 5)
    );
}

#[apply(watched!)]
fn a_refusal_names_the_setting_and_its_value() {
    let builder = ThreadPool::builder;
    let no_keep_alive = builder()
        .allow_core_timeout(true)
        .keep_alive(Duration::ZERO);
    let largest = format!("max_threads is {}", usize::MAX);
    for (builder, words) in [
        (builder().max_threads(0), &["max_threads is 0"][..]),
        (sized(5, 3), &["max_threads is 3", "core_threads", "5"]),
        (
            sized(1, MOST_THREADS + 1),
            &["max_threads is 536870912", "536870911"],
        ),
        (
            builder().core_threads(MOST_THREADS + 1),
            &["core_threads is 536870912"],
        ),
        (sized(1, usize::MAX), &[&largest]),
        (sized(usize::MAX / 2 + 2, 1), &["core_threads"]),
        (
            builder().queue(Queue::Bounded(0)),
            &["queue is Bounded(0)", "Handoff"],
        ),
        (no_keep_alive, &["keep_alive is 0", "allow_core_timeout"]),
        (builder().name("a\0b"), &["name", r#""a\0b""#]),
    ] {
        let message = builder.build().unwrap_err().to_string();
        assert!(
            words.iter().all(|word| message.contains(word)),
            "{message:?} lacks one of {words:?}"
        );
    }
    assert!(ThreadPool::fixed(0).is_err());
}

#[apply(watched!)]
fn extreme_settings_work() {
    for builder in [
        sized(MOST_THREADS, MOST_THREADS),
        sized(0, MOST_THREADS).growth(Growth::ThreadsFirst),
        sized(0, 1).keep_alive(Duration::ZERO),
        sized(0, 1).keep_alive(FOREVER).allow_core_timeout(true),
        sized(0, 1).keep_alive(FOREVER - INSTANT),
        sized(0, 1).keep_alive(Duration::from_nanos(u64::MAX - 1)),
        sized(1, 1).queue(Queue::Bounded(usize::MAX)),
        sized(1, 1).name(""),
        sized(1, 1).name("größe ".repeat(100)),
    ] {
        still_alive(format!("{builder:?}"));
        let pool = builder.build().unwrap();
        for n in 0..3 {
            assert_eq!(pool.submit(move || n).unwrap().join().unwrap(), n);
        }
    }
}

#[apply(watched!)]
fn threads_are_named_after_the_pool() {
    let pool = sized(3, 3).name(String::from("io")).build().unwrap();
    let names = [(); 3].map(|()| pool.submit(thread_name).unwrap().join().unwrap());
    assert_eq!(names, ["io-thread-1", "io-thread-2", "io-thread-3"]);
    assert_eq!(pool.name(), "io");
}

#[apply(watched!)]
fn unnamed_pools_are_numbered() {
    let [first, second] = [ThreadPool::single(), ThreadPool::single()].map(|pool| {
        let name = pool.submit(thread_name).unwrap().join().unwrap();
        let number = name
            .strip_prefix("pool-")
            .unwrap()
            .strip_suffix("-thread-1")
            .unwrap();
        number.parse::<u64>().unwrap()
    });
    assert!(1 <= first && first < second);
}

#[apply(watched!)]
fn the_stack_has_the_size_asked_for() {
    let pool = sized(1, 1).stack_size(32 << 20).build().unwrap();
    // Four times std's default.
    let deep = || std::hint::black_box(&[std::hint::black_box(1_u8); 8 << 20]).len();
    assert_eq!(pool.submit(deep).unwrap().join().unwrap(), 8 << 20);
}

#[apply(watched!)]
#[cfg_attr(ctlpool, ignore = "it fills the default queue")]
fn the_presets_are_elastic() {
    for (pool, core, max) in [
        (ThreadPool::fixed(3).unwrap(), 3, 3),
        (ThreadPool::single(), 1, 1),
        (ThreadPool::cached(), 0, 512),
    ] {
        assert_eq!(sizes(&pool), (core, max));
        let threads = max.min(4);
        pool.set_max_threads(threads).unwrap();
        // With core 0, only `ThreadsFirst` starts four threads before the queue is full.
        let _gate = fill(&pool, threads);
        pool.execute(|| ()).unwrap();
        assert_eq!(pool.stats().queued, 65_537);
    }
}

#[apply(watched!)]
fn a_builder_can_be_cloned_for_several_pools() {
    let tasks = Counter::new();
    let builder = sized(1, 1).before_task(tasks.bump());
    let (first, second) = (builder.clone().build().unwrap(), builder.build().unwrap());
    first.submit(|| ()).unwrap().join().unwrap();
    first.shutdown();
    second.submit(|| ()).unwrap().join().unwrap();
    assert_eq!((tasks.get(), second.stats().completed), (2, 1));
}

#[apply(watched!)]
fn errors_and_stats_explain_themselves() {
    let (pool, _gate) = full(Saturation::Abort);
    let message = || pool.execute(|| ()).unwrap_err().to_string();
    assert_eq!(message(), "task rejected: the pool is saturated");
    assert_eq!(
        pool.stats().to_string(),
        "Running, 1 threads (core 1, max 1), 1 active, 1 queued, 0 completed, 1 rejected"
    );
    assert!(format!("{pool:?}").contains(pool.name()));
    pool.shutdown();
    assert_eq!(message(), "task rejected: the pool is shut down");
    assert_eq!(Interrupted.to_string(), "task was interrupted");
}

const _: () = {
    const fn error<T: Error + Send + Sync + 'static>() {}
    const fn plain<T: Debug + Copy + Eq>() {}
    const fn shared<T: Debug + Send + Sync + 'static>() {}
    const fn cloned<T: Debug + Clone>() {}
    const fn sent<T: Debug + Send + 'static>() {}

    error::<ConfigError>();
    error::<Rejected>();
    error::<RejectReason>();
    error::<JoinError>();
    error::<Interrupted>();
    error::<Unfinished>();
    error::<InvokeAnyError<io::Error>>();
    plain::<Queue>();
    plain::<Growth>();
    plain::<Outcome>();
    plain::<RejectReason>();
    plain::<RunState>();
    plain::<Stats>();
    shared::<ThreadPool>();
    shared::<Handle>();
    shared::<Builder>();
    // A result needs only to be `Send`.
    shared::<TaskHandle<std::cell::Cell<u8>>>();
    cloned::<Handle>();
    cloned::<Saturation>();
    sent::<Task>();
    sent::<Worker>();
};

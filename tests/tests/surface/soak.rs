//! Everything at once, on one random pool after another, with an account of every task.
//!
//! Submitters race resizes, microsecond keep-alives, panics, failing spawns, cancels and shutdowns.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use fastrand::Rng;
// Unlike that of futures-executor it can nest, as it does when a submitter has to run tasks.
use pollster::block_on;

use crate::prelude::*;

const SUBMITTERS: usize = 3;
const TASKS_EACH: usize = 200;

thread_local! {
    /// Set by `before_task` for the task that follows, which clears it.
    static HOOKED: Cell<bool> = const { Cell::new(false) };
}

/// What happened to one task, by its own report.
#[derive(Default)]
struct Account {
    runs: AtomicU64,
    drops: AtomicU64,
    run_by_the_pool: AtomicBool,
    panics: bool,
}

/// What its submitter was told.
struct Receipt {
    account: Arc<Account>,
    result: Result<Option<TaskHandle<()>>, RejectReason>,
    cancelled: bool,
}

/// Submits one task in a random way. Some submit another and join it.
fn submit(pool: &Handle, rng: &mut Rng, receipts: &Log<Receipt>) {
    let account = Arc::new(Account {
        panics: rng.u8(..16) == 0,
        ..Account::default()
    });
    let (running, dropping) = (Arc::clone(&account), Arc::clone(&account));
    let held = OnDrop::new(move || _ = dropping.drops.fetch_add(1, SeqCst));
    let nested = (rng.u8(..16) == 0).then(|| (pool.clone(), rng.fork(), receipts.clone()));
    let slow = rng.u8(..32) == 0;
    let task = move || {
        let _held = held;
        running.runs.fetch_add(1, SeqCst);
        running.run_by_the_pool.store(HOOKED.take(), SeqCst);
        if let Some((pool, mut rng, receipts)) = nested {
            submit(&pool, &mut rng, &receipts);
        }
        if slow {
            let _interrupted = sleep(Duration::from_micros(50));
        }
        if running.panics {
            explode();
        }
    };
    let mut joined_as_cancelled = false;
    let offer = || match rng.u8(..9) {
        0..3 => pool.execute(task).map(|()| None),
        3..5 => pool.submit(task).map(Some),
        5 => pool.try_submit(task).map(Some),
        6 => pool
            .execute_timeout(task, Duration::from_micros(rng.u64(..100)))
            .map(|()| None),
        7 => block_on(pool.submit_async(task)).map(Some),
        _ => pool.submit(task).map(|handle| {
            joined_as_cancelled = handle.join().is_err_and(|error| error.is_cancelled());
            None
        }),
    };
    // Under `CallerRuns`, the task's panic comes out here.
    let result = catch_unwind(AssertUnwindSafe(offer)).unwrap_or(Ok(None));
    let cancelled = match (&result, rng.u8(..8)) {
        (Ok(Some(handle)), 0) => handle.cancel(),
        (Ok(Some(handle)), 1) => {
            handle.interrupt();
            false
        }
        _ => false,
    };
    assert!(
        !joined_as_cancelled || account.runs.load(SeqCst) == 0,
        "a task ran, and was reported cancelled"
    );
    let result = result.map_err(|rejected| rejected.reason());
    receipts.push(Receipt {
        account,
        result,
        cancelled,
    });
}

fn meddle(pool: &Handle, rng: &mut Rng, factory: &Factory) {
    let max = rng.usize(1..5);
    match rng.u8(..6) {
        0 | 1 => pool.resize(rng.usize(..=max), max).unwrap(),
        2 => pool
            .set_keep_alive(Duration::from_micros(rng.u64(1..50)))
            .unwrap(),
        3 => pool.set_allow_core_timeout(rng.bool()).unwrap(),
        4 => _ = pool.prestart_core_threads(),
        _ => factory.refuse(rng.u8(..3) == 0),
    }
    let stats = pool.stats();
    assert!(
        stats.active <= stats.threads && stats.largest <= 4 && stats.panicked <= stats.completed
    );
    thread::sleep(Duration::from_micros(rng.u64(..100)));
}

/// Returns how many tasks met each fate.
fn one_pool(mut rng: Rng) -> BTreeMap<String, u64> {
    let (queue, growth) = rng.choice(every_shape()).unwrap();
    let policy = rng.choice(every_policy()).unwrap();
    let may_discard = matches!(policy, Saturation::Discard | Saturation::DiscardOldest);
    let (factory, receipts) = (Factory::default(), Log::new());
    let [starts, stops, ends, after] = [(); 4].map(|()| Counter::new());
    let count_after = after.bump();
    let mut builder = sized(rng.usize(..3), 3)
        .queue(queue)
        .growth(growth)
        .on_saturation(policy)
        .keep_alive(Duration::from_micros(1))
        .on_thread_start(starts.bump())
        .on_thread_stop(stops.bump())
        .before_task(|| HOOKED.set(true))
        .after_task(move |_| {
            count_after();
            explode();
        })
        .on_terminated(ends.bump());
    if rng.u8(..4) > 0 {
        builder = builder.spawner(factory.spawner());
    }
    let pool = builder.build().unwrap();

    // In half of the pools, the shutdown comes only after the last task.
    let (shutdown_at, now) = (rng.usize(..2 * SUBMITTERS * TASKS_EACH), rng.bool());
    let submitted = Counter::new();
    let submitter = |mut rng: Rng| {
        for _ in 0..TASKS_EACH {
            match submitted.next() == shutdown_at {
                true if now => {
                    let run = |task: Task| drop(catch_unwind(AssertUnwindSafe(|| task.run())));
                    pool.shutdown_now().into_iter().for_each(run);
                }
                true => pool.shutdown(),
                false => {}
            }
            submit(&pool, &mut rng, &receipts);
        }
    };
    thread::scope(|scope| {
        let submitters = [(); SUBMITTERS]
            .map(|()| rng.fork())
            .map(|rng| scope.spawn(|| submitter(rng)));
        while !submitters.iter().all(|thread| thread.is_finished()) {
            meddle(&pool, &mut rng, &factory);
        }
    });
    // No shutdown may be needed to get the last tasks run.
    assert!(pool.wait_idle(FOREVER));
    let handle = pool.handle();
    drop(pool);

    let stats = handle.stats();
    assert_eq!(
        (stats.run_state, stats.threads, stats.queued),
        (RunState::Terminated, 0, 0)
    );
    assert_eq!(
        (starts.get(), ends.get(), after.get() as u64),
        (stops.get(), 1, stats.completed)
    );
    assert!(may_discard || stats.discarded == 0);
    audit(receipts.take(), &stats)
}

fn audit(receipts: Vec<Receipt>, stats: &Stats) -> BTreeMap<String, u64> {
    let mut fates = BTreeMap::new();
    for Receipt {
        account,
        result,
        cancelled,
    } in receipts
    {
        assert_eq!(
            account.drops.load(SeqCst),
            1,
            "a closure was leaked, or dropped twice"
        );
        let runs = account.runs.load(SeqCst);
        let fate = match (
            &result,
            cancelled,
            runs,
            account.run_by_the_pool.load(SeqCst),
        ) {
            (Err(reason), false, 0, _) => &format!("{reason:?}"),
            (Ok(_), true, 0, _) => "cancelled",
            (Ok(_), false, 0, _) => "discarded",
            (Ok(_), false, 1, false) => "run by a caller",
            (Ok(_), false, 1, true) if account.panics => "panicked",
            (Ok(_), false, 1, true) => "returned",
            _ => panic!("{runs} runs of a task with {result:?} and cancelled = {cancelled}"),
        };
        *fates.entry(fate.to_owned()).or_default() += 1;
        if let Ok(Some(handle)) = result {
            assert!(handle.is_finished());
            let error = handle
                .join()
                .err()
                .map(|error| (error.is_cancelled(), error.is_panic()));
            assert_eq!(
                error.unwrap_or_default(),
                (runs == 0, runs == 1 && account.panics)
            );
        }
    }
    let sum = |names: &[&str]| {
        names
            .iter()
            .filter_map(|&name| fates.get(name))
            .sum::<u64>()
    };
    assert_eq!(stats.completed, sum(&["returned", "panicked"]));
    assert_eq!(stats.panicked, sum(&["panicked"]));
    assert_eq!(
        stats.rejected,
        sum(&["Saturated", "ShutDown", "SpawnFailed"])
    );
    // `cancel` also says true for a task that was discarded first.
    let discarded = sum(&["discarded"])..=sum(&["discarded", "cancelled"]);
    assert!(
        discarded.contains(&stats.discarded),
        "{fates:?} against {stats:?}"
    );
    fates
}

/// Goes on until `enough`, and until each of the eight fates has come up.
fn soak(enough: impl Fn(usize) -> bool) {
    let mut totals = BTreeMap::<String, u64>::new();
    for (pools, rng) in rounds(u64::MAX).enumerate() {
        if enough(pools) {
            if totals.len() == 8 {
                return println!("{pools} pools: {totals:?}");
            }
            assert!(!enough(pools / 10), "some fate never came up: {totals:?}");
        }
        for (fate, tasks) in one_pool(rng) {
            *totals.entry(fate).or_default() += tasks;
        }
    }
}

#[apply(watched!)]
fn short() {
    soak(|pools| pools >= 400);
}

#[apply(watched!)]
#[ignore = "long"]
fn long() {
    let start = Instant::now();
    soak(|pools| pools >= 100 && start.elapsed() > Duration::from_secs(90));
}

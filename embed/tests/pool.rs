//! The pool's calls, on real threads.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::{error::Error, io, panic, thread, time::Duration};

use ctlpool_embed::{
    Cause, Config, ConfigError, Executed, Fixed, Local, Memory, Policy, Pool, RunState, Sizes, Std,
    Worker,
};

type Job = Box<dyn FnOnce() + Send>;

const PATIENCE: Duration = Duration::from_secs(120);

fn config(core: u32, max: u32, capacity: usize) -> Config {
    Config::new(Sizes::new(core, max).unwrap(), capacity)
}

fn heap(config: Config) -> Pool<Job, Std> {
    Pool::new(Std::new(), config)
}

fn fixed<M: Memory>(config: Config) -> Result<Pool<Job, Std, M>, ConfigError> {
    Pool::new_in(Box::leak(Box::default()), Std::new(), config)
}

fn end<M: Memory>(pool: &Pool<Job, Std, M>) {
    pool.shutdown();
    assert!(pool.await_termination(Some(PATIENCE)), "{pool:?}");
}

fn until(condition: impl Fn() -> bool) {
    let began = std::time::Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE);
        thread::yield_now();
    }
}

/// Keeps one worker busy until the result is dropped.
fn occupy<M: Memory>(pool: &Pool<Job, Std, M>) -> mpsc::Sender<()> {
    let (release, released) = mpsc::channel();
    let wait = move || released.recv().unwrap_or(());
    pool.execute(Box::new(wait)).unwrap();
    release
}

fn sends(sender: &mpsc::Sender<u32>, number: u32) -> Job {
    let sender = sender.clone();
    Box::new(move || sender.send(number).unwrap())
}

#[test]
fn a_full_pool_refuses_or_displaces_and_hands_back_the_rest() {
    let pool = fixed::<Fixed<4, 1>>(config(1, 1, 3).with_policy(Policy::Refuse)).unwrap();
    let (sender, ran) = mpsc::channel();
    let busy = occupy(&pool);
    (0..3).for_each(|number| pool.execute(sends(&sender, number)).unwrap());
    let refused = pool.execute(sends(&sender, 99)).unwrap_err();
    assert_eq!(refused.reason, Executed::Saturated);
    (refused.task)();
    for number in 3..10 {
        let displacing = pool.execute_with(sends(&sender, number), Policy::DiscardOldest);
        displacing.unwrap();
    }
    assert_eq!(pool.stats().queued, 3);

    pool.shutdown_now().for_each(|task| task());
    assert_eq!(Vec::from_iter(ran.try_iter()), [99, 7, 8, 9]);
    let late = pool.execute(sends(&sender, 0)).unwrap_err();
    assert_eq!(late.to_string(), "the pool is shut down");
    assert!(!pool.await_termination(Some(Duration::from_millis(1))));
    drop(busy);
    end(&pool);
}

#[test]
fn settings_must_fit_fixed_memory() {
    let error = |config| fixed::<Fixed<6, 2>>(config).err();
    assert_eq!(error(config(1, 3, 0)), Some(ConfigError::TooFewThreadSlots));
    assert_eq!(error(config(1, 2, 5)), Some(ConfigError::TooFewTaskSlots));
    let unbounded = config(1, 1, usize::MAX);
    assert_eq!(error(unbounded), Some(ConfigError::TooFewTaskSlots));
    let mut elastic = Config::elastic(unbounded.sizes);
    elastic.capacity = 1;
    assert_eq!(error(elastic), Some(ConfigError::TooFewTaskSlots));

    let pool = fixed::<Fixed<6, 2>>(config(1, 1, 5)).unwrap();
    let resized = pool.resize(Sizes::new(2, 2).unwrap());
    assert_eq!(resized, Err(ConfigError::TooFewTaskSlots));
    assert_eq!(pool.sizes().max(), 1);
}

#[test]
fn more_submitters_wait_than_fixed_memory_has_slots_for() {
    let pool = fixed::<Fixed<1, 1>>(config(1, 1, 0)).unwrap();
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..20).for_each(|_| pool.execute(Box::new(|| ())).unwrap()));
        }
    });
    end(&pool);
    assert_eq!(pool.stats().completed, 160);
}

/// Submits a binary tree of tasks from inside the pool, and runs those that come back.
fn tree<M: Memory>(pool: &Arc<Pool<Job, Std, M>>, depth: u32, leaves: &mpsc::Sender<bool>) {
    if depth == 0 {
        return leaves.send(true).unwrap();
    }
    for _ in 0..2 {
        let (inner, sender) = (Arc::clone(pool), leaves.clone());
        if let Err(rejected) = pool.execute(Box::new(move || tree(&inner, depth - 1, &sender))) {
            assert_eq!(rejected.reason, Executed::Saturated);
            assert!(matches!(rejected.cause, Some(Cause::OutOfMemory)));
            leaves.send(false).unwrap();
            (rejected.task)();
        }
    }
}

/// How many tasks came back.
fn grow_tree<M: Memory>(pool: Pool<Job, Std, M>) -> usize {
    let (sender, reports) = mpsc::channel();
    tree(&Arc::new(pool), 8, &sender);
    let (mut leaves, mut rejected) = (0, 0);
    while leaves < 256 {
        match reports.recv_timeout(PATIENCE).unwrap() {
            true => leaves += 1,
            false => rejected += 1,
        }
    }
    rejected
}

#[test]
fn tasks_that_fill_their_own_pool_do_not_deadlock() {
    for workers in [1, 3] {
        assert_eq!(grow_tree(heap(config(workers, workers, 1))), 0);
    }
    assert!(grow_tree(fixed::<Fixed<2, 1>>(config(1, 1, 1)).unwrap()) > 0);
}

#[test]
fn a_task_does_not_wait_for_its_own_pool_to_end() {
    let pool = Arc::new(heap(config(1, 1, 0)));
    let (inner, (sender, answer)) = (Arc::clone(&pool), mpsc::channel());
    let wait = move || sender.send(inner.await_termination(None)).unwrap();
    pool.execute(Box::new(wait)).unwrap();
    assert_eq!(answer.recv_timeout(PATIENCE), Ok(false));
    assert!(!pool.is_inside_task());
}

#[test]
fn a_worker_survives_panics() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic::resume_unwind(Box::new(Self));
        }
    }
    let pool = heap(config(1, 1, 8));
    let jobs: [Job; 3] = [
        Box::new(|| panic::resume_unwind(Box::new(()))),
        Box::new(|| panic::resume_unwind(Box::new(Bomb))),
        Box::new(|| ()),
    ];
    jobs.into_iter().for_each(|job| pool.execute(job).unwrap());
    end(&pool);
    let stats = pool.stats();
    assert_eq!((stats.completed, stats.panicked), (3, 2));
    assert_eq!(stats.state, RunState::Terminated);
}

#[test]
fn a_task_comes_back_if_no_thread_starts() {
    let spawners: [fn(_) -> _; 2] = [
        |_| Err(io::Error::other("no more threads")),
        |_| panic::resume_unwind(Box::new(())),
    ];
    let causes = ["no more threads", "the platform refused a thread"];
    for (spawner, cause) in spawners.into_iter().zip(causes) {
        let pool: Pool<Job, _> = Pool::new(Std::with_spawner(spawner), config(1, 1, 1));
        let rejected = pool.execute(Box::new(|| ())).unwrap_err();
        assert_eq!(rejected.reason, Executed::SpawnFailed);
        assert_eq!(rejected.source().unwrap().to_string(), cause);
        end(&pool);
    }
}

#[test]
fn the_pool_grows_and_shrinks() {
    let pool = heap(config(1, 4, 0).with_keep_alive(Duration::from_millis(1)));
    let all_running = Arc::new(Barrier::new(5));
    for _ in 0..4 {
        let all_running = Arc::clone(&all_running);
        let job = move || _ = all_running.wait();
        pool.execute(Box::new(job)).unwrap();
    }
    all_running.wait();
    until(|| (pool.stats().workers, pool.stats().idle) == (1, 1));
    pool.resize(Sizes::new(0, 1).unwrap()).unwrap();
    until(|| pool.stats().workers == 0);
}

#[test]
fn dropping_the_pool_runs_its_tasks_and_then_frees_it() {
    let platform_is_alive = Arc::new(Mutex::new(()));
    let probe = Arc::downgrade(&platform_is_alive);
    let platform = Std::with_spawner(move |worker| {
        let _captured = &platform_is_alive;
        thread::Builder::new().spawn(|| worker.run()).map(drop)
    });
    let pool: Pool<Job, _> = Pool::new(platform, config(1, 1, usize::MAX));
    let (busy, ran) = (occupy(&pool), Arc::new(AtomicUsize::new(0)));
    for _ in 0..5000 {
        let ran = Arc::clone(&ran);
        let job = move || _ = ran.fetch_add(1, SeqCst);
        pool.execute(Box::new(job)).unwrap();
    }
    drop((pool, busy));
    until(|| probe.strong_count() == 0);
    assert_eq!(ran.load(SeqCst), 5000);
}

#[test]
fn a_pool_with_finishing_sizes_runs_until_it_is_shut_down() {
    let pool = heap(Config::new(Sizes::new(1, 1).unwrap().finishing(), 0));
    (0..20).for_each(|_| pool.execute(Box::new(|| ())).unwrap());
    end(&pool);
}

#[test]
fn a_finishing_pool_accepts_only_its_own_tasks_also_after_a_resize() {
    let pool = Arc::new(heap(config(1, 1, 1)));
    let (busy, inner, (sender, leaves)) = (occupy(&pool), Arc::clone(&pool), mpsc::channel());
    pool.execute(Box::new(move || tree(&inner, 8, &sender)))
        .unwrap();
    pool.finish();
    pool.resize(Sizes::new(1, 1).unwrap()).unwrap();
    let outsider = pool.execute(Box::new(|| ())).unwrap_err();
    assert_eq!(outsider.reason, Executed::ShutDown);
    drop(busy);
    assert!(pool.await_termination(Some(PATIENCE)));
    assert_eq!(Vec::from_iter(leaves), [true; 256]);
}

/// The threads end once the pool has dropped its spawner, which it does although it lives on.
#[test]
fn max_threads_that_never_end_are_enough_for_workers_that_come_and_go() {
    assert_eq!(
        [size_of::<Worker>(), size_of::<Local>()],
        [size_of::<usize>(); 2]
    );
    let (sender, workers) = mpsc::sync_channel::<Worker>(2);
    let platform =
        Std::with_spawner(move |worker| sender.try_send(worker).map_err(|_| std::process::abort()));
    let config = config(0, 2, 0).with_keep_alive(Duration::ZERO);
    let pool =
        Pool::<Job, _, Fixed<2, 2>>::new_in(Box::leak(Box::default()), platform, config).unwrap();
    let workers = Mutex::new(workers);
    let next_worker = || workers.lock().unwrap().recv().ok();
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| std::iter::from_fn(next_worker).for_each(Worker::run));
        }
        (0..2000).for_each(|_| pool.execute(Box::new(|| ())).unwrap());
        end(&pool);
    });
    assert_eq!(pool.stats().completed, 2000);
}

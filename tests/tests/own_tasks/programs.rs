//! Ordinary programs that overflow a stack, deadlock or lose work on a pool that runs tasks inline or
//! blocks its own workers. Each is at full size, on stacks of the default size, but under `cargo ctlpool test`.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use pollster::block_on;

use crate::prelude::*;

/// A graph in which each node has ten neighbours, and all can be reached from node 0.
struct Graph {
    seen: Vec<AtomicBool>,
    visits: AtomicUsize,
}

fn neighbours(node: usize, nodes: usize) -> impl Iterator<Item = usize> {
    let far = (1..10).map(move |link| node.wrapping_mul(2_654_435_761).wrapping_add(link * 7919));
    far.chain([node + 1]).map(move |next| next % nodes)
}

impl Graph {
    const NODES: usize = scaled(600_000, 60);

    fn new() -> Self {
        Self {
            seen: (0..Self::NODES).map(|node| (node == 0).into()).collect(),
            visits: AtomicUsize::new(0),
        }
    }

    /// Returns the neighbours that nobody had seen.
    fn visit(&self, node: usize) -> impl Iterator<Item = usize> {
        self.visits.fetch_add(1, SeqCst);
        neighbours(node, Self::NODES).filter(|&next| !self.seen[next].swap(true, SeqCst))
    }
}

#[apply(watched!)]
fn a_scope_walks_a_graph() {
    fn visit<'scope>(scope: &'scope Scope<'scope, '_>, graph: &'scope Graph, node: usize) {
        for next in graph.visit(node) {
            scope.execute(move || visit(scope, graph, next)).unwrap();
        }
    }
    let (pool, graph) = (ThreadPool::fixed(4).unwrap(), Graph::new());
    pool.scope(|scope| visit(scope, &graph, 0));
    assert_eq!(graph.visits.into_inner(), Graph::NODES);
}

#[apply(watched!)]
fn submits_walk_a_graph_while_the_pool_is_dropped() {
    fn visit(pool: Handle, graph: Arc<Graph>, node: usize) {
        for next in graph.visit(node) {
            let graph = Arc::clone(&graph);
            drop(inside(&pool, move |pool| visit(pool, graph, next)));
        }
    }
    let (pool, graph) = (ThreadPool::fixed(4).unwrap(), Arc::new(Graph::new()));
    let walked = Arc::clone(&graph);
    drop(inside(&pool, |pool| visit(pool, walked, 0)));
    drop(pool);
    assert_eq!(graph.visits.load(SeqCst), Graph::NODES);
}

#[apply(watched!)]
#[cfg_attr(ctlpool, ignore = "it fills the default queue")]
fn a_chain_of_tasks_ends_under_caller_runs() {
    fn link(pool: Handle, left: usize, links: Counter) {
        links.next();
        if left > 1 {
            let next = pool.clone();
            pool.execute(move || link(next, left - 1, links)).unwrap();
        }
    }
    const LINKS: usize = 200_000;
    // From outside, while the worker is busy and the queue full.
    let builder = sized(1, 1).on_saturation(Saturation::CallerRuns);
    let (pool, links) = (builder.build().unwrap(), Counter::new());
    let gate = occupy(&pool, 1);
    while pool.try_execute(|| ()).is_ok() {}
    let (handle, counter) = (pool.handle(), links.clone());
    link(handle, LINKS, counter);
    drop((gate, pool));
    assert_eq!(links.get(), LINKS);

    // From the only worker, for which the queue is always full.
    let builder = sized(1, 1).queue(Queue::Handoff);
    let pool = builder.on_saturation(Saturation::CallerRuns).build();
    let (pool, counter) = (pool.unwrap(), links.clone());
    drop(inside(&pool, |pool| link(pool, LINKS, counter)));
    drop(pool);
    assert_eq!(links.get(), 2 * LINKS);
}

/// Submits the links of each page while it holds the lock that every other task needs.
struct Crawler {
    pool: Handle,
    pages: usize,
    seen: Mutex<HashSet<usize>>,
    submit: fn(&Handle, Box<dyn FnOnce() + Send>),
}

impl Crawler {
    fn crawl(self: Arc<Self>, page: usize) {
        let mut seen = self.seen.lock().unwrap();
        for link in neighbours(page, self.pages).filter(|&link| seen.insert(link)) {
            let crawler = Arc::clone(&self);
            (self.submit)(&self.pool, Box::new(move || crawler.crawl(link)));
        }
    }

    fn run(pool: ThreadPool, pages: usize, submit: fn(&Handle, Box<dyn FnOnce() + Send>)) {
        let crawler = Arc::new(Self {
            pool: pool.handle(),
            pages,
            seen: Mutex::new(HashSet::from([0])),
            submit,
        });
        pool.execute(|| crawler.crawl(0)).unwrap();
        assert!(pool.wait_idle(FOREVER));
        let stats = pool.stats();
        assert_eq!((stats.completed, stats.panicked), (pages as u64, 0));
    }
}

fn execute(pool: &Handle, task: Box<dyn FnOnce() + Send>) {
    pool.execute(task).unwrap();
}

#[apply(watched!)]
fn a_crawler_submits_under_its_lock() {
    Crawler::run(ThreadPool::fixed(4).unwrap(), scaled(200_000, 60), execute);
}

#[apply(watched!)]
fn a_crawler_submits_under_its_lock_with_a_small_brake() {
    let pool = elastic(4, 16).build().unwrap();
    Crawler::run(pool, scaled(3000, 60), execute);
}

#[apply(watched!)]
fn a_crawler_awaits_room_under_its_lock() {
    let pool = elastic(4, 16).build().unwrap();
    Crawler::run(pool, scaled(3000, 60), |pool, task| {
        block_on(pool.execute_async(task)).unwrap();
    });
}

#[apply(watched!)]
#[cfg_attr(ctlpool, ignore = "it fills the default queue")]
fn a_task_that_resubmits_itself_and_an_outsider_that_fills_the_queue_both_get_on() {
    fn tick(pool: Handle, ticks: Counter) {
        ticks.next();
        if !pool.is_shutdown() {
            pool.clone().execute(|| tick(pool, ticks)).unwrap();
        }
    }
    const TASKS: usize = 200_000;
    let (pool, ticks, runs) = (
        ThreadPool::fixed(1).unwrap(),
        Counter::new(),
        Counter::new(),
    );
    let (gate, counter) = (Gate::new(), ticks.clone());
    let handle = pool.handle();
    pool.execute(gate.then(|| tick(handle, counter))).unwrap();
    let run = runs.bump();
    let flood = move |pool: Handle| (0..TASKS).try_for_each(|_| pool.execute(run.clone()));
    let handle = pool.handle();
    let outsider = background(move || flood(handle));
    until("the queue is full", || pool.stats().queued >= 65_536);
    gate.open();
    outsider.join().unwrap();
    until("the queued tasks have run", || runs.get() == TASKS);
    let so_far = ticks.get();
    until("the task goes on", || ticks.get() > so_far);
}

/// Each task on a pool of the ring submits two to the next, down to `DEPTH`.
fn ring(pools: &[ThreadPool]) {
    const DEPTH: u32 = scaled(14, 4);
    fn hop(ring: Arc<[Handle]>, depth: u32, hops: Counter) {
        hops.next();
        for _ in (0..2).filter(|_| depth < DEPTH) {
            let (next, hops) = (Arc::clone(&ring), hops.clone());
            let pool = &ring[(depth as usize + 1) % ring.len()];
            pool.execute(move || hop(next, depth + 1, hops)).unwrap();
        }
    }
    let (ring, hops) = (
        pools.iter().map(ThreadPool::handle).collect(),
        Counter::new(),
    );
    let counter = hops.clone();
    pools[0].execute(|| hop(ring, 0, counter)).unwrap();
    until("every task has run", || hops.get() == (2 << DEPTH) - 1);
}

#[apply(watched!)]
fn pools_whose_tasks_submit_to_each_other_end() {
    for (pools, threads) in [(2, 1), (2, 3), (3, 1), (3, 2)] {
        still_alive(format!("{pools} pools of {threads}"));
        let build = |_| elastic(threads, 2048).build().unwrap();
        ring(&Vec::from_iter((0..pools).map(build)));
    }
}

#[apply(watched!)]
fn a_tree_of_tasks_outlives_the_drop_of_its_pool() {
    fn tree(pool: Handle, depth: u32, runs: Counter) {
        runs.next();
        for _ in (0..2).filter(|_| depth > 0) {
            let runs = runs.clone();
            drop(inside(&pool, move |pool| tree(pool, depth - 1, runs)));
        }
    }
    let presets = [
        ThreadPool::single(),
        ThreadPool::default(),
        ThreadPool::cached(),
    ];
    for pool in presets {
        let runs = Counter::new();
        let counter = runs.clone();
        drop(inside(&pool, |pool| {
            until("the pool is dropped", || pool.is_shutdown());
            tree(pool, 8, counter);
        }));
        drop(pool);
        assert_eq!(runs.get(), 511);
    }
}

#[apply(watched!)]
fn the_caller_learns_that_shutdown_now_cut_its_scope_short() {
    fn stopped_after_38<'s>(pool: &Handle, scope: &'s Scope<'s, '_>, runs: &Counter) {
        let gate = Gate::new();
        (0..38).for_each(|_| scope.execute(runs.bump()).unwrap());
        scope.execute(gate.stop()).unwrap();
        (39..1000).for_each(|_| scope.execute(runs.bump()).unwrap());
        gate.await_arrivals(1);
        assert!(pool.shutdown_now().is_empty());
    }
    let (pool, runs) = (ThreadPool::single(), Counter::new());
    let ended = pool.try_scope(|scope| stopped_after_38(&pool, scope, &runs));
    assert!(ended.unwrap_err().is_cancelled());
    assert_eq!(runs.get(), 38);

    let pool = ThreadPool::single();
    let panic = catch_unwind(|| pool.scope(|scope| stopped_after_38(&pool, scope, &runs)));
    assert_eq!(panic.unwrap_err().downcast_ref(), Some(&fuzz::SCOPE_PANIC));
}

#[apply(watched!)]
#[cfg_attr(ctlpool, ignore = "it fills the default queue")]
fn the_default_pool_takes_a_scope_of_300_000_items() {
    let pool = ThreadPool::default();
    let gate = occupy(&pool, pool.stats().max_threads);
    let handle = pool.handle();
    let scope = background(move || {
        let pool = handle;
        let mut items = vec![0_u8; 300_000];
        pool.scope(|scope| {
            let mut items = items.iter_mut();
            items.try_for_each(|item| scope.execute(|| *item += 1))
        })
        .map(|()| items)
    });
    until("the scope has stretched", || pool.stats().queued > 70_000);
    gate.open();
    assert!(scope.join().unwrap() == [1; 300_000]);
}

/// More than the default queue takes before it slows its submitters down.
const MANY: usize = 70_000;

#[apply(watched!)]
#[cfg_attr(ctlpool, ignore = "it fills the default queue")]
fn a_thread_or_a_task_of_another_pool_submits_many_under_a_lock_that_they_need() {
    fn submit(pool: Handle) -> usize {
        let count = Arc::new(Mutex::new(0));
        let held = count.lock().unwrap();
        for count in std::iter::repeat_n(Arc::clone(&count), MANY) {
            pool.execute(move || *count.lock().unwrap() += 1).unwrap();
        }
        drop(held);
        assert!(pool.wait_idle(FOREVER));
        *count.lock().unwrap()
    }
    let (pool, other) = (ThreadPool::default(), ThreadPool::single());
    assert_eq!(submit(pool.handle()), MANY);
    let handle = pool.handle();
    assert_eq!(
        other.submit(|| submit(handle)).unwrap().join().unwrap(),
        MANY
    );
}

#[apply(watched!)]
fn a_thread_submits_many_and_only_then_reads_a_bounded_channel() {
    let (pool, (results, inbox)) = (ThreadPool::default(), std::sync::mpsc::sync_channel(8));
    for results in std::iter::repeat_n(results, MANY) {
        pool.execute(move || results.send(()).unwrap()).unwrap();
    }
    assert_eq!(inbox.iter().count(), MANY);
}

#[apply(watched!)]
#[cfg_attr(ctlpool, ignore = "it fills the default queue")]
fn a_task_waits_for_a_thread_of_its_own_which_submits() {
    let (pool, runs) = (ThreadPool::single(), Counter::new());
    let run = runs.bump();
    let submit =
        |pool: Handle| thread::spawn(move || (0..MANY).try_for_each(|_| pool.execute(run.clone())));
    inside(&pool, |pool| submit(pool).join().unwrap().unwrap())
        .join()
        .unwrap();
    drop(pool);
    assert_eq!(runs.get(), MANY);
}

#[apply(watched!)]
fn ten_thousand_tasks_each_join_the_one_before() {
    let pool = ThreadPool::fixed(2).unwrap();
    let gate = occupy(&pool, 1);
    let chain = inside(&pool, move |pool| {
        let first = pool.submit(|| 0).unwrap();
        let link =
            |before: TaskHandle<usize>, _| pool.submit(|| before.join().unwrap() + 1).unwrap();
        let last = (0..10_000).fold(first, link);
        // The other worker comes free only once this one has gone as deep as it will.
        let own = pool.clone();
        thread::spawn(move || {
            while own.stats().queued > 10_001 - 64 {
                thread::yield_now();
            }
            gate.open();
        });
        last.join().unwrap()
    });
    assert_eq!(chain.join().unwrap(), 10_000);
}

//! A joiner that runs the tasks of the scopes inside the task that it joins.

use super::lease::wait_for_another_worker;
use super::prelude::*;

/// One worker runs `forker`, and the other joins it.
fn join_on_two_workers(queue: Queue, forker: impl FnOnce(&Handle) + Send + 'static) {
    let (pool, gate) = (sized(2, 2, queue).build().unwrap(), Gate::new());
    let (wait, own_pool) = (gate.waiter(), pool.handle());
    let forker = pool.submit(move || {
        wait();
        forker(&own_pool);
    });
    let joiner = hold(&pool, |_| forker.unwrap().join().unwrap());
    race(|| [joiner, gate].iter().for_each(Gate::open));
    assert_eq!(pool.stats().completed, 3);
}

#[test]
fn a_joiner_runs_a_leased_descendant() {
    let model = Model::reaching(&["ran"]).preemptions(2, 3);
    model.check(|| join_on_two_workers(Unbounded, wait_for_another_worker));
}

#[test]
fn a_joiner_runs_a_shared_descendant() {
    let model = Model::reaching(&["ran"]).preemptions(2, 3);
    model.check(|| join_on_two_workers(Bounded(1), wait_for_another_worker));
}

#[test]
fn a_joiner_against_the_forker() {
    const RUNNERS: &[&str] = &["by the forker", "by the joiner"];
    Model::reaching(RUNNERS).preemptions(2, 3).check(|| {
        join_on_two_workers(Unbounded, |pool| {
            let (job, forker) = (Job::new(), world::this_thread());
            let note = move || reach(RUNNERS[usize::from(world::this_thread() != forker)]);
            pool.scope(|scope| scope.execute(job.doing(note))).unwrap();
            assert_eq!(job.fate(), Ran);
        });
    });
}

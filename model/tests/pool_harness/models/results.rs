//! Results in the order in which they come: task sets, maps and `invoke_any`.

use ctlpool::TaskSet;

use super::prelude::*;

fn take_two_results(next: fn(&mut TaskSet<u8>) -> Option<u8>) {
    Model::reaching(SLEPT_OR_NOT)
        .preemptions(2, 3)
        .check(move || {
            let pool = sized(1, 1, Unbounded).build().unwrap();
            let gate = occupy(&pool);
            let handles = [1, 2].map(|result| pool.submit(move || result).unwrap());
            race(|| {
                gate.open();
                let mut set = TaskSet::from_iter(handles);
                let results = noting_sleep(|| [(); 3].map(|()| next(&mut set)));
                assert_eq!(results[2], None);
                assert_eq!(results[0].unwrap() + results[1].unwrap(), 3);
            });
        });
}

#[test]
fn a_set_gives_a_thread_each_result_once() {
    take_two_results(|set| set.join_next().map(Result::unwrap));
}

#[test]
fn a_set_gives_a_future_each_result_once() {
    take_two_results(|set| block_on(set.join_next_async()).map(Result::unwrap));
}

/// The interrupt wakes the task's watcher, which must watch again.
#[test]
fn an_interrupt_against_the_end_of_a_task_in_a_set() {
    Model::reaching(&["true", "false"]).check(|| {
        let (pool, gate) = (sized(1, 1, Unbounded).build().unwrap(), Gate::new());
        let wait = gate.waiter();
        let task = pool.submit(move || {
            wait();
            interrupted()
        });
        let mut set = TaskSet::from_iter([task.unwrap()]);
        race(|| {
            gate.open();
            set.cancel_all();
        });
        reach(&set.join_next().unwrap().unwrap().to_string());
        assert!(set.join_next().is_none());
    });
}

/// The consumer is the pool's only worker, so it must wake to run the task.
#[test]
fn a_worker_runs_a_task_of_its_set_that_is_queued_late() {
    Model::reaching(SLEPT_OR_NOT).preemptions(2, 3).check(|| {
        let (pool, job) = (sized(1, 1, Unbounded).build().unwrap(), Job::new());
        let (task, handle) = pool.bare_host(false).loose_task(job.task());
        let gate = hold(&pool, |_| {
            let mut set = TaskSet::from_iter([handle]);
            noting_sleep(|| set.join_next()).unwrap().unwrap();
        });
        race(|| {
            gate.open();
            pool.execute_task(task).unwrap();
        });
        assert_eq!(job.fate(), Ran);
    });
}

#[test]
fn a_map_waits_for_a_busy_worker() {
    Model::reaching(SLEPT_OR_NOT).preemptions(2, 3).check(|| {
        let pool = sized(1, 1, Handoff).build().unwrap();
        let gate = occupy(&pool);
        race(|| {
            gate.open();
            let doubles = pool.map([21], |number| 2 * number).map(Result::unwrap);
            assert_eq!(noting_sleep(|| doubles.collect::<Vec<_>>()), [42]);
        });
    });
}

/// No item ends, so only room can make the map read the second.
#[test]
fn a_map_waits_for_room() {
    Model::reaching(&["2 read"]).preemptions(2, 3).check(|| {
        let (pool, reads) = (sized(1, 1, Handoff).build().unwrap(), Calls::new());
        let (busy, gate, end) = (occupy(&pool), Gate::new(), Gate::new());
        let (count, wait, stay) = (reads.hook(), gate.waiter(), end.waiter());
        let input = (0..2).inspect(move |_| (wait(), count()).1);
        let consumer = spawn_on(&pool, |pool| {
            pool.map(input, move |_| stay()).flatten().count()
        });
        race(|| [gate, busy].iter().for_each(Gate::open));
        reach(&format!("{} read", reads.count()));
        end.open();
        assert_eq!(consumer.join(), 2);
    });
}

//! The code of `docs/host.md` and `docs/kit.md` that is not the host itself.

use std::{io, sync::Arc, time::Duration};

use ctlpool_core::*;
use ctlpool_model::kit::{Body, Kept, Kit, Subject};
use ctlpool_model::{Budget, Limits, Scenario, Shutdowns, Verdict, explore};
use ctlpool_sim::thread;

use crate::minimal::{Call, Pool, Task, Worker};

fn start_thread(worker: Worker) -> io::Result<()> {
    let life = RunWorker::new(worker.start);
    thread::Builder::new().spawn(move || drive(life, &mut worker.into_host()))?;
    Ok(())
}

/// Gives the task back unless it was accepted.
fn execute(pool: &Arc<Pool>, task: Task) -> Result<(), Task> {
    let mut call = Call::new(pool, Some(task));
    drive(Execute::new(Policy::Block), &mut call);
    call.submitted.map_or(Ok(()), Err)
}

fn shutdown(pool: &Arc<Pool>) {
    drive(Shutdown::GRACEFUL, &mut Call::new(pool, None));
}

#[test]
fn it_runs_tasks() -> Result<(), SizeError> {
    let pool = Pool::new(Sizes::new(2, 4)?, 8, Duration::from_secs(60), start_thread);
    let (report, results) = std::sync::mpsc::channel();
    for number in 1..=100 {
        let report = report.clone();
        assert!(execute(&pool, Box::new(move || report.send(number).unwrap())).is_ok());
    }
    shutdown(&pool);
    assert!(execute(&pool, Box::new(|| ())).is_err());
    drop(report);
    assert_eq!(results.iter().sum::<u32>(), 5050);
    Ok(())
}

struct UnderTest(Arc<Pool>);

impl Subject for UnderTest {
    fn call(&self, task: Option<Task>, body: Body<'_>) -> Kept {
        let mut call = Call::new(&self.0, task);
        body(&mut call);
        Kept {
            submitted: call.submitted,
            drained: call.drained,
        }
    }

    fn store_sizes(&self, sizes: Sizes) {
        self.0.lock().sizes = sizes;
    }
}

fn kit() -> Kit {
    Kit::new(|setup| {
        let spawner = move |worker| match setup.spawns_fail {
            true => Err(io::Error::other("no more threads")),
            false => start_thread(worker),
        };
        UnderTest(Pool::new(
            setup.sizes,
            setup.capacity,
            setup.keep_alive,
            spawner,
        ))
    })
}

#[test]
fn the_host_keeps_the_contract() {
    kit().assert();
}

#[test]
fn the_host_keeps_the_contract_under_every_schedule() {
    println!("{}", kit().explore().unwrap());
}

#[test]
fn my_settings_hold_under_every_schedule() -> Result<(), Box<dyn std::error::Error>> {
    let scenario = Scenario {
        capacity: 1,
        policy: Policy::Block,
        submitters: 2,
        shutdown: Shutdowns::Graceful,
        spawn_failures: Budget::UpTo(1),
        ..Scenario::new(Sizes::new(1, 2)?)
    };
    match explore(&scenario, Limits::default())?.verdict {
        Verdict::Holds => Ok(()),
        Verdict::Violated(trace) => panic!("{trace}"),
        Verdict::Incomplete(limit) => panic!("the search reached its limit of {limit:?}"),
    }
}

#[test]
fn a_host_that_traces_nothing_does_not_conform() {
    let violation = kit().traced().fuzz(&[1]).unwrap_err();
    assert!(
        violation.to_string().contains("`conformance`"),
        "{violation}"
    );
}

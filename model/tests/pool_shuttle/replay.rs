//! A failure prints a schedule that replays.

use std::env;
use std::process::Command;

use ctlpool::Queue;

use crate::checker::REPLAY;
use crate::harness::model::Model;
use crate::harness::props::{sized, spawn_on};

/// Set for the process in which the model below is to run.
const CHILD: &str = "CTLPOOL_REPLAY_TEST";

/// Wrongly expects that three submitters never fill a queue of one.
fn failing_model() {
    Model::reaching(&[]).noisy().check(|| {
        let pool = sized(1, 1, Queue::Bounded(1)).build().unwrap();
        let submitters = [(); 3].map(|()| spawn_on(&pool, |pool| pool.execute(|| ())));
        for submitter in submitters {
            submitter.join().expect("planned failure");
        }
    });
}

fn run_child(replay: Option<&str>) -> String {
    let output = Command::new(env::current_exe().unwrap())
        .args([
            "--exact",
            "replay::a_printed_schedule_replays",
            "--nocapture",
        ])
        .env(CHILD, "1")
        .envs(replay.map(|schedule| (REPLAY, schedule)))
        .output()
        .unwrap();
    let report = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success(), "{report}");
    assert!(report.contains("planned failure"), "{report}");
    report
}

fn trace(report: &str) -> Vec<&str> {
    let steps = report.lines().filter(|line| line.contains("  thread "));
    steps.collect()
}

#[test]
fn a_printed_schedule_replays() {
    if env::var_os(CHILD).is_some() {
        return failing_model();
    }
    let found = run_child(None);
    let (_, rest) = found.split_once("failing schedule:\n\"").unwrap();
    let replayed = run_child(rest.split('"').next());
    assert!(replayed.contains("execution 1 panicked"), "{replayed}");
    assert!(trace(&found).len() > 20, "{found}");
    assert_eq!(trace(&found), trace(&replayed));
}

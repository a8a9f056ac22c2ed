//! The simulator, as a user sees it.

mod fairness;
mod panics;
mod pools;
mod primitives;
mod reports;
mod search;
mod statics;
mod time;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use ctlpool_sim::{Failure, FailureKind, Sim};

/// Expects `sim` to fail with `kind`, and the failure's schedule to fail in the same way.
#[track_caller]
fn fails(sim: Sim, kind: FailureKind, program: fn()) -> Failure {
    let failure = sim.run(program).expect_err("the search should fail");
    assert_eq!(failure.kind(), kind, "{failure}");
    let again = Sim::new().replay(failure.schedule()).run(program);
    let again = again.expect_err("the replay should fail");
    assert_eq!(again.kind(), kind, "{again}");
    assert_eq!(again.schedule(), failure.schedule());
    assert_eq!(again.panic_message(), failure.panic_message());
    failure
}

/// Every value that `program` returns under `sim`.
#[track_caller]
fn outcomes<T: Ord + Send + 'static>(sim: Sim, program: fn() -> T) -> Vec<T> {
    let seen = Arc::new(Mutex::new(BTreeSet::new()));
    let shared = Arc::clone(&seen);
    sim.check(move || {
        let outcome = program();
        shared.lock().unwrap().insert(outcome);
    });
    let seen = std::mem::take(&mut *seen.lock().unwrap());
    seen.into_iter().collect()
}

fn every_schedule() -> Sim {
    Sim::new().exhaustive(2)
}

#[track_caller]
fn assert_says(failure: &Failure, phrases: &[&str]) {
    for phrase in phrases {
        assert!(
            failure.to_string().contains(phrase),
            "no {phrase:?} in:\n{failure}"
        );
    }
}

#[track_caller]
fn holds_in_both_worlds(program: fn()) {
    program();
    assert!(every_schedule().check(program).is_exhaustive());
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

/// Runs the ignored test `name` in a process of its own, and returns all that it printed.
fn output_of(name: &str, variables: &[(&str, &str)]) -> String {
    let mut test = std::process::Command::new(std::env::current_exe().unwrap());
    test.args(["--ignored", "--show-output", "--exact", name]);
    test.envs([("IN_A_CHILD", "1"), ("RUST_BACKTRACE", "0")])
        .envs(variables.iter().copied());
    let output = test.output().unwrap();
    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
}

fn in_a_child() -> bool {
    std::env::var_os("IN_A_CHILD").is_some()
}

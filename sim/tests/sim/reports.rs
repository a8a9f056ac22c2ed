//! What a pass and a panic's trace say, and the environment variables.

use ctlpool_sim::FailureKind::Panic;
use ctlpool_sim::sync::Mutex;
use ctlpool_sim::sync::atomic::{AtomicI32, AtomicUsize, Ordering::SeqCst};
use ctlpool_sim::{Sim, thread};

use crate::{assert_says, fails, in_a_child, output_of};

const LINE: u32 = line!();

/// Loses an update, and takes many more steps before it notices.
fn early_race() {
    let (balance, noise) = (AtomicI32::new(-5), AtomicUsize::new(0));
    let deposit = || balance.store(balance.load(SeqCst) + 1, SeqCst);
    let chatter = || (0..40).for_each(|_| _ = noise.fetch_add(1, SeqCst));
    chatter();
    thread::scope(|scope| drop([scope.spawn(deposit), scope.spawn(deposit)]));
    chatter();
    let log = Mutex::new(());
    let _guard = log.lock();
    assert_eq!(balance.into_inner(), -3);
}

#[test]
fn a_trace_keeps_the_race_and_marks_the_panic() {
    let failure = fails(Sim::new(), Panic, early_race);
    let (report, at) = (failure.to_string(), |offset| {
        format!("{}:{}", file!(), LINE + offset)
    });
    println!("{report}");
    let (load, store) = (
        format!("`load` at {} on AtomicI32: reads -5", at(5)),
        format!("`store` at {}", at(5)),
    );
    assert_eq!(
        (
            report.matches(&load).count(),
            report.matches(&store).count()
        ),
        (2, 2)
    );
    let (lock, panic) = (
        format!("on the Mutex made at {}", at(10)),
        format!("panics at {}", at(12)),
    );
    assert_says(
        &failure,
        &[
            "-5 -> -4",
            "-4 -> -4",
            "is preempted",
            "more steps)",
            &lock,
            &panic,
        ],
    );
    assert!(report.lines().count() < 40);
}

#[test]
#[ignore = "another test runs it in a child process"]
fn passes() {
    if in_a_child() {
        ctlpool_sim::check(|| thread::spawn(|| ()).join().unwrap());
        Sim::new().executions(3).check(|| ());
        Sim::new().exhaustive(1).check(|| ());
    }
}

#[test]
#[ignore = "another test runs it in a child process"]
fn races() {
    if in_a_child() {
        ctlpool_sim::check(early_race);
    }
}

#[test]
fn a_pass_prints_one_line_and_the_environment_sets_what_the_test_does_not() {
    let output = output_of(
        "reports::passes",
        &[("CTLPOOL_EXECUTIONS", " 1,200 "), ("CTLPOOL_SEED", "")],
    );
    let lines: Vec<_> = output
        .lines()
        .filter_map(|line| line.strip_prefix("ctlpool-sim: "))
        .collect();
    let unseen = "std's own atomics, locks and `Arc` were not seen.";
    let expected = [
        format!("1200 executions passed: a sample of the schedules, not all of them. {unseen}"),
        format!("3 executions passed: a sample of the schedules, not all of them. {unseen}"),
        format!("1 execution passed: every schedule. {unseen}"),
    ];
    assert_eq!(lines, expected, "{output}");
    let output = output_of("reports::passes", &[("CTLPOOL_SEED", "lucky")]);
    assert!(
        output.contains("CTLPOOL_SEED must be a whole number"),
        "{output}"
    );
}

#[test]
fn the_environment_gives_a_seed_or_a_replay() {
    let failure = |seed| Sim::new().seed(seed).run(early_race).unwrap_err();
    let seed = (1..)
        .find(|&seed| failure(seed).executions() > failure(0).executions())
        .unwrap();
    let output = output_of("reports::races", &[("CTLPOOL_SEED", &seed.to_string())]);
    assert!(output.contains(&failure(seed).to_string()), "{output}");
    let (schedule, none) = (
        failure(seed).schedule().to_owned(),
        ("CTLPOOL_EXECUTIONS", "0"),
    );
    let output = output_of("reports::races", &[("CTLPOOL_REPLAY", &schedule), none]);
    assert!(
        output.contains("Found in execution 1.") && output.contains(&schedule),
        "{output}"
    );
}

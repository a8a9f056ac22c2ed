//! The verdicts on the gallery's tests, whose names say what they must be.

use std::path::Path;

use crate::{Run, text};

pub fn is_deep() -> bool {
    std::env::var_os("CTLPOOL_DEEP").is_some()
}

/// With `CTLPOOL_DEEP`, `args` is run without `quick`.
pub fn run(quick: &str, args: &str) -> Run {
    let quick = if is_deep() { "" } else { quick };
    crate::run(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("gallery"),
        &format!("{quick} {args}"),
    )
}

#[test]
fn every_bug_is_found_with_the_defaults_and_replays() {
    let tests = run("", "--json --test bugs ::bug").exits(1).tests();
    assert!(tests.len() >= 40);
    for test in tests {
        let name = text(&test, "name");
        let kind = name.split("::").next().unwrap().replace('_', "");
        assert_eq!(text(&test, "kind").to_lowercase(), kind, "{test:#}");
        let (_, command) = text(&test, "report")
            .rsplit_once("cargo ctlpool test")
            .unwrap();
        let again = &run("", &format!("--json {command}")).exits(1).tests()[0];
        assert_eq!(
            (&again["kind"], &again["schedule"]),
            (&test["kind"], &test["schedule"]),
            "{name}"
        );
    }
}

#[test]
fn every_repair_passes() {
    run("--work 200ms", "--test bugs ::repaired").exits(0);
}

#[test]
fn a_lost_update_among_a_runtimes_steps_is_found_on_every_seed() {
    for seed in 1..=5 {
        let tests =
            "lost_update_in_tokio::bug lost_update_in_a_pool::bug lost_update_in_rayon::bug";
        run("", &format!("--test bugs --seed {seed} -- {tests}")).prints(&["0 passed; 3 failed"]);
    }
}

#[test]
fn verdicts_are_as_the_modules_say() {
    for test in run("--work 200ms", "--json --test verdicts --test closures")
        .exits(1)
        .tests()
    {
        let module = text(&test, "name").split("::").next().unwrap();
        assert_eq!(
            text(&test, "status"),
            module.replace("once", "ok"),
            "{test:#}"
        );
        assert!(module != "once" || test["executions"] == 1, "{test:#}");
    }
}

#[test]
fn unchecked_tests_name_their_causes() {
    run("", "--test verdicts a_child")
        .exits(3)
        .prints(&["test unchecked::a_child_process ... unchecked (it waits for a child process)"]);
}

#[test]
fn reports_name_lines_holders_and_stores() {
    let tests = "order_of_std_locks::bug lost_tokio_notify::bug taken_twice::bug flag_published_with_relaxed::bug behind_a_relaxed_flag::bug";
    run("", &format!("--test bugs -- {tests}")).prints(&[
        "waits in `Mutex::lock` at tests/bugs/deadlock.rs:",
        "for the lock allocated at tests/bugs/deadlock.rs:",
        "held by thread 2 since tests/bugs/deadlock.rs:",
        "`Notify::notify_waiters` at tests/bugs/deadlock.rs:",
        "double free: thread",
        "allocation of 8 bytes by main at tests/bugs/use_after_free.rs:",
        "write by thread 1 at src/lib.rs:",
        "reads the initial 0, and misses 7, stored by thread 1 at tests/bugs/panic.rs:",
    ]);
    let report = run("", "--test verdicts an_error").stdout;
    assert_eq!(report.matches("printed once").count(), 1, "{report}");
}

#[test]
fn a_closures_failure_replays_by_the_command() {
    let report = run("", "--test closures two_checks")
        .exits(1)
        .prints(&["an update is lost"])
        .stdout;
    let command = report
        .lines()
        .find_map(|line| line.trim().strip_prefix("cargo ctlpool test"))
        .unwrap();
    run("", command)
        .exits(1)
        .prints(&["an update is lost", "Found in execution 1."]);
}

#[test]
fn checks_can_be_turned_off() {
    run(
        "",
        "--test bugs --executions 100 --no-races write_under_a_read_lock::bug",
    )
    .exits(0);
    run(
        "",
        "--test bugs --executions 200 --no-weak-memory dekker_without_fences::bug",
    )
    .exits(0);
    run(
        "",
        "--test bugs --executions 200 --stalls 0 retry_after_a_timeout::bug",
    )
    .exits(0);
}

#[test]
fn the_kit_passes_a_host_on_std_and_catches_planted_bugs() {
    let few = "-- a_host_on_std a_push_that_checks_for_room a_close_that_wakes_one";
    run(
        "",
        &format!("--test kit {}", if is_deep() { "" } else { few }),
    )
    .exits(0);
}

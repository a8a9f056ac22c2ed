//! `ctlpool-check`, as a user runs it.

use std::{fs, process::Command};

use serde_json::Value;

struct Ran {
    status: i32,
    out: String,
    err: String,
}

fn check(args: &str) -> Ran {
    run(Command::new(env!("CARGO_BIN_EXE_ctlpool-check")).args(args.split_whitespace()))
}

fn run(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    Ran {
        status: output.status.code().unwrap(),
        out: String::from_utf8(output.stdout).unwrap(),
        err: String::from_utf8(output.stderr).unwrap(),
    }
}

fn json(args: &str) -> (i32, Value) {
    let ran = check(&format!("{args} --json"));
    assert_eq!(ran.err, "");
    (ran.status, serde_json::from_str(&ran.out).unwrap())
}

const FAULT_A: &str = "--core 1 --max 1 --submitters 2 --shutdown graceful";

#[test]
fn a_scenario_that_holds_exits_0() {
    let (status, report) = json("--submitters 4 --core 1 --max 4 --queue 1 --shutdown graceful");
    assert_eq!((status, report["verdict"].as_str()), (0, Some("holds")));
    assert!(report["states"].as_u64().unwrap() > 1_000);
    assert_eq!(report.get("trace"), None);
}

#[test]
fn a_verdict_names_what_it_did_not_reach() {
    let flags = "--core 1 --max 2 --queue 1 --tasks 3";
    assert_eq!(
        json(flags).1["never_reached"],
        serde_json::json!(["saturation"])
    );
    assert!(check(flags).out.contains("\n  saturation "));
}

#[test]
fn no_reduction_stores_more_states_for_the_same_verdict() {
    let (reduced, full) = (json(FAULT_A), json(&format!("{FAULT_A} --no-reduction")));
    assert_eq!((reduced.0, full.0), (0, 0));
    assert!(reduced.1["states"].as_u64() < full.1["states"].as_u64());
}

#[test]
fn a_violation_exits_1_with_its_property_and_trace() {
    let (status, report) = json(&format!("--protocol jdk {FAULT_A}"));
    assert_eq!((status, report["verdict"].as_str()), (1, Some("violated")));
    assert_eq!(report["property"], "no-stranded-task");
    let last = report["trace"].as_array().unwrap().last().unwrap();
    assert_eq!(
        (&last["ctl"], &last["queue"][0]),
        (&"SHUTDOWN 0".into(), &"b1".into())
    );

    let table = check(&format!("--protocol jdk {FAULT_A}")).out;
    let mut rows = table.lines().filter(|line| line.starts_with('|'));
    assert!(
        rows.next().is_some_and(|header| header.len() <= 100),
        "{table}"
    );
}

#[test]
fn each_limit_exits_3() {
    for (limit, flag) in [
        ("--max-states 100", "--max-states"),
        ("--max-memory 1", "--max-memory"),
    ] {
        let (status, report) = json(&format!("--core 9 --submitters 200 --tasks 200 {limit}"));
        assert_eq!(
            (status, report["verdict"].as_str()),
            (3, Some("incomplete"))
        );
        assert_eq!(report["limit"], flag);
    }
    let suite = check("--max-states 10");
    assert_eq!(suite.status, 3);
    assert!(!suite.out.contains("holds"));
}

#[test]
fn nonsense_exits_2_and_names_the_flag() {
    for (args, flag) in [
        ("--core 3 --max 2", "--max"),
        ("--max 0", "--max"),
        ("--max 536870912", "--max"),
        ("--core -1", "--core"),
        ("--policy shrug", "--policy"),
        ("--queue 0", "--queue"),
        ("--growth fast", "--growth"),
        ("--shutdown later", "--shutdown"),
        ("--submitters 256", "--submitters"),
        ("--spawn-failures many", "--spawn-failures"),
        ("--resize 3,2", "--resize"),
        ("--resize 3", "--resize"),
        ("--protocol go", "--protocol"),
        ("--protocol jdk --policy block", "--policy"),
        ("--protocol jdk --growth threads-first", "--growth"),
        ("--protocol jdk --resize 1,2", "--resize"),
        ("--protocol jdk --resize-queue 1", "--resize-queue"),
        ("--protocol jdk --drop", "--drop"),
        ("--plain-host --scoped 1", "--scoped"),
        ("--resize-queue 0", "--resize-queue"),
        ("--nested -1", "--nested"),
        ("--replay no/such/folder", "--replay"),
        ("--protocol jdk --suite deep", "--suite"),
        ("--shard 0/2", "--shard"),
        ("--shard 3/2", "--shard"),
        ("--shard 999/999", "--shard"),
        ("--shard 1/2 --core 1", "--shard"),
        ("--max-states 0", "--max-states"),
        ("--graph nothing", "--graph"),
        ("--junit no/such/folder/report.xml", "--junit"),
    ] {
        let ran = check(args);
        assert_eq!((ran.status, ran.out.as_str()), (2, ""), "{args}");
        assert!(ran.err.contains(flag), "{args}: {}", ran.err);
    }
}

#[test]
fn values_work_as_people_type_them() {
    let typed =
        check("--list --policy Discard_Oldest --growth THREADSFIRST --queue Handoff --max 2");
    let clean = "--core 2 --max 2 --growth threads-first --queue handoff --policy discard-oldest";
    assert_eq!(typed.out, format!("{clean} --submitters 1\n"));
}

#[test]
fn each_listed_scenario_reads_back_as_itself() {
    for flags in check("--list").out.lines() {
        assert_eq!(check(&format!("--list {flags}")).out.trim_end(), flags);
    }
}

#[test]
fn the_shards_are_a_partition_of_the_suite() {
    let lines = |text: String| {
        let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
        lines.sort();
        lines
    };
    let shards = (1..=3)
        .map(|part| check(&format!("--list --shard {part}/3")).out)
        .collect();
    assert_eq!(lines(shards), lines(check("--list").out));
}

#[test]
fn a_suite_reports_each_scenario() {
    let (status, report) = json("--suite quick --shard 2/4");
    assert_eq!((status, report["verdict"].as_str()), (0, Some("holds")));
    let listed = check("--suite quick --shard 2/4 --list").out;
    let reported = report["scenarios"].as_array().unwrap().iter();
    assert!(
        reported
            .map(|each| each["scenario"].as_str().unwrap())
            .eq(listed.lines())
    );
}

#[test]
fn junit_tells_passes_failures_and_limits_apart() {
    let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/ctlpool-check.xml");
    let report = |args: &[&str]| {
        let ran = run(Command::new(env!("CARGO_BIN_EXE_ctlpool-check"))
            .args(args)
            .args(["--junit", path]));
        let xml = fs::read_to_string(path).unwrap();
        (
            ran.status,
            ["<testcase ", "<failure ", "<error "].map(|tag| xml.matches(tag).count()),
        )
    };
    assert_eq!(report(&["--core", "1"]), (0, [1, 0, 0]));
    assert_eq!(report(&["--protocol", "jdk"]), (1, [4, 4, 0]));
    assert_eq!(
        report(&["--core", "1", "--max-states", "1"]),
        (3, [1, 0, 1])
    );
}

#[test]
fn a_mermaid_trace_has_an_arrow_for_each_step() {
    let ran = check(&format!("--protocol jdk {FAULT_A} --mermaid"));
    assert_eq!(ran.status, 1);
    assert!(
        ran.out
            .starts_with("sequenceDiagram\n    participant T0 as submitter A\n")
    );
    assert_eq!(ran.out.matches("->>P: ").count(), 23);
}

//! `ctlpool-prove`, as a person runs it.

use std::process::{Command, Output};
use std::{env, fs};

use ctlpool_proofs::Property;

fn prove() -> Command {
    Command::new(env!("CARGO_BIN_EXE_ctlpool-prove"))
}

/// Runs `command`, which must end with `status`. Returns all that it printed.
#[track_caller]
fn run(command: &mut Command, status: i32) -> String {
    let Output {
        status: actual,
        stdout,
        stderr,
    } = command.output().expect("the program starts");
    let text = String::from_utf8([stdout, stderr].concat()).expect("it prints text");
    assert_eq!(actual.code(), Some(status), "{text}");
    text
}

#[test]
fn the_shipped_protocol_is_proved_and_its_certificates_stand_alone() {
    let scratch = tempfile::tempdir().unwrap();
    let out = scratch.path().join("not yet there");
    let report = run(prove().arg("--out").arg(&out), 0);
    for property in Property::ALL {
        assert!(
            report.contains(&format!("\nproved      {property}: ")),
            "{report}"
        );
    }

    let z3 = env::var_os("Z3").filter(|z3| !z3.is_empty());
    let mut certified = String::new();
    for name in [
        "initial.smt2",
        "induction.smt2",
        "properties.smt2",
        "ranking.smt2",
    ] {
        let file = out.join(name);
        let text = fs::read_to_string(&file).unwrap();
        let checks = text.matches("(check-sat)").count();
        assert!(checks > 0, "{name}");
        let answers = run(
            Command::new(z3.as_deref().unwrap_or("z3".as_ref())).arg(&file),
            0,
        );
        assert_eq!(
            answers.lines().collect::<Vec<_>>(),
            vec!["unsat"; checks],
            "{name}"
        );
        certified += &text;
    }
    let by_enumeration = [Property::EventsListed, Property::NoStarvedLevel];
    for property in Property::ALL {
        assert!(
            certified.contains(&format!("\n; {property}")) || by_enumeration.contains(property),
            "{property:?}"
        );
    }
}

#[test]
fn javas_protocol_keeps_its_counts_but_is_not_proved() {
    let scratch = tempfile::tempdir().unwrap();
    let report = run(
        prove()
            .args(["--protocol", "JDK", "--out"])
            .arg(scratch.path()),
        1,
    );
    for property in [Property::CountHeld, Property::WithinMax] {
        assert!(
            report.contains(&format!("\nproved      {property}: ")),
            "{report}"
        );
    }
    for property in [
        Property::NoStrandedTask,
        Property::Terminates,
        Property::NoStall,
    ] {
        assert!(
            report.contains(&format!("\nNOT PROVED  {property}: ")),
            "{report}"
        );
    }
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}

#[test]
fn a_missing_solver_says_how_to_get_one() {
    let empty = tempfile::tempdir().unwrap();
    let absent = empty.path().join("z3");
    for report in [
        run(prove().env("Z3", absent), 2),
        run(prove().env_remove("Z3").env("PATH", empty.path()), 2),
        run(prove().env("Z3", "").env("PATH", empty.path()), 2),
        // A program that starts, but is no solver.
        run(prove().env("Z3", prove().get_program()), 2),
    ] {
        assert!(report.contains("pip install z3-solver"), "{report}");
    }
}

#[test]
fn bad_arguments_are_named() {
    assert!(run(prove().args(["--protocol", "go"]), 2).contains("ctlpool, jdk"));
    let file = tempfile::NamedTempFile::new().unwrap();
    assert!(run(prove().arg("--out").arg(file.path()), 2).contains("cannot write to"));
}

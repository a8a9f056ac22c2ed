//! The command line, on a workspace of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::{Run, text};

const COUNTER: &str = r#"
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};

fn count(increment: fn(&AtomicU8)) -> u8 {
    let count = AtomicU8::new(0);
    std::thread::scope(|scope| {
        scope.spawn(|| increment(&count));
        increment(&count);
    });
    count.into_inner()
}

#[test]
fn racy() {
    assert_eq!(count(|count| count.store(count.load(SeqCst) + 1, SeqCst)), 2);
}

#[test]
fn sound() {
    assert_eq!(count(|count| { count.fetch_add(1, SeqCst); }), 2);
}

#[test]
#[ignore]
fn slow() {}

#[test]
#[cfg(feature = "extra")]
fn extra() {
    assert!(cfg!(from_config) && std::path::Path::new("src/lib.rs").exists());
    assert_eq!(std::env::var("CARGO_PKG_NAME").unwrap(), "counter");
}
"#;

static WORKSPACE: LazyLock<PathBuf> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("a workspace");
    let package =
        |name: &str, more: &str| format!("[package]\nname = '{name}'\nedition = '2021'\n{more}");
    let files = [
        ("Cargo.toml", "[workspace]\nresolver = '2'\nmembers = ['counter', 'other']\n[profile.release]\nlto = true\nstrip = true".into()),
        (".cargo/config.toml", "build.rustflags = ['--cfg=from_config']".into()),
        ("counter/Cargo.toml", package("counter", "[features]\nextra = []")),
        ("counter/src/lib.rs", COUNTER.into()),
        ("other/Cargo.toml", package("other", "[[test]]\nname = 'own_main'\nharness = false\n[features]\nbroken = []")),
        ("other/build.rs", "fn main() { std::thread::spawn(|| ()).join().unwrap() }".into()),
        ("other/src/lib.rs", "#[cfg(feature = \"broken\")]\ncompile_error!(\"broken\");".into()),
        ("other/tests/own_main.rs", COUNTER.replace("#[test]\nfn racy", "fn main")),
    ];
    for (path, contents) in files {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), contents).unwrap();
    }
    root
});

fn run(args: &str) -> Run {
    crate::run(&WORKSPACE, args)
}

#[test]
fn lines_are_as_cargos() {
    run("-p counter --executions 1,000").exits(1).prints(&[
        "test racy ... FAILED\ntest slow ... ignored\ntest sound ... ok (1,000 schedules)\n",
        "test result: FAILED. 1 passed; 1 failed; 0 unchecked; 1 ignored",
    ]);
}

#[test]
fn tests_are_selected_as_by_cargo() {
    let names = |args: &str| {
        Vec::from_iter(
            run(&format!("--json --executions=1 {args}"))
                .tests()
                .iter()
                .map(|test| text(test, "name").to_owned()),
        )
    };
    assert_eq!(names(""), ["racy", "slow", "sound", "own_main"]);
    assert_eq!(names("s"), ["slow", "sound"]);
    assert_eq!(names("-- --skip o"), ["racy"]);
    assert_eq!(names("-- --exact own_main"), ["own_main"]);
    assert_eq!(
        [names("--partition 1/2"), names("--partition 2/2")],
        [["racy", "sound"], ["slow", "own_main"]]
    );
    run("-- --ignored")
        .exits(0)
        .prints(&["test slow ... ok (1 schedule)"]);
    run("-p counter --features extra extra")
        .exits(0)
        .prints(&["1 passed"]);
}

#[test]
fn optimised_tests_and_a_main_of_ones_own_are_checked() {
    run("--release --executions 200").exits(1).prints(&[
        "racy ... FAILED",
        "own_main ... FAILED",
        "sound ... ok",
        "at counter/src/lib.rs:15",
    ]);
}

#[test]
fn the_number_of_jobs_changes_no_verdict() {
    let [one, many] = ["1", "5"]
        .map(|jobs| run(&format!("-p counter --json --work 300ms --jobs {jobs}")).tests());
    for (one, many) in one.iter().zip(many) {
        assert_eq!(
            (&one["executions"], &one["schedule"]),
            (&many["executions"], &many["schedule"])
        );
    }
}

#[test]
fn an_exhaustive_search_says_what_it_covered() {
    run("--exhaustive 1 -- racy sound")
        .exits(1)
        .prints(&["racy ... FAILED", "every schedule"]);
    run("--exhaustive 2 --executions 2 sound")
        .exits(3)
        .prints(&["the exhaustive search did not finish"]);
}

#[test]
fn a_schedule_of_another_test_is_stale() {
    let schedule = text(&run("--json racy").tests()[0], "schedule").to_uppercase();
    run(&format!("--replay {schedule} racy")).exits(1);
    run(&format!("--replay {schedule} sound"))
        .exits(2)
        .prints(&["stale schedule"]);
    run(&format!("--replay {schedule}"))
        .exits(2)
        .prints(&["--replay is for one test"]);
}

#[test]
fn files_are_read_and_written() {
    fs::write(WORKSPACE.join("input"), [1; 64]).unwrap();
    run("--bytes input sound")
        .exits(0)
        .prints(&["ok (1 schedule)"]);
    run("-p counter --executions 100 --junit results.xml").exits(1);
    let xml = fs::read_to_string(WORKSPACE.join("results.xml")).unwrap();
    assert!(
        xml.contains(r#"<testcase name="racy""#) && xml.matches("<failure").count() == 1,
        "{xml}"
    );
}

#[test]
fn bad_arguments_and_failed_builds_name_their_causes() {
    for (args, cause) in [
        ("--executions 0", "--executions"),
        ("--time-limit soon", "--time-limit"),
        ("--partition 3/2", "from 1 to N"),
        ("--replay nonsense!", "not a schedule"),
        ("--bytes missing", "--bytes missing"),
        ("--junit missing/results.xml", "--junit"),
        ("--doc", "doctests"),
        ("--target aarch64-apple-darwin", "ctlpool_sim::check"),
        ("--no-such-option", "--no-such-option"),
        ("-p other --features broken", "could not build"),
    ] {
        run(args).exits(2).prints(&[cause]);
    }
}

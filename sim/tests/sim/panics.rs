//! Which panics are failures, and what happens while a thread unwinds.

use std::panic::{catch_unwind, resume_unwind};

use ctlpool_sim::FailureKind::Panic;
use ctlpool_sim::sync::{Mutex, mpsc};
use ctlpool_sim::{Sim, control, thread};

use crate::{OnDrop, assert_says, every_schedule, fails, in_a_child, output_of};

#[test]
fn a_report_has_the_message_and_the_line() {
    let failure = fails(Sim::new(), Panic, || panic!("{} apples", 3));
    let place = format!("main panicked at {}:{}:", file!(), line!() - 1);
    assert_says(&failure, &[&place]);
    assert_eq!(failure.panic_message(), Some("3 apples"));
}

#[test]
fn a_panic_that_is_received_is_no_failure() {
    every_schedule().check(|| {
        assert!(thread::spawn(|| panic!("joined")).join().is_err());
        assert!(catch_unwind(|| panic!("caught")).is_err());
        assert!(catch_unwind(|| thread::scope(|s| drop(s.spawn(|| panic!("scoped"))))).is_err());
        assert!(!thread::panicking());
    });
}

#[test]
fn a_panic_that_nobody_joins_is_a_failure() {
    let programs: [fn(); 3] = [
        || drop(thread::spawn(|| panic!("lost"))),
        || std::mem::forget(thread::spawn(|| panic!("lost"))),
        || {
            let _handle = thread::spawn(|| panic!("lost"));
            control::settle();
        },
    ];
    for program in programs {
        assert_eq!(
            fails(Sim::new(), Panic, program).panic_message(),
            Some("lost")
        );
    }
}

#[test]
fn one_threads_unwinding_is_not_anothers() {
    every_schedule().check(|| {
        let (lock, (sender, receiver)) = (Mutex::new(()), mpsc::channel::<()>());
        thread::scope(|scope| {
            let guard = lock.lock().unwrap();
            let unwinds = scope.spawn(move || {
                let _waits = OnDrop(|| assert!(receiver.recv().is_err() && thread::panicking()));
                panic!("on purpose");
            });
            control::settle();
            assert!(std::thread::panicking() && !thread::panicking());
            drop(guard);
            assert!(lock.lock().is_ok());
            drop(sender);
            assert!(unwinds.join().is_err());
        });
    });
}

#[test]
fn a_thread_that_blocks_while_it_unwinds_reports_its_panic() {
    let failure = fails(Sim::new(), Panic, || {
        let _waits = OnDrop(thread::park);
        panic!("the cause");
    });
    assert_says(
        &failure,
        &["the cause", "main is unwinding, and waits in `park`"],
    );
    fails(Sim::new(), Panic, || {
        let _waits = OnDrop(thread::park);
        resume_unwind(Box::new(7));
    });
    let failure = fails(Sim::new(), Panic, || {
        thread::scope(|scope| {
            scope.spawn(thread::park);
            panic!("in a scope");
        })
    });
    assert_eq!(failure.panic_message(), Some("in a scope"));
    assert!(!std::thread::panicking());
}

#[test]
fn a_stop_while_a_thread_unwinds_does_not_spoil_later_executions() {
    let report = Sim::new().executions(5).check(|| {
        assert!(!std::thread::panicking());
        let _unwinds = thread::spawn(|| {
            let _waits = OnDrop(thread::park);
            panic!("on purpose");
        });
        control::settle();
        control::stop();
    });
    assert_eq!(report.executions(), 5);
}

#[test]
#[ignore = "another test runs it in a child process"]
fn aborts() {
    if in_a_child() {
        ctlpool_sim::check(|| {
            let _bomb = OnDrop(|| panic!("second"));
            panic!("first");
        });
    }
}

#[test]
fn a_panic_that_aborts_prints_its_report_first() {
    let output = output_of("panics::aborts", &[]);
    for phrase in [
        "first",
        "second",
        "aborts the process",
        "Sim::new().replay(",
    ] {
        assert!(output.contains(phrase), "{output}");
    }
}

#[test]
#[ignore = "another test runs it in a child process"]
fn panics_inside_and_then_outside() {
    if in_a_child() {
        Sim::new().run(|| panic!("inside")).unwrap_err();
        panic!("outside");
    }
}

#[test]
fn a_search_prints_nothing_and_leaves_other_panics_as_they_were() {
    let output = output_of("panics::panics_inside_and_then_outside", &[]);
    assert_eq!(output.matches("panicked").count(), 1, "{output}");
    assert!(
        output.contains("\noutside\n") && !output.contains("schedule"),
        "{output}"
    );
}

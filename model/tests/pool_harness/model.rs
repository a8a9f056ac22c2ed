//! Running a model: its bounds, its outcomes, and its failure.
//!
//! A panic cannot be left to unwind. The pool would catch it, and its destructors would call into a
//! checker that has given up. So each model has an OS thread of its own, on which the panic hook
//! reports to the test, and which then halts for good.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::Once;
use std::sync::mpsc::{self, Sender};
use std::{env, panic, thread};

use super::seam::Seam;
use super::world;
use crate::checker;

/// How to search a model, and what the search must find.
#[derive(Clone, Copy)]
#[allow(dead_code, reason = "each checker reads its own bound")]
pub struct Model {
    /// For loom: the bound, and the deep bound.
    pub preemptions: [usize; 2],
    /// For shuttle: the executions of each scheduler.
    pub samples: usize,
    /// Whether it also runs with [`Noise`](world::Noise).
    pub noisy: bool,
    outcomes: &'static [&'static str],
    must_reach_all: bool,
}

pub fn is_deep() -> bool {
    env::var_os("CTLPOOL_DEEP").is_some_and(|deep| deep != "0" && !deep.is_empty())
}

thread_local! {
    static VERDICT: RefCell<Option<Sender<Result<String, String>>>> = const { RefCell::new(None) };
    static FAILED: Cell<bool> = const { Cell::new(false) };
    static EXECUTIONS: Cell<usize> = const { Cell::new(0) };
    static ALLOWED: Cell<&'static [&'static str]> = const { Cell::new(&[]) };
    static REACHED: RefCell<BTreeSet<&'static str>> = const { RefCell::new(BTreeSet::new()) };
}

impl Model {
    /// A model that may [`reach`] these outcomes and no others. loom must reach them all.
    pub fn reaching(outcomes: &'static [&'static str]) -> Self {
        Self {
            preemptions: [3, 4],
            samples: 400,
            noisy: false,
            outcomes,
            must_reach_all: checker::IS_SYSTEMATIC,
        }
    }

    pub fn preemptions(self, bound: usize, deep_bound: usize) -> Self {
        Self {
            preemptions: [bound, deep_bound],
            ..self
        }
    }

    /// Sets how many samples shuttle takes. It too must then reach every outcome.
    pub fn samples(self, samples: usize) -> Self {
        Self {
            samples,
            must_reach_all: true,
            ..self
        }
    }

    pub fn noisy(self) -> Self {
        Self {
            noisy: true,
            ..self
        }
    }

    #[track_caller]
    pub fn check(self, body: impl Fn() + Sync + 'static) {
        // The checkers are generic, and would otherwise be compiled once for each model.
        self.check_erased(Box::leak(Box::new(body)));
    }

    #[track_caller]
    fn check_erased(self, body: &'static (dyn Fn() + Sync)) {
        static HOOK: Once = Once::new();
        HOOK.call_once(install_hook);
        let (verdict, inbox) = mpsc::channel();
        thread::spawn(move || {
            VERDICT.set(Some(verdict.clone()));
            ctlpool::checker::install(Some(&Seam));
            verdict.send(Ok(self.search(body)))
        });
        match inbox.recv().expect("the model gives a verdict") {
            Ok(summary) => println!("{summary}"),
            Err(failure) => panic!("{failure}"),
        }
    }

    fn search(self, body: &'static (dyn Fn() + Sync)) -> String {
        ALLOWED.set(self.outcomes);
        let bound = checker::search(self, move |noisy| {
            EXECUTIONS.set(EXECUTIONS.get() + 1);
            world::run(noisy, body);
        });
        let (executions, reached) = (EXECUTIONS.get(), REACHED.take());
        assert!(executions > 2, "the model has no race");
        for outcome in self.outcomes {
            let is_missing = self.must_reach_all && !reached.contains(outcome);
            assert!(!is_missing, "no execution reached {outcome:?}");
        }
        format!("{executions} executions ({bound}) reached {reached:?}")
    }
}

/// Records an outcome of this execution.
#[track_caller]
pub fn reach(outcome: &str) {
    let Some(outcome) = ALLOWED.get().iter().find(|allowed| **allowed == outcome) else {
        panic!("the outcome {outcome:?} is not allowed");
    };
    REACHED.with_borrow_mut(|reached| reached.insert(outcome));
}

/// Explores the schedules of `contest`, and of what it sets off, until all is at rest.
///
/// loom runs the rest of a model, which sets the scene and checks the result, on one schedule.
#[track_caller]
pub fn race<R>(contest: impl FnOnce() -> R) -> R {
    world::rest();
    checker::set_exploring(true);
    let result = contest();
    world::rest();
    checker::set_exploring(false);
    result
}

/// Fails the model without unwinding into the caller.
#[track_caller]
pub fn fail(why: &str) {
    // By a panic all the same, for which shuttle prints its schedule.
    drop(panic::catch_unwind(|| panic!("{why}")));
    halt_if_failed();
}

pub fn halt_if_failed() {
    while FAILED.get() {
        thread::park();
    }
}

fn install_hook() {
    let usual_hook = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let Some(verdict) = VERDICT.with_borrow(Clone::clone) else {
            return usual_hook(panic);
        };
        if !FAILED.replace(true) {
            let (execution, trace) = (EXECUTIONS.get(), world::trace());
            let report = format!("{trace}execution {execution} {panic}");
            drop(verdict.send(Err(report)));
        }
    }));
}

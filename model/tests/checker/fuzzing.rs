//! The fuzz target's body, on the committed corpus and on seeded bytes.

use std::fs;

use ctlpool_core::Step::{Done, Next};
use ctlpool_core::ensure_worker::{EnsureWorker, Role};
use ctlpool_core::{Execute, Executed, Resize};
use ctlpool_model::machines::Coverage;
use ctlpool_model::{Outcome, Place, Property, Shipped, Steps, fuzz};

use crate::planted::redirect;

fn seeded() -> impl Iterator<Item = Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..1000).map(move |_| (0..random.usize(..600)).map(|_| random.u8(..)).collect())
}

fn assert_holds(bytes: &[u8]) -> usize {
    fuzz::run(bytes, &Shipped).unwrap_or_else(|trace| panic!("{}\n{trace}", fuzz::scenario(bytes)))
}

#[test]
fn the_corpus_holds_and_takes_most_transitions() {
    let corpus = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/corpus")).unwrap();
    let mut coverage = Coverage::default();
    assert!(coverage.transitions().iter().all(|&(_, taken)| !taken));
    for bytes in corpus.map(|entry| fs::read(entry.unwrap().path()).unwrap()) {
        assert_eq!(
            fuzz::run_covering(&bytes, &Shipped, &mut coverage).err(),
            None
        );
    }
    let all = coverage.transitions();
    let taken = all.iter().filter(|&&(_, taken)| taken).count();
    assert!(taken * 2 > all.len(), "only {taken} of {}", all.len());
}

#[test]
fn seeded_bytes_hold_far_beyond_the_explorers_sizes() {
    seeded().for_each(|bytes| _ = assert_holds(&bytes));
    let mut scenarios = seeded().map(|bytes| fuzz::scenario(&bytes));
    assert!(scenarios.any(|large| large.submitters > 24 && large.sizes.max() > 24));
}

fn finds(property: Property, fault: impl Steps) -> String {
    let mut traces = seeded().filter_map(|bytes| fuzz::run(&bytes, &fault).err());
    let trace = traces.find(|trace| trace.violation.property == property);
    trace.expect("some input finds the fault").to_string()
}

#[test]
fn a_planted_race_ends_in_the_trace_table() {
    let recheck = Place::Execute(Execute::Ensure(EnsureWorker::Load(Role::Submitter)));
    let accept = Done(Outcome::Executed(Executed::Accepted));
    let table = finds(Property::NoStrandedTask, redirect(recheck, accept));
    assert!(
        table.contains("| submitter ") && table.contains("; accepted"),
        "{table}"
    );
}

#[test]
fn a_planted_livelock_ends_the_run() {
    let top_up = Place::Resize(Resize::TopUp(EnsureWorker::Load(Role::Resizer)));
    finds(
        Property::NoLivelock,
        redirect(top_up, Next(Place::Resize(Resize::Wake))),
    );
}

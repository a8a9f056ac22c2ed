//! The replay, on logs that are written by hand.

use ctlpool_core::*;
use ctlpool_model::conformance::{Deed, Setup, record, report, trace};
use ctlpool_sim::{Sim, thread};

/// Reports the steps of `machine` that `events` answer, and returns the state after them.
fn steps<M: Machine>(machine: M, events: &[Event]) -> Option<M> {
    events.iter().try_fold(machine, |state, &event| {
        trace(&state, None);
        trace(&state, Some(event));
        state.step(event).unwrap().next()
    })
}

fn sizes() -> Sizes {
    Sizes::new(1, 1).unwrap()
}

fn loaded(count: u32) -> Event {
    let ctl = Ctl::new(RunState::Running, count).unwrap();
    Event::Loaded(Seen::new(ctl, sizes()))
}

/// Starts a worker, which goes on until it begins to wait for a task.
fn start_idle_worker() {
    let (won, started) = (Event::Swapped(Swap::Won), Event::Spawned(Spawn::Started));
    steps(
        AddWorker::prestart(),
        &[loaded(0), won, Event::Done, started],
    );
    on_another_thread(|| {
        let events = [Event::Took(Take::Empty), loaded(1), Event::Done];
        trace(&steps(RunWorker::new(Start::Idle), &events).unwrap(), None);
    });
}

fn on_another_thread(work: fn()) {
    thread::spawn(work).join().unwrap();
}

/// `Some` is a part of the report that the replay must give.
#[track_caller]
fn assert_verdict(expected: Option<&'static str>, program: fn()) {
    Sim::new().executions(1).check(move || {
        let replayed = record(Setup::new(sizes(), 0), program).replay();
        match (replayed, expected) {
            (Ok(()), None) => {}
            (Err(mismatch), Some(part)) if mismatch.to_string().contains(part) => {}
            (replayed, _) => panic!("{replayed:?}"),
        }
    });
}

#[test]
fn a_load_may_show_any_instant_of_its_window() {
    assert_verdict(None, || {
        let execute = Execute::new(Policy::Refuse);
        trace(&execute, None);
        on_another_thread(start_idle_worker);
        trace(&execute, Some(loaded(0)));
    });
}

#[test]
fn a_load_may_not_show_an_instant_before_its_window() {
    assert_verdict(Some("load"), || {
        start_idle_worker();
        steps(Execute::new(Policy::Refuse), &[loaded(0)]);
    });
}

#[test]
fn a_handoff_beside_an_idle_worker_is_not_full() {
    assert_verdict(Some("Pushed(Full)   Pushed(Queued)"), || {
        start_idle_worker();
        steps(
            Execute::new(Policy::Refuse),
            &[loaded(1), Event::Pushed(Push::Full)],
        );
    });
}

#[test]
fn a_worker_may_not_sleep_beside_a_task() {
    assert_verdict(Some("has an answer"), || {
        start_idle_worker();
        report(Deed::Quiet(None));
        let events = [loaded(1), Event::Pushed(Push::Queued), loaded(1)];
        steps(Execute::new(Policy::Refuse), &events);
        report(Deed::Quiet(None));
    });
}

#[test]
fn a_machine_may_not_be_left() {
    assert_verdict(Some("leaves its machine"), || {
        steps(AddWorker::prestart(), &[loaded(0)]);
        steps(AddWorker::prestart(), &[loaded(0)]);
    });
}

#[test]
fn a_store_of_sizes_needs_its_machine() {
    assert_verdict(Some("nobody runs Resize"), || {
        report(Deed::Resize(Sizes::new(2, 2).unwrap()));
        report(Deed::Quiet(None));
    });
}

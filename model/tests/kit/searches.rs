//! On simulated threads the kit passes sound hosts and finds every planted bug, with a schedule
//! that replays.

use ctlpool_model::kit::{Clause, Kit, Violation};

use crate::planted::{Twist, kit};

#[track_caller]
pub fn assert_explore_finds(kit: &Kit, clause: Clause) -> Violation {
    let violation = kit.explore().expect_err("the kit passed a broken host");
    println!("{violation}");
    assert!(violation.is_conclusive);
    assert_eq!(violation.clause, clause);

    let schedule = violation.schedule.as_deref().unwrap();
    assert!(violation.to_string().contains(schedule));
    let again = kit.replay(schedule).unwrap_err();
    assert_eq!((again.clause, again.is_conclusive), (clause, true));
    assert_eq!(again.schedule, violation.schedule);
    violation
}

fn random_inputs(count: usize) -> impl Iterator<Item = Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count).map(move |_| Vec::from_iter((0..random.usize(..120)).map(|_| random.u8(..))))
}

#[track_caller]
pub fn assert_passes_searches(kit: &Kit) {
    println!("{}", kit.explore().unwrap());
    random_inputs(500).for_each(|bytes| kit.fuzz(&bytes).unwrap());
}

#[test]
fn a_host_that_wakes_one_taker_passes() {
    assert_passes_searches(&kit(Twist::Sound));
}

#[test]
fn a_worker_may_linger_as_a_taker() {
    kit(Twist::Lingers).assert();
    assert_passes_searches(&kit(Twist::Lingers));
}

#[test]
fn a_waiver_excuses_its_clause() {
    let lifo = kit(Twist::Lifo);
    assert_explore_finds(&lifo, Clause::OldestFirst);
    let lifo = lifo.waive(Clause::OldestFirst);
    lifo.assert();
    assert_passes_searches(&lifo);

    let stuck = kit(Twist::ResizeWakesOneTaker).waive(Clause::WakeOnResize);
    stuck.assert();
    stuck.preemptions(1).explore().unwrap();
}

#[test]
fn a_waiver_excuses_no_other_clause() {
    let lossy = kit(Twist::LifoThatLosesATask).waive(Clause::OldestFirst);
    assert_eq!(lossy.check().unwrap_err().clause, Clause::NoLostTask);
    assert_explore_finds(&lossy, Clause::NoLostTask);
}

#[test]
fn fuzzing_finds_a_race_that_replays() {
    let kit = kit(Twist::TakerChecksThenWaits);
    let found = random_inputs(50_000).find_map(|bytes| kit.fuzz(&bytes).err());
    let violation = found.expect("no input found the bug");
    let again = kit.replay(violation.schedule.as_deref().unwrap());
    assert_eq!(again, Err(violation));
}

#[test]
fn a_schedule_that_does_not_fit_is_no_pass() {
    let violation = kit(Twist::TakerChecksThenWaits).explore().unwrap_err();
    for schedule in [&violation.schedule.unwrap(), "", "x1/a", "99999/a", "0/é"] {
        let stale = kit(Twist::Sound).replay(schedule).unwrap_err();
        assert!(!stale.is_conclusive, "{stale}");
    }
}

#[test]
fn a_host_that_relies_on_an_earlier_callers_wake_up_is_not_for_real_time() {
    // With one worker, that is all that is wrong with this host.
    let kit = kit(Twist::OnlyTheFirstTaskWakes).waive(Clause::WakeTakers);
    let kit = kit.preemptions(0).require(Clause::RealTime);
    assert_explore_finds(&kit, Clause::RealTime);
}

#[test]
fn nor_is_a_host_that_wakes_one_submitter_for_one_slot() {
    let kit = kit(Twist::AnnounceWakesOne).waive(Clause::WakeSubmitters);
    let kit = kit.preemptions(0).require(Clause::RealTime);
    assert_explore_finds(&kit, Clause::RealTime);
}

macro_rules! planted_bugs {
    ($($test:ident: $twist:ident breaks $clause:ident,)*) => {
        $(#[test]
        fn $test() {
            assert_explore_finds(&kit(Twist::$twist), Clause::$clause);
        })*
    };
}

include!("planted_bugs.rs");

//! `Control::load` returns the word and the sizes of one instant.
//!
//! In both models the count is 1 only while max is 2, so count 1 with max 1 was never true.

use std::sync::Arc;

use ctlpool_core::{Ctl, Growth, RunState};

use super::prelude::*;
use crate::config::Limits;
use crate::control::Control;

const INSTANTS: &[&str] = &["count 0, max 1", "count 0, max 2", "count 1, max 2"];

fn with_max_1() -> Arc<Control> {
    let limits = Limits {
        core: 1,
        max: 1,
        keep_alive: TIMEOUT,
        core_timeout: false,
        growth: Growth::QueueFirst,
    };
    Arc::new(Control::new(limits).unwrap())
}

fn set_max(control: &Control, max: usize) {
    control.change(|limits| limits.max = max).unwrap();
}

fn set_count(control: &Control, count: u32) {
    let new = Ctl::new(RunState::Running, count).unwrap();
    while !control.compare_exchange(control.ctl(), new) {}
}

fn look(control: &Control) {
    let (ctl, sizes, _) = control.load();
    let (count, max) = (ctl.worker_count(), sizes.max());
    reach(&format!("count {count}, max {max}"));
}

#[test]
fn load_against_a_change_that_is_half_done() {
    Model::reaching(INSTANTS).preemptions(3, 5).check(|| {
        let control = with_max_1();
        let (resizer, grower) = (Arc::clone(&control), Arc::clone(&control));
        race(|| {
            spawn(move || set_max(&resizer, 2));
            spawn(move || {
                if grower.load().1.max() == 2 {
                    set_count(&grower, 1);
                }
            });
            look(&control);
        });
    });
}

#[test]
fn load_against_a_change_and_its_reversal() {
    let model = Model::reaching(INSTANTS).preemptions(4, 6).noisy();
    model.check(|| {
        let control = with_max_1();
        let writer = Arc::clone(&control);
        race(|| {
            spawn(move || {
                set_max(&writer, 2);
                set_count(&writer, 1);
                set_count(&writer, 0);
                set_max(&writer, 1);
            });
            look(&control);
        });
    });
}

//! `Control::load` returns the word and the sizes of one instant.
//!
//! In both models the count is 1 only while max is 2, so count 1 with max 1 was never true.

use ctlpool_core::{Ctl, RunState, Sizes};

use super::prelude::*;

const INSTANTS: &[&str] = &["count 0, max 1", "count 0, max 2", "count 1, max 2"];

fn set_max(pool: &Handle, max: u32) {
    pool.store_sizes(Sizes::new(1, max).unwrap());
}

fn set_count(pool: &Handle, count: u32) {
    let new = Ctl::new(RunState::Running, count).unwrap();
    pool.bare_host(false).store_ctl(new);
}

fn load(pool: &Handle) -> (u32, u32) {
    let (ctl, sizes) = pool.bare_host(false).effects().load();
    (ctl.worker_count(), sizes.max())
}

fn look(pool: &Handle) {
    let (count, max) = load(pool);
    reach(&format!("count {count}, max {max}"));
}

#[test]
fn load_against_a_change_that_is_half_done() {
    Model::reaching(INSTANTS).preemptions(3, 5).check(|| {
        let pool = sized(1, 1, Unbounded).build().unwrap();
        race(|| {
            spawn_on(&pool, |pool| set_max(pool, 2));
            spawn_on(&pool, |pool| {
                if load(pool).1 == 2 {
                    set_count(pool, 1);
                }
            });
            look(&pool);
        });
        set_count(&pool, 0);
    });
}

#[test]
fn load_against_a_change_and_its_reversal() {
    let model = Model::reaching(INSTANTS).preemptions(4, 6).noisy();
    model.check(|| {
        let pool = sized(1, 1, Unbounded).build().unwrap();
        race(|| {
            spawn_on(&pool, |pool| {
                set_max(pool, 2);
                set_count(pool, 1);
                set_count(pool, 0);
                set_max(pool, 1);
            });
            look(&pool);
        });
    });
}

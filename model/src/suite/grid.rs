//! Scenarios as the product of their settings.

use ctlpool_core::{Growth, Policy, Sizes};

use super::Load;
use crate::{Budget, Scenario, Shutdowns};

/// Every combination of the settings given so far.
pub(super) struct Grid(pub(super) Vec<Scenario>);

fn sizes((core, max): (u32, u32)) -> Sizes {
    Sizes::new(core, max).expect("the suite's sizes are valid")
}

pub(super) fn pools(pairs: &[(u32, u32)]) -> Grid {
    Grid(
        pairs
            .iter()
            .copied()
            .map(sizes)
            .map(Scenario::new)
            .collect(),
    )
}

impl Grid {
    fn vary<T: Copy>(self, values: &[T], set: impl Fn(&mut Scenario, T)) -> Self {
        let with = |mut scenario: Scenario, value| {
            set(&mut scenario, value);
            scenario
        };
        let each = self
            .0
            .iter()
            .flat_map(|base| values.iter().map(|&value| with(base.clone(), value)));
        Self(each.collect())
    }

    pub(super) fn set(mut self, set: impl FnMut(&mut Scenario)) -> Self {
        self.0.iter_mut().for_each(set);
        self
    }

    pub(super) fn load(self, load: Load) -> Self {
        self.set(|s| (s.submitters, s.tasks) = load)
    }

    pub(super) fn core_timeout(self) -> Self {
        self.set(|s| s.sizes = s.sizes.with_core_timeout(true))
    }

    pub(super) fn threads_first(self) -> Self {
        self.set(|s| s.sizes = s.sizes.with_growth(Growth::ThreadsFirst))
    }

    pub(super) fn both_growths(self) -> Self {
        let both = [Growth::QueueFirst, Growth::ThreadsFirst];
        self.vary(&both, |s, growth| s.sizes = s.sizes.with_growth(growth))
    }

    pub(super) fn queues(self, capacities: &[usize]) -> Self {
        self.vary(capacities, |s, capacity| s.capacity = capacity)
    }

    pub(super) fn policies(self, policies: &[Policy]) -> Self {
        self.vary(policies, |s, policy| s.policy = policy)
    }

    pub(super) fn shutdowns(self, shutdowns: &[Shutdowns]) -> Self {
        self.vary(shutdowns, |s, shutdown| s.shutdown = shutdown)
    }

    pub(super) fn resizes(self, resizers: &[&[(u32, u32)]]) -> Self {
        self.vary(resizers, |s, pairs| {
            let growth = s.sizes.growth();
            s.resizes = pairs
                .iter()
                .map(|&pair| sizes(pair).with_growth(growth))
                .collect();
        })
    }

    pub(super) fn toggle_core_timeout(self) -> Self {
        self.vary(&[false, true], |s, before| {
            s.sizes = s.sizes.with_core_timeout(before);
            s.resizes = vec![s.sizes.with_core_timeout(!before)];
        })
    }

    pub(super) fn prestarts(self, threads: u8) -> Self {
        self.set(|s| s.prestarts = threads)
    }

    pub(super) fn cancels(self, threads: u8) -> Self {
        self.set(|s| s.cancels = threads)
    }

    pub(super) fn queue_resizes(self, resizers: &[&[usize]]) -> Self {
        self.vary(resizers, |s, capacities| {
            s.queue_resizes = capacities.to_vec()
        })
    }

    pub(super) fn nested(self, tasks: u8) -> Self {
        self.set(|s| s.nested = tasks)
    }

    pub(super) fn scoped(self, tasks: u8) -> Self {
        self.set(|s| s.scoped = tasks)
    }

    pub(super) fn joins(self, calls: u8) -> Self {
        self.set(|s| s.joins = calls)
    }

    pub(super) fn guests(self, threads: u8) -> Self {
        self.set(|s| s.guests = threads)
    }

    pub(super) fn helpers(self, threads: u8) -> Self {
        self.set(|s| s.helpers = threads)
    }

    pub(super) fn surplus(self, threads: u8) -> Self {
        self.set(|s| s.surplus = threads)
    }

    pub(super) fn timers(self, threads: u8) -> Self {
        self.set(|s| s.timers = threads)
    }

    pub(super) fn nested_timers(self, tasks: u8) -> Self {
        self.set(|s| s.nested_timers = tasks)
    }

    pub(super) fn dropped(self) -> Self {
        self.set(|s| s.drop = true)
    }

    pub(super) fn plain_host(self) -> Self {
        self.set(|s| s.plain_host = true)
    }

    pub(super) fn lasting_takers(self) -> Self {
        self.set(|s| s.lasting_takers = true)
    }

    pub(super) fn refusals(self) -> Self {
        self.set(|s| s.spawn_failures = Budget::Unlimited)
    }

    pub(super) fn panics(self) -> Self {
        self.set(|s| s.panics = Budget::Unlimited)
    }
}

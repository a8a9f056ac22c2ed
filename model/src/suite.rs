//! The built-in scenarios.

use ctlpool_core::Policy::{Block, DiscardOldest, Refuse};

use crate::Shutdowns::{Both, Graceful, Now};
use crate::{Budget, Protocol, Scenario};

mod grid;

use grid::{Grid, pools};

const HANDOFF: usize = Scenario::HANDOFF;
const UNBOUNDED: usize = Scenario::UNBOUNDED;

/// Which suite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// A few small scenarios in which every effect gets every answer.
    Quick,
    /// What `ctlpool-check` runs by default.
    Standard,
    /// The standard suite's pools, most with more submitters or tasks, and the heaviest small pools.
    Deep,
}

/// Scenarios on one theme.
#[derive(Clone, Debug)]
pub struct Group {
    /// The theme.
    pub name: &'static str,
    /// The scenarios.
    pub scenarios: Vec<Scenario>,
}

/// The suite for ctlpool's protocol.
pub fn groups(depth: Depth) -> Vec<Group> {
    let rest = match depth {
        Depth::Quick => vec![quick()],
        Depth::Standard => themes(|standard, _| standard),
        Depth::Deep => [themes(|_, deep| deep), vec![heaviest()]].concat(),
    };
    [java_faults(Protocol::Ctlpool)]
        .into_iter()
        .chain(rest)
        .collect()
}

/// How many submitters, and how many tasks for each.
type Load = (u8, u8);

fn group<const N: usize>(name: &'static str, grids: [Grid; N]) -> Group {
    Group {
        name,
        scenarios: grids.into_iter().flat_map(|grid| grid.0).collect(),
    }
}

/// A pool with core 0 or a core timeout can start a worker for every task, and so has many more
/// states. It gets the lighter load.
#[rustfmt::skip]
fn themes(load: fn(Load, Load) -> Load) -> Vec<Group> {
    let lazy = || pools(&[(0, 1)]);
    let kept = || pools(&[(1, 1), (1, 2), (2, 2)]);
    let single = || pools(&[(1, 1)]);
    let all_queues = &[HANDOFF, 1, UNBOUNDED];
    let tight = &[HANDOFF, 1];
    let all_policies = &[Refuse, Block, DiscardOldest];
    vec![
        group("shutdown", [
            kept().queues(all_queues).shutdowns(&[Both]).load(load((3, 1), (4, 1))),
            lazy().queues(all_queues).shutdowns(&[Both]).load(load((2, 1), (3, 1))),
        ]),
        group("wide pools", [
            pools(&[(1, 4), (2, 4), (4, 4)]).queues(&[1]).shutdowns(&[Graceful])
                .load(load((4, 1), (5, 1))),
        ]),
        group("core timeout", [
            pools(&[(1, 1), (2, 2), (2, 3)]).core_timeout().queues(all_queues)
                .shutdowns(&[Graceful]).load((3, 1)),
        ]),
        group("order", [
            single().both_growths().queues(&[2]).policies(all_policies).refusals()
                .load(load((2, 2), (2, 3))),
            lazy().queues(&[2]).policies(all_policies).refusals().load(load((1, 4), (1, 6))),
            lazy().queues(&[2]).load((2, 2)),
        ]),
        group("block", [
            kept().queues(tight).policies(&[Block]).shutdowns(&[Graceful, Now])
                .load(load((4, 1), (5, 1))),
            lazy().queues(tight).policies(&[Block]).shutdowns(&[Graceful, Now])
                .load(load((3, 1), (2, 2))),
        ]),
        group("discard-oldest", [
            kept().queues(tight).policies(&[DiscardOldest]).shutdowns(&[Graceful])
                .load(load((2, 2), (3, 2))),
            lazy().queues(tight).policies(&[DiscardOldest]).shutdowns(&[Graceful]).load((3, 1)),
        ]),
        group("threads-first", [
            pools(&[(0, 2), (1, 2)]).threads_first().queues(tight).policies(all_policies)
                .shutdowns(&[Graceful]).load((3, 1)),
            pools(&[(1, 2)]).threads_first().queues(tight).policies(&[Block]).refusals()
                .load(load((3, 1), (2, 2))),
        ]),
        group("refused spawns", [
            kept().queues(tight).policies(&[Block]).shutdowns(&[Graceful]).refusals()
                .load(load((3, 1), (2, 2))),
            kept().queues(&[1]).policies(&[DiscardOldest]).refusals().load(load((3, 1), (2, 2))),
            lazy().queues(tight).shutdowns(&[Graceful, Now]).refusals().load(load((2, 1), (1, 3))),
        ]),
        group("panics", [
            kept().queues(&[1]).shutdowns(&[Now]).refusals().panics().load((2, 2)),
        ]),
        group("growing", [
            single().both_growths().queues(&[HANDOFF, 2]).policies(&[Block])
                .resizes(&[&[(1, 2)], &[(3, 3)]]).load(load((3, 1), (2, 2))),
        ]),
        group("shrinking", [
            pools(&[(2, 2)]).both_growths().queues(tight).policies(&[Block])
                .resizes(&[&[(1, 1)], &[(0, 2)]]).load(load((3, 1), (2, 2))),
            pools(&[(2, 2)]).queues(&[1]).toggle_core_timeout().load(load((3, 1), (2, 2))),
        ]),
        group("racing resizes", [
            pools(&[(1, 2)]).queues(tight).policies(&[Block]).resizes(&[&[(2, 2), (1, 1)]])
                .load(load((1, 3), (3, 1))),
            pools(&[(1, 2)]).queues(&[1]).policies(&[Block]).resizes(&[&[(2, 2)], &[(0, 1)]])
                .shutdowns(&[Graceful, Now]).refusals().load((1, 2)),
        ]),
        group("prestart", [
            kept().queues(tight).shutdowns(&[Graceful]).refusals().prestarts(1)
                .load(load((1, 2), (2, 1))),
            pools(&[(2, 2)]).both_growths().queues(tight).prestarts(2).load(load((2, 1), (3, 1))),
        ]),
        group("cancel", [
            kept().queues(&[1, 2]).policies(&[Block]).shutdowns(&[Graceful]).cancels(1)
                .load(load((3, 1), (4, 1))),
            lazy().queues(&[2]).shutdowns(&[Graceful]).refusals().cancels(1)
                .load(load((2, 1), (1, 3))),
        ]),
        group("changing the bound", [
            single().queues(tight).policies(all_policies).queue_resizes(&[&[2], &[HANDOFF, 2]])
                .load(load((3, 1), (2, 2))),
            single().queues(&[2]).policies(&[Block]).queue_resizes(&[&[HANDOFF]]).nested(1)
                .shutdowns(&[Graceful]).load(load((1, 2), (1, 3))),
        ]),
        group("own tasks", [
            kept().queues(tight).policies(all_policies).nested(2).shutdowns(&[Graceful])
                .load((2, 1)),
            pools(&[(2, 2)]).queues(tight).policies(&[Block]).nested(3).load((2, 2)),
            lazy().queues(tight).policies(&[Block]).nested(2).refusals().load((2, 1)),
            pools(&[(2, 2)]).queues(&[1]).policies(&[Block]).nested(2).resizes(&[&[(1, 1)]])
                .load((1, 2)),
            kept().queues(tight).policies(&[Block]).guests(1).nested(1).shutdowns(&[Now])
                .load((1, 2)),
        ]),
        group("scopes and joins", [
            kept().queues(tight).scoped(2).joins(1).shutdowns(&[Graceful, Now])
                .load((1, 2)),
            pools(&[(0, 2)]).queues(&[1]).scoped(1).joins(1).shutdowns(&[Graceful]).refusals()
                .load((1, 2)),
        ]),
        group("helpers", [
            kept().queues(tight).helpers(1).joins(1).shutdowns(&[Graceful, Now]).load((1, 1)),
            pools(&[(0, 2), (1, 2)]).queues(&[HANDOFF]).helpers(1).refusals().dropped().load((0, 1)),
            pools(&[(0, 2), (1, 2)]).queues(&[1]).surplus(1).refusals().shutdowns(&[Graceful])
                .load(load((1, 1), (1, 2))),
        ]),
        group("drop", [
            kept().queues(tight).policies(&[Block]).nested(2).dropped().load((2, 1)),
            pools(&[(0, 1), (1, 2)]).queues(&[1]).nested(1).dropped().shutdowns(&[Graceful, Now])
                .load((1, 2)),
            pools(&[(0, 2)]).threads_first().queues(&[1]).nested(1).dropped().refusals()
                .load(load((1, 1), (1, 2))),
            single().nested(2).dropped().resizes(&[&[(2, 2)], &[(0, 1)]]).load(load((1, 1), (1, 2))),
        ]),
        group("timers", [
            single().queues(tight).timers(1).refusals().shutdowns(&[Graceful, Now])
                .load(load((1, 1), (1, 2))),
            lazy().queues(&[HANDOFF]).timers(1).nested_timers(1).dropped().load(load((0, 1), (1, 1))),
            pools(&[(1, 2)]).queues(&[HANDOFF]).timers(2).shutdowns(&[Graceful])
                .load(load((0, 1), (1, 1))),
        ]),
        group("other hosts", [
            pools(&[(0, 1), (1, 2)]).queues(tight).plain_host().shutdowns(&[Both])
                .load(load((2, 1), (3, 1))),
            pools(&[(0, 1), (1, 2)]).queues(&[1]).plain_host().dropped().refusals()
                .load(load((1, 2), (2, 1))),
            pools(&[(0, 1), (0, 2)]).both_growths().queues(tight).policies(&[Block])
                .lasting_takers().shutdowns(&[Graceful]).load(load((1, 3), (3, 1))),
            pools(&[(1, 2)]).queues(&[HANDOFF]).policies(&[Block]).lasting_takers().nested(1)
                .dropped().resizes(&[&[(1, 1)]]).load(load((1, 1), (1, 2))),
        ]),
    ]
}

/// The heaviest pools of max 2 and of max 1 with 2 submitters, 2 tasks each and 2 refused spawns.
#[rustfmt::skip]
fn heaviest() -> Group {
    let grids = [
        pools(&[(2, 2)]).threads_first().queues(&[1]),
        pools(&[(0, 1)]).threads_first().queues(&[2]),
    ];
    group("heaviest", grids.map(|grid| {
        grid.core_timeout().policies(&[DiscardOldest]).shutdowns(&[Both]).load((2, 2))
            .set(|s| s.spawn_failures = Budget::UpTo(2))
    }))
}

#[rustfmt::skip]
fn quick() -> Group {
    let lazy = || pools(&[(0, 1)]);
    let single = || pools(&[(1, 1)]);
    group("quick", [
        single().queues(&[1]).shutdowns(&[Both]).load((2, 1)),
        single().queues(&[HANDOFF, 1]).policies(&[Refuse, Block, DiscardOldest]).load((1, 3)),
        single().queues(&[HANDOFF]).policies(&[Block]).shutdowns(&[Graceful]).load((2, 1)),
        single().core_timeout().queues(&[2]).panics().load((1, 3)),
        single().queues(&[HANDOFF]).policies(&[Block, DiscardOldest]).refusals().load((2, 1)),
        single().queues(&[1]).shutdowns(&[Graceful]).refusals().load((2, 1)),
        single().queues(&[HANDOFF, 2]).policies(&[Block]).resizes(&[&[(3, 3)]]).load((1, 3)),
        single().queues(&[1]).resizes(&[&[(2, 2)]]).refusals().load((1, 2)),
        single().queues(&[HANDOFF]).refusals().prestarts(1).load((1, 1)),
        single().queues(&[2]).shutdowns(&[Graceful]).cancels(1).load((1, 3)),
        lazy().shutdowns(&[Graceful]).cancels(1).load((1, 2)),
        pools(&[(1, 2)]).both_growths().queues(&[HANDOFF, 1]).policies(&[Block]).load((1, 3)),
        pools(&[(2, 2)]).queues(&[1]).resizes(&[&[(1, 1)], &[(1, 2)]]).load((1, 2)),
        lazy().threads_first().queues(&[HANDOFF]).policies(&[DiscardOldest])
            .shutdowns(&[Graceful]).load((1, 2)),
        pools(&[(2, 2)]).queues(&[1]).resizes(&[&[(1, 1)]]).load((1, 3)),
        single().queues(&[HANDOFF]).policies(&[Block]).queue_resizes(&[&[1]]).load((1, 2)),
        single().queues(&[1]).policies(&[Block]).nested(2).shutdowns(&[Graceful]),
        pools(&[(2, 2)]).queues(&[HANDOFF]).policies(&[Block]).nested(2),
        single().queues(&[HANDOFF]).guests(1).shutdowns(&[Graceful]),
        single().queues(&[HANDOFF]).guests(1).refusals(),
        pools(&[(1, 2)]).queues(&[HANDOFF]).policies(&[Block]).nested(1).refusals(),
        pools(&[(1, 2)]).queues(&[HANDOFF]).scoped(1).refusals().shutdowns(&[Graceful]),
        single().queues(&[1]).scoped(2).joins(1).shutdowns(&[Graceful, Now]),
        pools(&[(1, 2)]).queues(&[1]).nested(2).dropped(),
        single().nested(1).dropped().shutdowns(&[Graceful]),
        single().queues(&[HANDOFF]).helpers(1).shutdowns(&[Graceful]).load((0, 1)),
        pools(&[(1, 2)]).queues(&[HANDOFF]).surplus(1).refusals(),
        single().nested_timers(1).dropped(),
        lazy().queues(&[HANDOFF]).timers(1).refusals().shutdowns(&[Graceful, Now]).load((0, 1)),
        lazy().plain_host().dropped().load((1, 2)),
        lazy().queues(&[HANDOFF]).lasting_takers().load((1, 2)),
    ])
}

/// The scenarios in which Java's protocol shows faults A, B, C and D, in that order.
pub fn java_faults(protocol: Protocol) -> Group {
    let single = || pools(&[(1, 1)]);
    let faults = [
        single().shutdowns(&[Graceful]).load((2, 1)),
        pools(&[(0, 1)]).set(|s| s.spawn_failures = Budget::UpTo(1)),
        pools(&[(2, 2)]).core_timeout().load((1, 3)),
        single()
            .queues(&[1])
            .policies(&[DiscardOldest])
            .shutdowns(&[Graceful])
            .load((1, 3)),
    ];
    group(
        "java's faults",
        faults.map(|grid| grid.set(|s| s.protocol = protocol)),
    )
}

//! Tests of the explorer, the fuzzer's driver and `ctlpool-check`.

#[cfg(feature = "cli")]
mod command;
mod fuzzing;
mod java;
mod planted;
mod reduction;
mod search;

use ctlpool_core::Sizes;
use ctlpool_model::{Scenario, Search, Steps, Trace, Verdict};

fn sizes(core: u32, max: u32) -> Sizes {
    Sizes::new(core, max).unwrap()
}

/// A pool with these sizes, and `submitters` with `tasks` each.
fn pool(core: u32, max: u32, submitters: u8, tasks: u8) -> Scenario {
    Scenario {
        submitters,
        tasks,
        ..Scenario::new(sizes(core, max))
    }
}

/// The shortest trace of a violation, or `None` if the scenario holds. The reduced search must
/// agree with the full one.
fn search(scenario: &Scenario, steps: &dyn Steps) -> Option<Trace> {
    let search = Search::new(scenario).unwrap().steps(steps);
    let (full, reduced) = (search.without_reduction().run(), search.run_reduced());
    assert_eq!(
        full.verdict.to_string(),
        reduced.verdict.to_string(),
        "{scenario}"
    );
    match full.verdict {
        Verdict::Holds => {
            assert_eq!(full.never_reached, reduced.never_reached, "{scenario}");
            None
        }
        Verdict::Violated(trace) => Some(*trace),
        Verdict::Incomplete(limit) => panic!("{scenario}: cut short by {limit:?}"),
    }
}

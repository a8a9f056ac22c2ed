//! No priority starves. `Levels` has finitely many states, so this visits them all.

use std::collections::HashSet;
use std::hash::Hash;

use ctlpool_core::{Levels, Priority};

/// A level gets the start after this many, unless another has waited at least as long.
const OVERDUE: u8 = 31;

/// `Err` describes a choice that breaks the property.
pub(crate) fn check() -> Result<(), String> {
    check_rule(Levels::choose)
}

fn check_rule<S: Copy + Default + Eq + Hash>(
    choose: impl Fn(&mut S, [bool; 3]) -> Option<Priority>,
) -> Result<(), String> {
    let mut pending = vec![(S::default(), [0_u8; 3])];
    let mut seen = HashSet::<(S, [u8; 3])>::from_iter(pending.clone());
    while let Some((before, passed)) = pending.pop() {
        for has_task in (1..8).map(|bits| [1, 2, 4].map(|bit| bits & bit != 0)) {
            let mut state = before;
            let chosen = choose(&mut state, has_task).map(|level| level as usize);
            let highest = has_task.iter().position(|&has| has);
            let is_overdue = chosen.is_some_and(|it| has_task[it] && passed[it] >= OVERDUE);
            let waits = |level: usize| has_task[level] && Some(level) != chosen;
            let after = [0, 1, 2].map(|level| if waits(level) { passed[level] + 1 } else { 0 });
            if chosen != highest && !is_overdue || after.iter().any(|&times| times > OVERDUE + 1) {
                return Err(format!(
                    "level {chosen:?} is chosen of {has_task:?}, which were passed over {passed:?} times"
                ));
            }
            if seen.insert((state, after)) {
                pending.push((state, after));
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strict_priorities_are_refused() {
        let highest = |(): &mut (), has_task: [bool; 3]| {
            Priority::ALL
                .into_iter()
                .find(|&level| has_task[level as usize])
        };
        assert!(check_rule(highest).unwrap_err().contains("32"));
    }

    #[test]
    fn a_lower_level_that_is_not_overdue_is_refused() {
        let lowest = |(): &mut (), has_task: [bool; 3]| {
            Priority::ALL
                .into_iter()
                .rfind(|&level| has_task[level as usize])
        };
        assert!(check_rule(lowest).unwrap_err().contains("[0, 0, 0]"));
    }
}

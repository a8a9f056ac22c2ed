//! Which level's task starts next, in a queue that has priorities.

/// How urgent a task is. Tasks of one level start in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// Ahead of the others.
    High,
    /// The default.
    #[default]
    Normal,
    /// Behind the others.
    Low,
}

impl Priority {
    /// Every level, from the highest. A level's index here is its value as a number.
    pub const ALL: [Self; 3] = [Self::High, Self::Normal, Self::Low];
}

/// Strict order between the levels, except that none starves.
///
/// ```
/// use ctlpool_core::{Levels, Priority};
///
/// let mut levels = Levels::default();
/// let starts = [(); 32].map(|()| levels.choose([true, false, true]).unwrap());
/// assert_eq!(starts[..31], [Priority::High; 31]);
/// assert_eq!(starts[31], Priority::Low);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Levels {
    passed_over: [u8; 3],
}

impl Levels {
    /// A level that has been passed over this often in a row gets the next start. Of two such
    /// levels, the one that has waited longer goes first, or else the higher.
    pub const MAX_PASSED_OVER: u8 = 31;

    /// The level of the next start, given which of [`Priority::ALL`] have a task.
    #[inline]
    pub fn choose(&mut self, has_task: [bool; 3]) -> Option<Priority> {
        let (mut chosen, mut most_overdue) = (None, None);
        for ((level, passed), has_task) in Priority::ALL
            .into_iter()
            .zip(self.passed_over)
            .zip(has_task)
        {
            let overdue = passed.checked_sub(Self::MAX_PASSED_OVER);
            if has_task && (chosen.is_none() || overdue > most_overdue) {
                (chosen, most_overdue) = (Some(level), overdue);
            }
        }
        let chosen = chosen?;
        for ((level, passed), has_task) in Priority::ALL
            .into_iter()
            .zip(&mut self.passed_over)
            .zip(has_task)
        {
            *passed = if has_task && level != chosen {
                passed.saturating_add(1)
            } else {
                0
            };
        }
        Some(chosen)
    }
}

#[cfg(test)]
mod tests {
    use super::Priority::{High, Low, Normal};
    use super::*;

    #[test]
    fn with_all_levels_busy_each_lower_one_gets_a_start_in_32() {
        let mut levels = Levels::default();
        let starts = [(); 65].map(|()| levels.choose([true; 3]).unwrap());
        assert_eq!(starts[..31], [High; 31]);
        assert_eq!(starts[31..33], [Normal, Low]);
        assert_eq!(starts[33..63], [High; 30]);
        assert_eq!(starts[63..], [Normal, Low]);
    }

    #[test]
    fn a_level_without_a_task_is_not_passed_over() {
        let mut levels = Levels::default();
        (0..100).for_each(|_| assert_eq!(levels.choose([true, false, false]), Some(High)));
        assert_eq!(levels.choose([true; 3]), Some(High));
        assert_eq!(levels.choose([false; 3]), None);
    }
}

//! What a search reports when it passes.

use std::fmt;

use crate::count;

plain_data! {
    /// A search in which no execution failed. `Display` says what it covered.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Report {
        pub(crate) executions: u64,
        pub(crate) coverage: Coverage,
        pub(crate) cut_by_fairness: bool,
    }

    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) enum Coverage {
        Sample,
        /// A sample that the time limit ended.
        ShortSample,
        /// Every schedule within this many preemptions.
        Within(usize),
        /// Every schedule: no bound left one out.
        All,
    }
}

impl Report {
    /// How many executions ran.
    pub fn executions(&self) -> u64 {
        self.executions
    }

    /// Whether every fair schedule within the bound of an exhaustive search was covered.
    pub fn is_exhaustive(&self) -> bool {
        matches!(self.coverage, Coverage::Within(_) | Coverage::All)
    }

    /// Whether an exhaustive search made a thread give way because it seemed to spin, or kept
    /// another waiting for long. Schedules in which that thread goes on were not run.
    pub fn is_cut_by_fairness(&self) -> bool {
        self.cut_by_fairness
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SAMPLE: &str = "a sample of the schedules, not all of them";
        write!(f, "{} passed: ", count(self.executions, "execution"))?;
        match self.coverage {
            Coverage::Sample => f.write_str(SAMPLE),
            Coverage::ShortSample => write!(f, "{SAMPLE}, which the time limit cut short"),
            Coverage::Within(bound) => {
                write!(
                    f,
                    "every schedule within {}",
                    count(bound as u64, "preemption")
                )
            }
            Coverage::All => f.write_str("every schedule"),
        }?;
        if self.cut_by_fairness {
            f.write_str(", except where fairness cut a thread's long run short")?;
        }
        Ok(())
    }
}

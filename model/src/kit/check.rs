//! Runs cases on real threads.

use super::cases;
use super::clause::Violation;
use super::settings::Kit;
use super::trial::Trial;

impl Kit {
    /// Runs the checks on real threads, from the simplest up, and returns the first violation.
    /// Threads that are stuck in a broken host are left behind.
    ///
    /// A violation is a real one: no check expects a thread to be quick, only to answer within the
    /// [time limit](Self::time_limit).
    pub fn check(&self) -> Result<(), Violation> {
        cases::on_real_threads()
            .filter(|case| self.checks_all(&case.needs))
            .try_for_each(|case| {
                self.excuse(Trial::run_watched(self, move |trial| (case.run)(trial)))
            })
    }

    /// Runs the checks.
    ///
    /// # Panics
    ///
    /// On a violation, with a message that names the clause.
    #[track_caller]
    pub fn assert(&self) {
        if let Err(violation) = self.check() {
            panic!("{violation}");
        }
    }
}

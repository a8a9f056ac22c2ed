//! Proves that the instrumentation is live: before any test of the user's runs, a few known bugs
//! must be found. So a change in the compiler cannot turn the command into a silent pass.

use std::ffi::OsString;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Result, ensure};
use ctlpool_engine::FailureKind;

use super::cargo::Launch;
use super::queue::{self, Listener};
use super::recipe::{Recipe, TARGET, fingerprint};
use super::suite::Suite;
use super::{args, output_of};
use crate::job::{Verdict, flags};

const SOURCE: &str = include_str!("canary/tests.rs");
/// In the order of the tests' names.
const EXPECTED: [Option<FailureKind>; 5] = [
    Some(FailureKind::Deadlock),
    Some(FailureKind::Panic),
    Some(FailureKind::DataRace),
    None,
    Some(FailureKind::UseAfterFree),
];

impl Listener for Vec<Verdict> {
    fn verdict(&mut self, _: &Suite, _: usize, verdict: Option<Verdict>, _: Duration) {
        self.extend(verdict);
    }
}

pub fn check(recipe: &Recipe) -> Result<()> {
    let folder = recipe
        .folder
        .join(format!("canary-{}", fingerprint(&SOURCE)));
    let executable = folder.join("canary");
    if !executable.exists() {
        fs::create_dir_all(&folder)?;
        // Another run may be at the same point.
        let draft = tempfile::tempdir_in(&folder)?;
        fs::write(draft.path().join("canary.rs"), SOURCE)?;
        let words = ["--test", "--edition=2021", "--target", TARGET, "--out-dir"]
            .map(OsString::from)
            .into_iter();
        output_of(
            &mut recipe.rustc(
                words
                    .chain([draft.path().into(), draft.path().join("canary.rs").into()])
                    .collect(),
            ),
        )?;
        fs::rename(draft.path().join("canary"), &executable)?;
    }

    let launch = Launch {
        executable,
        args: Vec::new(),
        folder: folder.clone(),
        environment: env::vars_os().collect(),
    };
    let (suite, mut settings, mut verdicts) = (
        Suite::of(launch, &folder)?,
        args::default_settings(),
        Vec::new(),
    );
    (settings.executions, settings.budget.shrinking) = (Some(2), 0);
    // Reports would take most of the time.
    settings.rules.front_end |= flags::NO_REPORTS;
    queue::run(&suite, &settings, EXPECTED.len(), &mut verdicts)?;
    ensure!(
        verdicts.len() == EXPECTED.len(),
        "the tests with known bugs are missing"
    );
    for ((test, verdict), expected) in suite.tests.iter().zip(verdicts).zip(EXPECTED) {
        let is_right = match &verdict {
            Verdict::Ok { .. } => expected.is_none(),
            Verdict::Failed(found) => expected == Some(found.kind),
            Verdict::Unchecked { .. } | Verdict::Broken(_) => false,
        };
        ensure!(
            is_right,
            "the known test `{}` should give {expected:?}, and gives {verdict:?}",
            test.name
        );
    }
    Ok(())
}

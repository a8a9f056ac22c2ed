//! Replays what the real JDK did, and must agree with it at every step.

mod cases;
mod recording;
mod rig;
mod workers;

use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::{env, fs};

use recording::{Script, Step};
use rig::Rig;

/// The answers in which ctlpool promises to differ. Nothing else may differ, and no figure ever.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Difference {
    /// Promise 2. Java's future of a discarded or drained task is never done.
    EveryHandleResolves,
    /// Promise 3. Java leaves it to the policy, and only `AbortPolicy` tells the caller.
    EveryPolicyReportsShutdown,
    /// Promise 12. Java's policy finds nothing to discard, and calls `execute` again without end.
    DiscardOldestDropsTheNewTask,
}

impl Difference {
    const ALL: [Self; 3] = [
        Self::EveryHandleResolves,
        Self::EveryPolicyReportsShutdown,
        Self::DiscardOldestDropsTheNewTask,
    ];

    /// The difference that applies to this step, with ctlpool's answer.
    fn at(script: &Script, step: &Step) -> Option<(Self, String)> {
        let dropped = format!("dropped {}", step.argument);
        let left_to_policy = [&dropped, "handled", "declined"].contains(&step.answer);
        match (step.verb, step.answer) {
            ("join", "never") => Some((Self::EveryHandleResolves, "cancelled".into())),
            ("execute" | "submit", _) if step.before.shut_down && left_to_policy => {
                Some((Self::EveryPolicyReportsShutdown, "shut-down".into()))
            }
            ("execute" | "submit", "stack-overflow")
                if (script.policy, script.queue) == ("discard-oldest", "handoff") =>
            {
                Some((Self::DiscardOldestDropsTheNewTask, dropped))
            }
            _ => None,
        }
    }
}

/// The committed recording, or the file that `JDK_RECORDING` names.
fn recording() -> String {
    let committed = concat!(env!("CARGO_MANIFEST_DIR"), "/java/recording.txt");
    let path = env::var("JDK_RECORDING").unwrap_or(committed.into());
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {path}: {error}"))
}

#[test]
fn the_pool_agrees_with_java_at_every_step() {
    for script in recording::parse(&recording()) {
        // A failure leaks the pool, since dropping it would wait for tasks at their gates.
        let mut rig = ManuallyDrop::new(Rig::new(&script));
        for (number, step) in (1..).zip(&script.steps) {
            let place = format!("`{}`, step {number}: `{}`", script.header, step.line);
            let promised = Difference::at(&script, step).map(|(_, answer)| answer);
            let answer = rig.call(step.verb, step.argument);
            assert_eq!(answer, promised.unwrap_or(step.answer.into()), "{place}");
            let view = rig.settle(|view| *view == step.after);
            assert_eq!(view, step.after, "{place}");
        }
        drop(ManuallyDrop::into_inner(rig));
    }
}

/// With `--nocapture` it prints how many steps reach each case.
#[test]
fn the_recording_reaches_every_case() {
    let recording = recording();
    let scripts = recording::parse(&recording);
    let mut counts = BTreeMap::<String, usize>::new();
    for script in &scripts {
        for step in &script.steps {
            let found = Difference::at(script, step).map(|(difference, _)| difference);
            let differences = Difference::ALL.map(|difference| {
                (
                    format!("differs: {difference:?}"),
                    found == Some(difference),
                )
            });
            for (case, is) in cases::of(script, step).into_iter().chain(differences) {
                *counts.entry(case).or_default() += usize::from(is);
            }
        }
    }
    let steps: usize = scripts.iter().map(|script| script.steps.len()).sum();
    println!("{steps:6} steps in {} scripts", scripts.len());
    for (case, count) in &counts {
        println!("{count:6} {case}");
    }
    assert!(steps > 0, "the recording is empty");
    counts.retain(|_, count| *count == 0);
    assert!(counts.is_empty(), "no step reaches {:?}", counts.keys());
}

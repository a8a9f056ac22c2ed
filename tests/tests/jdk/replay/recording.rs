//! The lines that `Recorder.java` prints.

use std::collections::BTreeSet;
use std::str::FromStr;

/// One pool, from its settings to its end.
pub struct Script<'a> {
    pub header: &'a str,
    pub core: usize,
    pub max: usize,
    pub queue: &'a str,
    pub policy: &'a str,
    pub steps: Vec<Step<'a>>,
}

/// One call, Java's answer, and Java's pool before and after.
pub struct Step<'a> {
    pub line: &'a str,
    pub verb: &'a str,
    pub argument: &'a str,
    pub answer: &'a str,
    pub before: View,
    pub after: View,
}

/// What both pools show when they are at rest.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct View {
    pub shut_down: bool,
    pub terminated: bool,
    pub threads: usize,
    pub active: usize,
    pub queued: usize,
    pub largest: usize,
    pub completed: u64,
    pub running: BTreeSet<u32>,
}

pub fn parse(recording: &str) -> Vec<Script<'_>> {
    let mut scripts: Vec<Script> = Vec::new();
    for line in recording.lines() {
        if let ["pool", _seed, core, max, queue, policy] = split(line, ' ')[..] {
            scripts.push(Script {
                header: line,
                core: value(core),
                max: value(max),
                queue,
                policy,
                steps: Vec::new(),
            });
        } else {
            let steps = &mut scripts.last_mut().expect("a `pool` line comes first").steps;
            let before = steps.last().map(|step| step.after.clone());
            steps.push(parse_step(line, before.unwrap_or_default()));
        }
    }
    scripts
}

fn parse_step(line: &str, before: View) -> Step<'_> {
    let [call, answer, state @ ("R" | "S" | "T"), figures, running] = split(line, '|')[..] else {
        panic!("not a step: {line:?}");
    };
    let [threads, active, queued, largest, completed] = split(figures, ' ')[..] else {
        panic!("not five figures: {line:?}");
    };
    let (verb, argument) = call.split_once(' ').unwrap_or((call, ""));
    Step {
        line,
        verb,
        argument,
        answer,
        before,
        after: View {
            shut_down: state != "R",
            terminated: state == "T",
            threads: value(threads),
            active: value(active),
            queued: value(queued),
            largest: value(largest),
            completed: value(completed),
            running: running.split_whitespace().map(value).collect(),
        },
    }
}

fn split(text: &str, separator: char) -> Vec<&str> {
    text.split(separator).collect()
}

pub fn value<T: FromStr>(word: &str) -> T {
    (word.parse().ok()).unwrap_or_else(|| panic!("not a {}: {word:?}", std::any::type_name::<T>()))
}

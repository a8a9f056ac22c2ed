//! The cases that a recording must reach, so that agreeing with it means something.

use super::recording::{Script, Step};

/// Each case, and whether this step is one.
pub fn of(script: &Script, step: &Step) -> Vec<(String, bool)> {
    let Step {
        verb,
        answer,
        before,
        after,
        ..
    } = step;
    let offer = matches!(*verb, "execute" | "submit");
    let ending = matches!(*verb, "finish" | "fail");
    let grew = after.threads > before.threads;
    let shrank = after.threads < before.threads;
    let running = !before.shut_down;
    let resize = matches!(*verb, "core" | "max");

    #[rustfmt::skip]
    let plain = [
        ("offer: a new thread beside an idle one", offer && grew && before.active < before.threads),
        ("offer: a new thread for a full queue", offer && grew && before.queued > 0),
        ("offer: handed to an idle thread", offer && !grew && after.active > before.active),
        ("offer: queued", offer && after.queued > before.queued),
        ("resize: accepted", resize && *answer == "ok"),
        ("resize: refused", resize && *answer == "refused"),
        ("resize: a higher core starts the backlog", *verb == "core" && grew),
        ("resize: a lower core ends idle threads", *verb == "core" && shrank),
        ("resize: a lower max ends idle threads", *verb == "max" && shrank),
        ("resize: a thread above max leaves a backlog", ending && shrank && after.queued > 0),
        ("resize: after shutdown", resize && !running && after.active > 0),
        ("timeout: after a task", ending && running && shrank && after.queued == 0),
        ("timeout: by a shorter keep-alive", *verb == "keep-alive" && shrank),
        ("timeout: by allowing it for core threads", *verb == "core-timeout" && shrank),
        ("timeout: refused setting", !resize && *answer == "refused"),
        ("prestart: starts threads", *verb == "prestart" && grew),
        ("task: panics with a backlog", *verb == "fail" && before.queued > 0),
        ("task: cancelled in the queue", *verb == "cancel" && *answer == "true"),
        ("task: too late to cancel", *verb == "cancel" && *answer == "false"),
        ("task: interrupted", *answer == "interrupted"),
        ("shutdown: ends idle threads", *verb == "shutdown" && shrank),
        ("shutdown: runs the backlog", ending && !running && after.queued < before.queued),
        ("shutdown: drains several tasks", *verb == "shutdown-now" && before.queued > 1),
        ("shutdown: now, after graceful", *verb == "shutdown-now" && !running && before.queued > 0),
        ("shutdown: the last task terminates the pool", ending && after.terminated),
    ];
    let mut cases = Vec::from(plain.map(|(name, is)| (name.to_owned(), is)));

    let saturated = offer && running && *answer != "ok";
    let handoff = script.queue == "handoff";
    for policy in [
        "abort",
        "caller-runs",
        "discard",
        "discard-oldest",
        "custom",
    ] {
        let situations = [
            ("full queue", saturated && !handoff),
            ("handoff", saturated && handoff),
            ("after shutdown", offer && !running),
        ];
        cases.extend(situations.map(|(situation, is)| {
            let name = format!("policy: {policy}, {situation}");
            (name, is && script.policy == policy)
        }));
    }
    cases
}

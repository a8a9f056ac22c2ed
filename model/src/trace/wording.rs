//! A step in a few words.

use ctlpool_core::{
    Change, Ctl, Effect, Event, Executed, Peek, Push, Run, Spawn, Step, Swap, Take, Terms, Wait,
};

use super::thread_name;
use crate::calls::Call;
use crate::scenario::capacity_text;
use crate::{Act, Action, Choice, Move, Outcome, Role, Task, World, jdk};

pub(super) fn word(ctl: Ctl) -> String {
    format!("{:?} {}", ctl.run_state(), ctl.worker_count()).to_uppercase()
}

fn name(task: Option<Task>) -> String {
    task.map_or_else(|| "nothing".to_owned(), |task| task.to_string())
}

pub(super) fn action(before: &World<'_>, step: Move, act: Act, after: &World<'_>) -> String {
    let (action, event) = match act {
        Act::Effect { action, event, .. } => (action, event),
        Act::Store(sizes) if sizes.is_finishing() && !before.sizes().is_finishing() => {
            return "mark as finishing".to_owned();
        }
        Act::Bound(capacity) => return format!("queue {}", capacity_text(capacity)),
        Act::Begin(call) => {
            let thread = after.threads()[step.thread];
            let (task, new) = (
                name(thread.outer.and_then(|outer| outer.current)),
                name(thread.submitted),
            );
            return match call {
                Call::Execute(Terms::Awaited) => format!("{task} adds {new} to a scope"),
                Call::Execute(Terms::Help) => format!("{task} submits the helper {new}"),
                Call::Execute(_) => format!("{task} submits {new}"),
                Call::Join => format!("{task} joins"),
                Call::EndDeferral => "give up".to_owned(),
                _ => format!("{task} sets a timer"),
            };
        }
        Act::Store(sizes) => {
            let timeout = if sizes.core_timeout() {
                ", core timeout"
            } else {
                ""
            };
            return format!("core {}, max {}{timeout}", sizes.core(), sizes.max());
        }
        Act::Remove => {
            let Choice::Cancel(position) = step.choice else {
                return "remove all".to_owned();
            };
            return format!(
                "remove {}",
                name(before.queue().iter().nth(position).copied())
            );
        }
    };
    let (was, is) = (before.threads()[step.thread], after.threads()[step.thread]);
    let newest = || format!("start {}", thread_name(after, after.threads().len() - 1));
    let submitted = name(was.submitted);
    match (action, event) {
        (_, Event::Loaded(_)) => "load".into(),
        (_, Event::Swapped(Swap::Lost)) if step.choice == Choice::Fail => "weak CAS fails".into(),
        (_, Event::Swapped(Swap::Lost)) => "CAS lost".into(),
        (_, Event::Swapped(Swap::Held)) => "CAS held back".into(),
        (Action::Core(Effect::Defer), Event::Pushed(Push::Queued)) => "defer a task".into(),
        (Action::Core(Effect::Claim), Event::Took(Take::Empty)) => "task has left".into(),
        (_, Event::Waited(Wait::Exceed)) => "exceed the bound".into(),
        (_, Event::Pushed(Push::Queued)) => match step.choice {
            Choice::Pick(taker) => format!("hand {submitted} to {}", thread_name(after, taker)),
            _ => format!("push {submitted}"),
        },
        (_, Event::Pushed(Push::Displaced)) => format!("push {submitted}, drop oldest"),
        (_, Event::Pushed(Push::Full)) => format!("no room for {submitted}"),
        (_, Event::Pushed(Push::Closed) | Event::Took(Take::Closed)) => "queue is closed".into(),
        (Action::Jdk(jdk::Effect::Remove), Event::Took(Take::Task)) => "take task back".into(),
        (Action::Jdk(jdk::Effect::Remove), _) => "task has left".into(),
        (Action::Jdk(_), Event::Took(Take::Empty)) => "interrupted".into(),
        (_, Event::Took(Take::Task)) => format!("take {}", name(is.current)),
        (_, Event::Took(Take::TimedOut)) => "time out".into(),
        (_, Event::Took(Take::Empty)) if step.choice == Choice::Proceed => "poll nothing".into(),
        (_, Event::Took(Take::Empty) | Event::Waited(Wait::Retry)) => "wake up".into(),
        (_, Event::Waited(Wait::GaveUp)) => "give up".into(),
        (_, Event::Peeked(Peek::Drained)) => "see queue drained".into(),
        (_, Event::Peeked(Peek::Empty)) => "see no task".into(),
        (_, Event::Peeked(Peek::Covered)) => "see tasks covered".into(),
        (_, Event::Peeked(Peek::Backlog)) => "see a task".into(),
        (_, Event::Spawned(Spawn::Refused)) => "thread refused".into(),
        (_, Event::Ran(Run::Completed)) => format!("run {}", name(was.current)),
        (_, Event::Ran(Run::Panicked)) => format!("{} panics", name(was.current)),
        (Action::Core(effect), _) => match effect {
            Effect::Cas(cas) | Effect::GuardedCas(cas) => match cas.change {
                Change::AddWorker => "CAS count + 1".into(),
                Change::RemoveWorker => "CAS count - 1".into(),
                Change::Tidy => "CAS to TIDYING".into(),
            },
            Effect::ReleaseCount => "count - 1".into(),
            Effect::Advance(state) => format!("set {}", format!("{state:?}").to_uppercase()),
            Effect::Spawn(_) => newest(),
            Effect::CloseIfIdle if after.queue().occupancy().closed => "close".into(),
            Effect::CloseIfIdle => "not idle".into(),
            Effect::EndHold => "end hold".into(),
            Effect::EndDeferral => "end deferral".into(),
            Effect::OnTerminated => "run the hook".into(),
            _ => format!("{effect:?}").to_lowercase(),
        },
        (Action::Jdk(effect), _) => match (effect, step.choice) {
            (jdk::Effect::Start(_), _) => newest(),
            (jdk::Effect::NewThread, _) => "new thread".into(),
            (jdk::Effect::DiscardHead, _) => {
                format!("drop {}", name(before.queue().iter().next().copied()))
            }
            (jdk::Effect::InterruptAll, _) => "interrupt idle".into(),
            (jdk::Effect::InterruptOne, Choice::Pick(worker))
                if after.threads()[worker].role == Role::Worker =>
            {
                format!("interrupt {} if idle", thread_name(after, worker))
            }
            (jdk::Effect::InterruptOne, _) => "interrupt nobody".into(),
            _ => format!("{effect:?}").to_lowercase(),
        },
    }
}

pub(super) fn ending(before: &World<'_>, step: Move, act: Act) -> Option<&'static str> {
    let Act::Effect {
        next: Some(Step::Done(outcome)),
        ..
    } = act
    else {
        return None;
    };
    Some(match outcome {
        Outcome::Executed(Executed::Accepted) | Outcome::Deferred(true) => "accepted",
        Outcome::Executed(Executed::Saturated | Executed::ShutDown | Executed::SpawnFailed)
        | Outcome::Deferred(false) => "rejected",
        Outcome::Returned if before.threads()[step.thread].call.is_none() => "exit",
        Outcome::Returned | Outcome::Prestarted(_) => "done",
    })
}

//! Threads that are on their way out. A worker, a shutdown and a cancel all end in the same few
//! steps, and during those it does not matter which of them a thread was.

use ctlpool_core::{Change, Ctl, Effect, RunState, Step};

use super::{Stage, Thread, Version, World};
use crate::calls::Call;
use crate::{Action, Outcome, machines};

/// All that can still be seen of a thread that is leaving. Two threads with the same have the same
/// future.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Leaving {
    /// The states that it can come to, in the order of a search from its own. Each is its action,
    /// and for each answer the index of the next, or `None` for a return.
    states: Vec<(Action, Vec<Option<usize>>)>,
    loaded: (Option<Ctl>, Version),
    hold: (bool, bool),
}

impl World<'_> {
    /// `None` unless `thread` can only end its hold, try to terminate the pool, and return.
    pub(crate) fn leaving(&self, thread: &Thread) -> Option<Leaving> {
        let has_duty = thread.holds_count
            || thread.announced
            || thread.has_deferral
            || thread.current.is_some()
            || thread.outer.is_some()
            || thread.terms().is_some()
            || self.notes_return(thread.call);
        if thread.stage != Stage::Calling || thread.call == Some(Call::Join) || has_duty {
            return None;
        }
        let (mut places, mut states) = (vec![thread.place], Vec::new());
        while let Some(&place) = places.get(states.len()) {
            let action = self.steps.action(place);
            if !is_part_of_leaving(action) {
                return None;
            }
            let mut follow = |&event| match self.steps.step(place, event).ok()? {
                Step::Next(next) => {
                    if !places.contains(&next) {
                        places.push(next);
                    }
                    Some(places.iter().position(|&known| known == next))
                }
                Step::Done(outcome) => (outcome == Outcome::Returned).then_some(None),
            };
            let onward = machines::answers(action).iter().map(&mut follow);
            states.push((action, onward.collect::<Option<_>>()?));
        }
        Some(Leaving {
            states,
            loaded: (thread.word, thread.sizes),
            hold: (thread.has_hold, thread.owes_hook),
        })
    }
}

/// Whether the world treats this action alike whatever the thread's role.
fn is_part_of_leaving(action: Action) -> bool {
    match action {
        Action::Core(Effect::GuardedCas(cas)) => cas.change == Change::Tidy,
        Action::Core(effect) => matches!(
            effect,
            Effect::EndHold
                | Effect::Load
                | Effect::CloseIfIdle
                | Effect::Peek
                | Effect::OnTerminated
                | Effect::Advance(RunState::Terminated)
        ),
        Action::Jdk(_) => false,
    }
}

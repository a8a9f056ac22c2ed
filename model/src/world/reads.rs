//! What a thread can still read of its last load. The searches forget the rest.

use ctlpool_core::Patience::{Forever, KeepAlive};
use ctlpool_core::{Effect, Step};

use super::{Thread, World};
use crate::{Action, Place};

/// What a thread's later steps read of its last load.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reads {
    pub(crate) word: bool,
    pub(crate) sizes: bool,
}

impl World<'_> {
    /// What `thread` can still read of its last load. A task's call and the machine that runs the
    /// task share that load.
    pub(crate) fn reads_of(&self, thread: &Thread) -> Reads {
        let own = self.reads_at(thread.place);
        let outer = thread.outer.map_or(own, |outer| self.reads_at(outer.place));
        Reads {
            word: own.word || outer.word,
            sizes: own.sizes || outer.sizes,
        }
    }

    /// What a thread at `place` can still read of its last load, before it loads again.
    fn reads_at(&self, place: Place) -> Reads {
        let mut reads = Reads {
            word: false,
            sizes: false,
        };
        let mut places = vec![place];
        let mut done = 0;
        while let Some(&place) = places.get(done) {
            let action = self.steps.action(place);
            match action {
                Action::Core(Effect::Cas(_) | Effect::GuardedCas(_)) => {
                    return Reads {
                        word: true,
                        sizes: true,
                    };
                }
                Action::Core(Effect::Take(KeepAlive | Forever)) => reads.sizes = true,
                Action::Jdk(crate::jdk::Effect::IsNeeded) => reads.word = true,
                Action::Core(_) | Action::Jdk(_) => {}
            }
            // A load lists no events, which ends this path.
            for &event in action.events() {
                match self.steps.step(place, event) {
                    Ok(Step::Next(next)) if !places.contains(&next) => places.push(next),
                    Ok(Step::Next(_) | Step::Done(_)) | Err(_) => {}
                }
            }
            done += 1;
        }
        reads
    }
}

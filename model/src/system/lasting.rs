//! Lasting takers. After a take that found nothing, a host with a guard may go on counting its
//! worker as a taker, until that worker announces again or gives back its permit.

use crate::Action;
use ctlpool_core::{Effect, Event, Take};

use super::Place;
use super::holding::Holding;
use super::meaning::Meaning;
use super::shipped;
use super::term::Relate;
use super::term::Var::{HostGuards, Len, Takers};

/// The forms that a step from `place` takes on such hosts and others, given what it means and what
/// the thread keeps on the others.
pub(super) fn forms(
    place: &Place,
    event: Event,
    meaning: Meaning,
    kept: Holding,
) -> Vec<(Meaning, Holding)> {
    let Action::Core(effect) = place.action else {
        return vec![(meaning, kept)];
    };
    let has = place.holding;
    let with = |taker, lasting| Holding {
        taker,
        lasting,
        ..kept
    };
    let uncounted = |mut meaning: Meaning| {
        meaning.update.retain(|(var, _)| *var != Takers);
        meaning
    };
    if has.worker && matches!(event, Event::Took(Take::Empty | Take::TimedOut)) {
        let lasts = uncounted(meaning.clone()).only_if(HostGuards);
        vec![(meaning, with(false, false)), (lasts, with(true, true))]
    } else if has.lasting && effect == Effect::Announce {
        vec![(uncounted(meaning), with(true, false))]
    } else if has.lasting && !kept.permit {
        // The guard holds the worker back if a push has counted on it.
        let held = if let Effect::GuardedCas(cas) = effect {
            Len.at_least(Takers) & shipped::holds_back(cas.change)
        } else {
            false.into()
        };
        let leaves = meaning.only_if(!held).set(Takers, Takers - 1);
        vec![(leaves, with(false, false))]
    } else {
        vec![(meaning, kept)]
    }
}

//! Races that chance seldom finds: a thread is stopped just before one step, while something happens.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use ctlpool_core::{Effect, Execute, RunWorker};
use ctlpool_model::{Action, Place};
use ctlpool_sim::{control, thread};

use crate::program::{Act, KEEP_ALIVE};
use crate::stage::User;

/// The first thread that comes to `place` stops there, until `act` has ended or is blocked.
#[derive(Clone, Debug)]
pub(crate) struct Ambush {
    place: Place,
    act: Act,
}

type Trap = (Place, Box<dyn FnOnce()>);

// Of the real thread, which all simulated ones share.
thread_local! {
    static TRAP: RefCell<Option<Trap>> = const { RefCell::new(None) };
    static IS_HOLDING: Cell<bool> = const { Cell::new(false) };
}

impl Ambush {
    /// One at the `visited` places, as `bytes` choose.
    pub fn choose(visited: &BTreeSet<Place>, [place, act]: [u8; 2]) -> Option<Self> {
        let places = Vec::from_iter(visited.iter().filter(|&&place| has_rare_races(place)));
        let acts = [
            Act::Shutdown,
            Act::ShutdownNow,
            Act::ShutdownNow,
            Act::Pause(KEEP_ALIVE * 2),
        ];
        Some(Self {
            place: *places[usize::from(place).checked_rem(places.len())?],
            act: acts[usize::from(act) % acts.len()].clone(),
        })
    }
}

fn has_rare_races(place: Place) -> bool {
    let is_push = matches!(
        place.action(),
        Action::Core(Effect::Push(_) | Effect::PushOwed(_))
    );
    match place {
        Place::Execute(Execute::Grow(_, inner) | Execute::Overflow(_, inner)) => {
            matches!(inner, ctlpool_core::AddWorker::Load(_))
        }
        Place::Execute(Execute::FallBack(_)) | Place::Join(_) => true,
        Place::Worker(RunWorker::GetTask(ctlpool_core::get_task::GetTask::Retire { .. })) => true,
        _ => is_push,
    }
}

/// Lays `ambush` for this execution, in place of any other.
pub(crate) fn lay(ambush: Option<Ambush>, user: impl User) {
    let trap = ambush.map(|Ambush { place, act }| {
        let spring = move || match act {
            Act::Pause(pause) => thread::sleep(pause),
            act => {
                thread::spawn(move || user.act(&act));
                control::settle();
            }
        };
        (place, Box::new(spring) as _)
    });
    // A trap that an aborted execution has left holds a pool whose locks no longer work.
    std::mem::forget(TRAP.replace(trap));
    IS_HOLDING.set(false);
}

/// Drops a trap that was not sprung.
pub(crate) fn lift() {
    drop(TRAP.take());
}

/// This thread is about to take a step from `place`, and holds no lock.
pub(crate) fn pass(place: Option<Place>) {
    let trap = TRAP.with_borrow_mut(|trap| trap.take_if(|(at, _)| Some(*at) == place));
    if let Some((_, spring)) = trap {
        IS_HOLDING.set(true);
        spring();
        IS_HOLDING.set(false);
    }
}

/// Whether a thread is stopped, so that a pool whose threads are all blocked is not at rest.
pub(crate) fn is_holding() -> bool {
    IS_HOLDING.get()
}

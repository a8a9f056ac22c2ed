//! The steps of one thread from one shared state, worked out once and then looked up.
//!
//! There are far fewer such pairs than worlds. Only the searching thread fills the table, so step
//! functions need not be `Sync`, while any number of threads read it.

use std::ops::Range;

use hashbrown::HashMap;

use super::codec::Codec;
use crate::world::{Order, Reached};
use crate::{Choice, Need, Stage, World};

/// The numbers of a shared state and of a thread's state.
pub(super) type Pair = (u32, u32);

pub(super) struct Table {
    entries: HashMap<Pair, Entry>,
    steps: Vec<Step>,
}

/// What a thread can do.
pub(super) struct Entry {
    pub(super) steps: Range<u32>,
    pub(super) order: Order,
    /// Whether one of its steps is required.
    pub(super) must_step: bool,
    /// Whether its last step breaks an invariant.
    pub(super) violates: bool,
}

pub(super) struct Step {
    pub(super) thread: u32,
    pub(super) choice: Choice,
    pub(super) shared_after: u32,
    /// `None` if the thread has ended.
    pub(super) thread_after: Option<u32>,
    /// The worker or timer that it starts.
    pub(super) started: Option<u32>,
    /// Whether a livelock could have this step in its cycle.
    pub(super) may_loop: bool,
    /// See [`World::runs_on`].
    pub(super) runs_on: bool,
}

impl Table {
    pub(super) fn new() -> Self {
        Self {
            entries: HashMap::new(),
            steps: Vec::new(),
        }
    }

    pub(super) fn entry(&self, pair: Pair) -> Option<&Entry> {
        self.entries.get(&pair)
    }

    pub(super) fn step(&self, index: u32) -> &Step {
        &self.steps[index as usize]
    }

    pub(super) fn bytes(&self) -> usize {
        3 * self.entries.allocation_size() + size_of_val(self.steps.as_slice())
    }

    /// Adds the entry for `pair`, by running a `world` that has no other thread.
    pub(super) fn fill(
        &mut self,
        pair: Pair,
        codec: &mut Codec,
        world: &mut World<'_>,
        reached: &mut Reached,
    ) {
        if self.entries.contains_key(&pair) {
            return;
        }
        codec.decode(&[pair.0, pair.1], world);
        let mut moves = Vec::new();
        world.moves(&mut moves);
        let first = self.steps.len() as u32;
        let (mut order, mut violates) = (Order::First, false);
        for &step in &moves {
            let mut after = world.clone();
            let transition = after.apply(step);
            reached.note(world, step, transition.act, &after);
            violates = transition.violation.is_some();
            order = order.min(world.order_of(0, transition.act, &after));
            // A scenario has only so many calls, and the run state never goes back.
            let is_progress = world.threads[0].stage == Stage::Ready
                || after.ctl().run_state() > world.ctl().run_state();
            let mut number = |index: usize| {
                let thread = after
                    .threads
                    .get(index)
                    .filter(|thread| thread.stage != Stage::Ended)?;
                Some(codec.number_thread(&after, thread))
            };
            self.steps.push(Step {
                thread: pair.1,
                choice: step.choice,
                thread_after: number(0),
                started: number(1),
                shared_after: codec.number_shared(&after),
                may_loop: step.need != Need::Spurious && !is_progress,
                runs_on: world.runs_on(0, transition.act, &after),
            });
            if violates {
                break;
            }
        }
        let has = |need| moves.iter().any(|step| step.need == need);
        let is_bound =
            has(Need::Required) || has(Need::Optional) && world.threads[0].stage == Stage::Ready;
        let entry = Entry {
            steps: first..self.steps.len() as u32,
            order: if is_bound && !has(Need::Spurious) {
                order
            } else {
                Order::Any
            },
            must_step: has(Need::Required),
            violates,
        };
        self.entries.insert(pair, entry);
    }
}

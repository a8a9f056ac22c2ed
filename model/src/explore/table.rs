//! The steps of one thread from one shared state, worked out once and then looked up.
//!
//! There are far fewer such pairs than worlds. Only the searching thread uses the table, so step
//! functions need not be `Sync`.

use std::ops::Range;

use hashbrown::HashMap;

use super::codec::Codec;
use crate::world::Reached;
use crate::{Choice, Need, Stage, World};

/// In place of a thread's number: it has ended.
pub(super) const ENDED: u32 = u32::MAX;

pub(super) struct Table<'a> {
    pub(super) codec: Codec,
    pub(super) reached: Reached,
    /// Scratch space for decoding.
    world: World<'a>,
    entries: HashMap<(u32, u32), Entry>,
    steps: Vec<Step>,
}

/// What a thread can do.
#[derive(Clone)]
pub(super) struct Entry {
    pub(super) steps: Range<u32>,
    /// A step that breaks an invariant.
    pub(super) violation: Option<Choice>,
    pub(super) duty: Duty,
}

/// What a thread means to the invariants at rest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Duty {
    /// It is in no call and need begin none, so they do not see it.
    None,
    /// It may stay as it is: it waits, runs a task, or is a timer that is yet to come due.
    MayStay,
    /// It must step, so they do not apply.
    MustStep,
}

/// A step that breaks no invariant.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub(super) shared: u32,
    pub(super) thread: u32,
    pub(super) choice: Choice,
    pub(super) shared_after: u32,
    pub(super) thread_after: u32,
    /// The worker or timer that it starts.
    pub(super) started: Option<u32>,
    pub(super) is_spurious: bool,
    /// Whether it is of a kind that is not undone. Only the order of the search depends on this.
    pub(super) is_progress: bool,
}

impl Step {
    /// Whether it changes nothing but its own thread.
    pub(super) fn is_silent(&self) -> bool {
        self.shared_after == self.shared && self.started.is_none()
    }
}

impl<'a> Table<'a> {
    pub(super) fn new(world: World<'a>) -> Self {
        Self {
            codec: Codec::new(),
            reached: Reached::default(),
            world,
            entries: HashMap::new(),
            steps: Vec::new(),
        }
    }

    pub(super) fn entry(&mut self, shared: u32, thread: u32) -> Entry {
        if thread == ENDED {
            return Entry {
                steps: 0..0,
                violation: None,
                duty: Duty::None,
            };
        }
        if let Some(entry) = self.entries.get(&(shared, thread)) {
            return entry.clone();
        }
        let entry = self.work_out(shared, thread);
        self.entries.insert((shared, thread), entry.clone());
        entry
    }

    pub(super) fn steps_of(&mut self, shared: u32, thread: u32) -> &[Step] {
        let steps = self.entry(shared, thread).steps;
        &self.steps[steps.start as usize..steps.end as usize]
    }

    /// Every step that has been worked out.
    pub(super) fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Whether the state with this key keeps the invariants at rest.
    pub(super) fn may_rest(&mut self, key: &[u32]) -> bool {
        let mut moves = Vec::new();
        self.codec.decode(key, &mut self.world);
        self.world.moves(&mut moves);
        self.world.check_rest(&moves).is_ok()
    }

    pub(super) fn bytes(&self) -> usize {
        3 * self.entries.allocation_size() + size_of_val(self.steps.as_slice()) + self.codec.bytes()
    }

    /// Runs a world that has no other thread.
    fn work_out(&mut self, shared: u32, thread: u32) -> Entry {
        self.codec.decode(&[shared, thread], &mut self.world);
        let (world, mut moves) = (&self.world, Vec::new());
        world.moves(&mut moves);
        let (first, mut violation) = (self.steps.len() as u32, None);
        for &step in &moves {
            let mut after = world.clone();
            let transition = after.apply(step);
            self.reached.note(world, step, transition.act, &after);
            if transition.violation.is_some() {
                violation = Some(step.choice);
                break;
            }
            let mut number = |index: usize| {
                let thread = after.threads.get(index)?;
                (thread.stage != Stage::Ended).then(|| self.codec.number_thread(&after, thread))
            };
            let (thread_after, started) = (number(0).unwrap_or(ENDED), number(1));
            let progress = |world: &World<'_>| {
                let queue = world.queue().occupancy();
                (world.ctl().run_state(), queue.len, queue.closed)
            };
            self.steps.push(Step {
                shared,
                thread,
                choice: step.choice,
                shared_after: self.codec.number_shared(&after),
                thread_after,
                started,
                is_spurious: step.need == Need::Spurious,
                is_progress: progress(world) != progress(&after)
                    || started.is_some()
                    || step.choice == Choice::Fail,
            });
        }
        let duty = match moves.iter().map(|step| step.need).max() {
            Some(Need::Required) => Duty::MustStep,
            Some(Need::TaskEnds) => Duty::MayStay,
            _ if world.threads[0].stage == Stage::Calling => Duty::MayStay,
            _ => Duty::None,
        };
        Entry {
            steps: first..self.steps.len() as u32,
            violation,
            duty,
        }
    }
}

//! What an exhaustive search learns from an execution: its choices, and which steps depend on which.

use std::ops::Range;

use crate::Object;

plain_data! {
    /// How a transition uses an object.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
    pub(crate) enum Use {
        Read,
        Write,
        /// Passes a wait for a lock or for a thread's end.
        Acquire,
        /// Opens the way for such a wait.
        Release,
        /// Comes to such a wait, which is open.
        Arrive,
        /// Comes to such a wait, and blocks. That makes the next switch free of a preemption.
        Block,
    }

    /// What one thread does between two points at which the search may switch threads.
    #[derive(Clone, Debug)]
    pub(crate) struct Transition {
        pub thread: usize,
        /// The object of its first step.
        pub object: Option<Object>,
        /// Its part of [`Log::uses`].
        pub uses: Range<usize>,
        /// The choice that picked its thread, if there was more than one to pick.
        pub choice: Option<usize>,
        /// Whether it follows a transition of the same thread, which could go on.
        pub continues: bool,
        /// Whether no thread could run before it, so that all later transitions follow all earlier.
        pub follows_rest: bool,
        /// Whether the execution ended before it.
        pub is_pending: bool,
    }

    /// A choice among at least two options.
    #[derive(Clone, Debug)]
    pub(crate) struct Chosen {
        /// Its thread, that thread's index and the number of options, which a repeat must match.
        pub identity: (usize, u64, usize),
        pub taken: usize,
        /// Whether any option but the first counts against the bound.
        pub costs: bool,
        /// For a new choice of a thread under reduction, the options and those that are asleep.
        pub threads: Vec<usize>,
        pub asleep: Vec<usize>,
    }

    #[derive(Clone, Debug, Default)]
    pub(crate) struct Log {
        /// Whether it keeps transitions.
        reduces: bool,
        pub choices: Vec<Chosen>,
        pub transitions: Vec<Transition>,
        pub uses: Vec<(Object, Use)>,
        /// Which of `uses` is the running step's use of its own object.
        step_use: Option<usize>,
        /// The choice that picks the next transition's thread.
        pub next_choice: Option<usize>,
        pub is_at_rest: bool,
        /// Whether a thread asked if a lock is held or a thread has ended, without waiting for it.
        pub probed: bool,
        /// Whether something happened that depends on the order of independent steps.
        pub order_matters: bool,
        pub cut_by_fairness: bool,
    }
}

impl Use {
    pub fn only_looks(self) -> bool {
        matches!(self, Self::Read | Self::Arrive | Self::Block)
    }

    /// Whether the order of the two can matter.
    pub fn conflicts_with(self, other: Self) -> bool {
        let both_release = (self, other) == (Self::Release, Self::Release);
        !(both_release || (self.only_looks() && other.only_looks()))
    }

    /// Whether it only affects the number of preemptions.
    pub fn only_costs(self) -> bool {
        matches!(self, Self::Arrive | Self::Block)
    }
}

impl Log {
    pub fn new(reduces: bool) -> Self {
        Self {
            reduces,
            ..Self::default()
        }
    }

    pub fn begin(&mut self, thread: usize, object: Option<Object>, continues: bool) {
        if self.reduces {
            self.transitions.push(Transition {
                thread,
                object,
                uses: self.uses.len()..self.uses.len(),
                choice: self.next_choice.take(),
                continues,
                follows_rest: std::mem::take(&mut self.is_at_rest),
                is_pending: false,
            });
            self.push(Object::EVERYTHING, Use::Read);
        }
    }

    #[inline]
    pub fn push(&mut self, object: Object, how: Use) {
        if let Some(transition) = self.transitions.last_mut() {
            self.uses.push((object, how));
            transition.uses.end += 1;
        }
    }

    /// Logs a step's use of its own object, which may be amended once the step has been taken.
    pub fn push_step(&mut self, used: Option<(Object, Use)>) {
        self.step_use = None;
        if let Some((object, how)) = used.filter(|_| self.reduces) {
            self.step_use = Some(self.uses.len());
            self.push(object, how);
        }
    }

    pub fn amend_step(&mut self, how: Use) {
        if let Some(step_use) = self.step_use {
            self.uses[step_use].1 = how;
        }
    }

    pub fn uses_of(&self, transition: &Transition) -> &[(Object, Use)] {
        &self.uses[transition.uses.clone()]
    }
}

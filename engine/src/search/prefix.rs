//! Guides one execution of an exhaustive search: it repeats some choices, and then takes defaults.

use std::collections::BTreeSet;

use super::exhaustive::Reduction;
use super::{Choice, Options, Preemption};
use crate::execution::log::{Chosen, Log, Use};
use crate::{Object, Thread};

plain_data! {
    /// A thread whose next move has been searched already. Until another thread does something that
    /// conflicts with that move, making it would only reorder an earlier execution.
    #[derive(Clone, Debug)]
    pub(super) struct Sleeper {
        pub thread: usize,
        /// What the move uses. `None` is the object of its first step. The others are named by
        /// family, because the move was seen in another execution.
        uses: BTreeSet<(Option<u64>, Use)>,
    }

    #[derive(Clone, Debug)]
    pub(crate) struct Prefix {
        pub(super) picks: Vec<usize>,
        pub(super) probed: bool,
        pub(super) reduction: Reduction,
        /// Who is asleep from which of `picks` on.
        pub(super) sleepers: Vec<Sleeper>,
        pub(super) sleep_from: usize,
        /// Whether a sleeper has had to run, so that the rest of the execution is nothing new.
        pub(super) is_redundant: bool,
    }
}

impl Sleeper {
    pub fn new(thread: usize) -> Self {
        let uses = BTreeSet::new();
        Self { thread, uses }
    }

    /// Adds to the move, whose first step is on `own`.
    pub fn add(&mut self, own: Option<Object>, uses: &[(Object, Use)], reduction: Reduction) {
        for &(object, how) in uses.iter().filter(|used| reduction.heeds(used.1)) {
            let is_own = own.is_some_and(|own| own.id == object.id);
            self.uses.insert(((!is_own).then_some(object.family), how));
        }
    }

    /// Whether `uses` conflict with the move, whose first step is on `own` in this execution.
    pub fn wakes_on(
        &self,
        own: Option<Object>,
        uses: &[(Object, Use)],
        reduction: Reduction,
    ) -> bool {
        let conflicts = |name: Option<u64>, how: Use| {
            let mine = self.uses.range((name, Use::Read)..=(name, Use::Block));
            mine.into_iter().any(|used| used.1.conflicts_with(how))
        };
        uses.iter()
            .filter(|used| reduction.heeds(used.1))
            .any(|&(object, how)| {
                let is_own = own.is_some_and(|own| own.id == object.id);
                conflicts(Some(object.family), how) || (is_own && conflicts(None, how))
            })
    }
}

impl Prefix {
    pub fn reduces(&self) -> bool {
        self.reduction != Reduction::None
    }

    pub fn considers(&self, preemption: Preemption) -> bool {
        match preemption {
            Preemption::Always => true,
            Preemption::IfProbed => self.probed,
            Preemption::Unsimulated => false,
        }
    }

    fn is_asleep(&self, thread: usize) -> bool {
        self.sleepers.iter().any(|sleeper| sleeper.thread == thread)
    }

    pub fn choose(&mut self, choice: &Choice<'_>, log: &mut Log) -> usize {
        if self.is_redundant {
            return 0;
        }
        let (depth, count) = (log.choices.len(), choice.options.count());
        let repeated = self.picks.get(depth);
        let mut chosen = Chosen {
            identity: (choice.thread, choice.index, count),
            taken: repeated.map_or(0, |&pick| pick.min(count - 1)),
            costs: matches!(choice.options, Options::Threads(_, true) | Options::Rare(_)),
            threads: Vec::new(),
            asleep: Vec::new(),
        };
        if let (Options::Threads(ready, _), true) = (choice.options, self.reduces()) {
            if repeated.is_none() {
                let Some(awake) = ready.iter().position(|&thread| !self.is_asleep(thread)) else {
                    self.is_redundant = true;
                    return 0;
                };
                chosen.taken = awake;
                chosen.threads = ready.to_vec();
                chosen.asleep = self.sleepers.iter().map(|sleeper| sleeper.thread).collect();
            }
            log.next_choice = Some(depth);
        }
        let taken = chosen.taken;
        log.choices.push(chosen);
        self.sleep_from = self.sleep_from.saturating_sub(1);
        taken
    }

    pub fn begin_transition(&mut self, thread: usize) {
        self.is_redundant |= self.sleep_from == 0 && self.is_asleep(thread);
    }

    pub fn end_transition(&mut self, log: &Log, threads: &[Thread]) {
        if let (0, Some(transition)) = (self.sleep_from, log.transitions.last()) {
            let (uses, reduction) = (log.uses_of(transition), self.reduction);
            self.sleepers.retain(|sleeper| {
                let own = threads
                    .get(sleeper.thread)
                    .and_then(|thread| thread.step.object);
                !sleeper.wakes_on(own, uses, reduction)
            });
        }
    }
}

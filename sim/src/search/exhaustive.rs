//! Depth-first search with a bound on preemptions (Musuvathi and Qadeer, PLDI 2007).

use super::{Choice, Options, Plan, Preemption, Strategy, Summary};

pub(crate) struct Exhaustive {
    bound: usize,
    /// The choices of the running execution, and beyond `depth` those that it has yet to repeat.
    stack: Vec<Branch>,
    depth: usize,
    preemptions: usize,
    probed: bool,
    diverged: bool,
}

struct Branch {
    /// The choice's thread, index and number of options, which a repeat must match.
    identity: (usize, u64, usize),
    taken: usize,
}

impl Exhaustive {
    pub fn new(bound: usize) -> Self {
        Self {
            bound,
            stack: Vec::new(),
            depth: 0,
            preemptions: 0,
            probed: false,
            diverged: false,
        }
    }

    fn may_preempt(&self, preemption: Preemption) -> bool {
        self.preemptions < self.bound
            && match preemption {
                Preemption::Always => true,
                Preemption::IfProbed => self.probed,
                Preemption::Unsimulated => false,
            }
    }
}

impl Strategy for Exhaustive {
    fn prepare(&mut self, previous: Option<Summary>) -> Plan {
        let Some(previous) = previous else {
            return Plan::Run;
        };
        if self.diverged || self.depth < self.stack.len() {
            return Plan::Diverged;
        }
        self.depth = 0;
        self.preemptions = 0;
        if previous.probed && !self.probed {
            // Preemptions that were skipped as pointless can be seen after all, so start again.
            self.probed = true;
            self.stack.clear();
            return Plan::Run;
        }
        while let Some(branch) = self.stack.last_mut() {
            branch.taken += 1;
            if branch.taken < branch.identity.2 {
                return Plan::Run;
            }
            self.stack.pop();
        }
        Plan::Done
    }

    fn choose(&mut self, choice: &Choice<'_>) -> usize {
        let preemption = match choice.options {
            Options::Threads(_, preemption) => preemption,
            Options::Values(_) | Options::Fault => None,
        };
        if self.diverged || preemption.is_some_and(|preemption| !self.may_preempt(preemption)) {
            return 0;
        }
        let identity = (choice.thread, choice.index, choice.options.count());
        if self.depth == self.stack.len() {
            self.stack.push(Branch { identity, taken: 0 });
        }
        let branch = &self.stack[self.depth];
        if branch.identity != identity {
            self.diverged = true;
            return 0;
        }
        self.depth += 1;
        self.preemptions += usize::from(preemption.is_some() && branch.taken > 0);
        branch.taken
    }
}

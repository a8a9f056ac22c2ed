//! Depth-first search with a bound on preemptions (Musuvathi and Qadeer, PLDI 2007), and with
//! dynamic partial-order reduction.
//!
//! At a choice of a thread, the reduced search tries only the threads that `races` asks for, and
//! none that is asleep. Under a bound that is not enough: the one schedule kept of a class of equal
//! ones may have more preemptions than another (Coons et al., OOPSLA 2013). So the search starts with
//! the strongest [`Reduction`], and starts again with a weaker one when that is shown not to fit.

use super::prefix::{Prefix, Sleeper};
use super::races;
use crate::execution::log::{Chosen, Log, Use};

/// How often a search starts again because the program has changed. The first executions may
/// initialise statics, which later ones find ready.
const WARM_UPS: u32 = 3;

plain_data! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(super) enum Reduction {
        /// A thread's move is one transition. This is sound until the bound refuses a choice.
        Unbounded,
        /// The move of a thread that is switched to is its whole run, until it blocks. Putting such
        /// a move before steps that it does not conflict with never adds a preemption.
        Bounded,
        /// For programs in which fairness or time depends on the order of independent steps.
        None,
    }
}

impl Reduction {
    pub fn heeds(self, how: Use) -> bool {
        self == Self::Bounded || !how.only_costs()
    }
}

pub(super) struct Exhaustive {
    bound: usize,
    reduction: Reduction,
    probed: bool,
    warm_ups: u32,
    /// The choices of the last execution, or those that the next one repeats.
    stack: Vec<Branch>,
    pub cut_by_bound: bool,
    pub cut_by_fairness: bool,
}

pub(super) enum Progress {
    Continues,
    Done,
    /// The program answered the same choices with other steps.
    Diverged,
}

pub(super) struct Branch {
    identity: (usize, u64, usize),
    taken: usize,
    costs: bool,
    /// The cost of the choices before it.
    spent: usize,
    /// For a choice of a thread under reduction.
    pub fork: Option<Fork>,
}

pub(super) struct Fork {
    pub ready: Vec<usize>,
    /// The threads to try, in order. The first `moves.len()` have been.
    pub wanted: Vec<usize>,
    moves: Vec<Sleeper>,
    /// Those that an earlier choice has put to sleep.
    pub asleep: Vec<Sleeper>,
}

impl Branch {
    fn can_deviate(&self, bound: usize) -> bool {
        !self.costs || self.spent < bound
    }
}

impl Exhaustive {
    pub fn new(bound: usize, reduces: bool) -> Self {
        Self {
            bound,
            reduction: if reduces {
                Reduction::Unbounded
            } else {
                Reduction::None
            },
            probed: false,
            warm_ups: 0,
            stack: Vec::new(),
            cut_by_bound: false,
            cut_by_fairness: false,
        }
    }

    pub fn guide(&self) -> Prefix {
        let (sleep_from, sleepers) = self.sleepers();
        Prefix {
            picks: self.stack.iter().map(|branch| branch.taken).collect(),
            probed: self.probed,
            reduction: self.reduction,
            sleepers,
            sleep_from,
            is_redundant: false,
        }
    }

    /// How many choices it takes to pass the last fork, and who is asleep then.
    fn sleepers(&self) -> (usize, Vec<Sleeper>) {
        let mut branches = self.stack.iter().enumerate().rev();
        let last = branches.find_map(|(depth, branch)| Some((depth, branch.fork.as_ref()?)));
        last.map_or((0, Vec::new()), |(depth, fork)| {
            let tried = &fork.moves[..fork.moves.len() - 1];
            (depth + 1, [&fork.asleep, tried].concat())
        })
    }

    /// Takes in the execution that [`guide`](Self::guide) led, and prepares the next.
    pub fn learn(&mut self, mut log: Log) -> Progress {
        let repeats = |(branch, chosen): (&Branch, &Chosen)| branch.identity == chosen.identity;
        let repeated = self.stack.len();
        if log.choices.len() < repeated || !self.stack.iter().zip(&log.choices).all(repeats) {
            self.warm_ups += 1;
            return match self.warm_ups > WARM_UPS {
                true => Progress::Diverged,
                false => self.restart(self.reduction),
            };
        }
        let must_not_reduce = log.order_matters && self.reduction != Reduction::None;
        // If a thread probes, preemptions that were skipped as pointless can be seen after all.
        if must_not_reduce || (log.probed && !self.probed) {
            self.probed |= log.probed;
            return self.restart(if must_not_reduce {
                Reduction::None
            } else {
                self.reduction
            });
        }
        self.cut_by_fairness |= log.cut_by_fairness;
        self.extend(log.choices.drain(repeated..));
        if self.reduction != Reduction::None {
            self.note_moves(&log);
            races::reverse(&log, &mut self.stack, self.reduction);
        }
        let is_refused = |branch: &Branch| {
            let wants_more = branch
                .fork
                .as_ref()
                .is_none_or(|fork| fork.wanted.len() > 1);
            wants_more && !branch.can_deviate(self.bound)
        };
        self.cut_by_bound = self.cut_by_bound || self.stack.iter().any(is_refused);
        if self.cut_by_bound && self.reduction == Reduction::Unbounded {
            return self.restart(Reduction::Bounded);
        }
        self.backtrack()
    }

    fn restart(&mut self, reduction: Reduction) -> Progress {
        self.reduction = reduction;
        self.stack.clear();
        (self.cut_by_bound, self.cut_by_fairness) = (false, false);
        Progress::Continues
    }

    fn extend(&mut self, choices: impl Iterator<Item = Chosen>) {
        let (_, mut sleepers) = self.sleepers();
        for chosen in choices {
            let cost =
                |branch: &Branch| branch.spent + usize::from(branch.costs && branch.taken > 0);
            let fork = chosen.threads.get(chosen.taken).copied().map(|thread| {
                sleepers.retain(|sleeper| chosen.asleep.contains(&sleeper.thread));
                Fork {
                    ready: chosen.threads,
                    wanted: vec![thread],
                    moves: vec![Sleeper::new(thread)],
                    asleep: sleepers.clone(),
                }
            });
            self.stack.push(Branch {
                identity: chosen.identity,
                taken: chosen.taken,
                costs: chosen.costs,
                spent: self.stack.last().map_or(0, cost),
                fork,
            });
        }
    }

    /// Adds to each fork's latest move what it used this time. Choices of values make that vary.
    fn note_moves(&mut self, log: &Log) {
        for (position, first) in log.transitions.iter().enumerate() {
            let fork = first
                .choice
                .and_then(|depth| self.stack[depth].fork.as_mut());
            let Some(latest) = fork.and_then(|fork| fork.moves.last_mut()) else {
                continue;
            };
            let runs_on = self.reduction == Reduction::Bounded && !first.continues;
            let rest = log.transitions[position + 1..].iter();
            let last = rest.take_while(|next| runs_on && next.continues).last();
            let uses = &log.uses[first.uses.start..last.unwrap_or(first).uses.end];
            latest.add(first.object, uses, self.reduction);
        }
    }

    fn backtrack(&mut self) -> Progress {
        while let Some(branch) = self.stack.last_mut() {
            let can_deviate = branch.can_deviate(self.bound);
            let next = match &mut branch.fork {
                _ if !can_deviate => None,
                None => Some(branch.taken + 1).filter(|&next| next < branch.identity.2),
                Some(fork) => fork.wanted.get(fork.moves.len()).and_then(|&thread| {
                    fork.moves.push(Sleeper::new(thread));
                    fork.ready.iter().position(|&ready| ready == thread)
                }),
            };
            if let Some(next) = next {
                branch.taken = next;
                return Progress::Continues;
            }
            self.stack.pop();
        }
        Progress::Done
    }
}

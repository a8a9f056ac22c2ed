//! Formulas of linear integer arithmetic over a counter system's variables.

use std::collections::BTreeMap;
use std::ops::{Add, BitAnd, BitOr, Not, Sub};
use std::sync::Arc;

use ctlpool_core::RunState;

/// A set of places, by their index in [`System::places`](super::System::places).
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Places(Arc<[bool]>);

impl Places {
    /// Whether `place` is in the set.
    pub fn contains(&self, place: usize) -> bool {
        self.0[place]
    }

    /// Its places, in order.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        (0..self.0.len()).filter(|&place| self.0[place])
    }
}

/// Collects, for each place in turn, whether it is in the set.
impl FromIterator<bool> for Places {
    fn from_iter<I: IntoIterator<Item = bool>>(members: I) -> Self {
        Self(members.into_iter().collect())
    }
}

macro_rules! variables {
    ($($(#[$doc:meta])* $variant:ident: $sort:ident = $name:literal,)*) => {
        /// A variable other than a place's counter.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Var {
            $($(#[$doc])* $variant,)*
        }

        impl Var {
            /// Every variable, in order.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in SMT-LIB.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// Its sort in SMT-LIB.
            pub const fn sort(self) -> &'static str {
                match self { $(Self::$variant => stringify!($sort),)* }
            }
        }
    };
}

variables! {
    /// The run state, from 0 for running to 4 for terminated.
    State: Int = "state",
    /// The worker count in `ctl`.
    Count: Int = "count",
    /// Tasks in the queue.
    Len: Int = "len",
    /// Open announcements.
    Takers: Int = "takers",
    /// Whether the queue is closed.
    Closed: Bool = "closed",
    /// How many tasks may wait.
    Capacity: Int = "capacity",
    /// Queued tasks that do not count against the bound.
    Exempt: Int = "exempt",
    /// Whether the queue is elastic.
    Elastic: Bool = "elastic",
    /// An elastic queue's extra room.
    Extra: Int = "extra",
    /// Whether the host keeps one slot for a submitter that has waited long.
    SlotHeld: Bool = "slot_held",
    /// The core size.
    Core: Int = "core",
    /// The max size.
    Max: Int = "max",
    /// Whether core workers time out.
    CoreTimeout: Bool = "core_timeout",
    /// Whether the growth order is `ThreadsFirst`.
    ThreadsFirst: Bool = "threads_first",
    /// Whether the sizes have the mark of finishing.
    Finishing: Bool = "finishing",
    /// Workers and shutdowns that have not yet run their last hook.
    Holds: Int = "holds",
    /// Deferrals.
    Deferred: Int = "deferred",
    /// Deferred tasks that wait for their time.
    Dormant: Int = "dormant",
    /// Deferred tasks that are being submitted.
    ComingDue: Int = "coming_due",
    /// Deferrals that the host keeps for all these tasks: their `Defer` has ended, and their end has not begun.
    Kept: Int = "kept",
    /// Threads that are inside a task, and neither in a call that needs their permit nor joining.
    InTask: Int = "in_task",
    /// Permit holders that wait for room.
    Blocked: Int = "blocked",
    /// Permit holders that wait for a task of this pool.
    Joining: Int = "joining",
    /// Takers that have fallen asleep on the current sizes, and have not run since.
    SleepingTakers: Int = "sleeping_takers",
    /// The same, on sizes that have been replaced.
    SleepingStaleTakers: Int = "sleeping_stale_takers",
    /// How many of both have been woken.
    WokenTakers: Int = "woken_takers",
    /// Submitters from outside that have fallen asleep, and have not run since.
    SleepingOutsiders: Int = "sleeping_outsiders",
    /// The same, after a refused spawn.
    SleepingRefusedOutsiders: Int = "sleeping_refused_outsiders",
    /// The same, for guests.
    SleepingGuests: Int = "sleeping_guests",
    /// The same, for guests after a refused spawn.
    SleepingRefusedGuests: Int = "sleeping_refused_guests",
    /// The same, for tasks.
    SleepingTasks: Int = "sleeping_tasks",
    /// The same, for tasks after a refused spawn.
    SleepingRefusedTasks: Int = "sleeping_refused_tasks",
    /// The same, for tasks that submit an awaited one.
    SleepingAwaiters: Int = "sleeping_awaiters",
    /// The same, for those after a refused spawn.
    SleepingRefusedAwaiters: Int = "sleeping_refused_awaiters",
    /// How many of all these submitters have been woken.
    WokenSubmitters: Int = "woken_submitters",
    /// Whether the host has its own `compare_exchange_guarded`, `push_owed` and `defer`.
    HostGuards: Bool = "host_guards",
    /// Whether the host has its own `hold` and `end_hold`.
    HostCountsHolds: Bool = "host_counts_holds",
    /// Whether the host has its own `close_if_idle`.
    HostAwaitsIdle: Bool = "host_awaits_idle",
    /// History: how often the termination hook has run.
    Hooks: Int = "hooks",
    /// History: whether a thread has dealt with a refused spawn since the queue was last empty.
    Refused: Bool = "refused",
    /// History: whether new sizes have ever been stored.
    Resized: Bool = "resized",
    /// History: whether no wake-up has followed the last store of sizes.
    WakeOwed: Bool = "wake_owed",
    /// History: the highest max size there has been.
    HighestMax: Int = "highest_max",
    /// History: at most so many threads are yet to swap on a word that has changed since their load.
    Losers: Int = "losers",
    /// Ghost: whether a task has been chosen as the earlier one.
    Marked: Bool = "marked",
    /// Ghost: whether the earlier task is in the queue.
    EarlierQueued: Bool = "earlier_queued",
    /// Ghost: whether a thread has it, other than by a join.
    EarlierInHand: Bool = "earlier_in_hand",
    /// Ghost: whether that thread is a worker that was started with it.
    EarlierIsFirst: Bool = "earlier_is_first",
    /// Ghost: whether the later task is in the queue.
    LaterQueued: Bool = "later_queued",
    /// Ghost: whether a thread has it, other than by a join.
    LaterInHand: Bool = "later_in_hand",
    /// A step's free choice: a core size.
    AnyCore: Int = "any_core",
    /// A step's free choice: a max size.
    AnyMax: Int = "any_max",
    /// A step's free choice: whether core workers time out.
    AnyCoreTimeout: Bool = "any_core_timeout",
    /// A step's free choice: a growth order.
    AnyThreadsFirst: Bool = "any_threads_first",
    /// A step's free choice: a capacity.
    AnyCapacity: Int = "any_capacity",
    /// A step's free choice: how many tasks to remove.
    Removed: Int = "removed",
    /// A step's free choice: whether the queue is elastic.
    AnyElastic: Bool = "any_elastic",
    /// A step's free choice: how much of some number to add.
    AnyAmount: Int = "any_amount",
    /// A step's free choice: by how much the number of exempt tasks changes.
    AnyExempt: Int = "any_exempt",
    /// A step's free choice: how many queued tasks are protected from this push, or more urgent.
    Spared: Int = "spared",
    /// A step's free choice: whether a held slot is another submitter's.
    Yields: Bool = "yields",
    /// A step's free choice: whether its thread was asleep, and has timed out.
    WasAsleep: Bool = "was_asleep",
    /// A step's free choice: whether the task that it moves is the earlier one.
    PicksEarlier: Bool = "picks_earlier",
    /// A step's free choice: whether it is the later one.
    PicksLater: Bool = "picks_later",
    /// An argument of the wake rule, for which each use puts in a sum: the threads that sleep.
    Asleep: Int = "asleep",
    /// Its other argument: the threads that search.
    Searching: Int = "searching",
}

impl Var {
    /// The variables of the counter system's state, which come before the free choices.
    pub fn lasting() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|&var| var < Self::AnyCore)
    }
}

/// A function of SMT-LIB's core and integer theories.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[allow(missing_docs, reason = "each is the function of that name")]
pub enum Op {
    Add,
    Sub,
    Equal,
    AtMost,
    Below,
    Not,
    And,
    Or,
    IfThenElse,
}

/// An integer or boolean expression. `&`, `|`, `!`, `+` and `-` build larger ones.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Term {
    /// A truth value.
    Bool(bool),
    /// A natural number.
    Number(u32),
    /// A variable.
    Var(Var),
    /// How many threads are at these places.
    Threads(Places),
    /// The sum of the threads' weights, given the weight of each place.
    Weight(Arc<[u32]>),
    /// A function's value.
    Apply(Op, Arc<[Term]>),
}

/// A value for every variable and counter. Truth values are 0 and 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Valuation {
    vars: [i64; Var::ALL.len()],
    /// How many threads are at each place that has any.
    pub threads: BTreeMap<usize, i64>,
}

impl Default for Valuation {
    fn default() -> Self {
        Self {
            vars: [0; Var::ALL.len()],
            threads: BTreeMap::new(),
        }
    }
}

impl Valuation {
    /// The value of `var`.
    pub fn get(&self, var: Var) -> i64 {
        self.vars[var as usize]
    }

    /// How many threads are at `place`.
    pub fn threads_at(&self, place: usize) -> i64 {
        self.threads.get(&place).copied().unwrap_or(0)
    }

    /// Changes that number.
    pub fn add_threads(&mut self, place: usize, change: i64) {
        match self.threads_at(place) + change {
            0 => self.threads.remove(&place),
            threads => self.threads.insert(place, threads),
        };
    }

    /// Sets the value of `var`.
    pub fn set(&mut self, var: Var, value: impl Into<i64>) {
        self.vars[var as usize] = value.into();
    }
}

impl Term {
    /// Its value.
    pub fn value(&self, at: &Valuation) -> i64 {
        match self {
            Self::Bool(value) => i64::from(*value),
            Self::Number(value) => i64::from(*value),
            Self::Var(var) => at.get(*var),
            Self::Threads(places) => {
                let there = at
                    .threads
                    .iter()
                    .filter(|(place, _)| places.contains(**place));
                there.map(|(_, threads)| threads).sum()
            }
            Self::Weight(weights) => {
                let weigh = |(&place, threads): (&usize, &i64)| i64::from(weights[place]) * threads;
                at.threads.iter().map(weigh).sum()
            }
            Self::Apply(op, args) => {
                let arg = |index: usize| args[index].value(at);
                match op {
                    Op::Add => arg(0) + arg(1),
                    Op::Sub => arg(0) - arg(1),
                    Op::Equal => i64::from(arg(0) == arg(1)),
                    Op::AtMost => i64::from(arg(0) <= arg(1)),
                    Op::Below => i64::from(arg(0) < arg(1)),
                    Op::Not => 1 - arg(0),
                    Op::And => i64::from(args.iter().all(|arg| arg.holds(at))),
                    Op::Or => i64::from(args.iter().any(|arg| arg.holds(at))),
                    Op::IfThenElse => arg(if arg(0) == 1 { 1 } else { 2 }),
                }
            }
        }
    }

    /// Whether this formula is true.
    pub fn holds(&self, at: &Valuation) -> bool {
        self.value(at) == 1
    }

    /// Calls `visit` on each leaf.
    pub fn for_each_leaf<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        if let Self::Apply(_, args) = self {
            args.iter().for_each(|arg| arg.for_each_leaf(visit));
        } else {
            visit(self);
        }
    }

    /// The formulas that this one is the conjunction of.
    pub fn conjuncts(&self) -> Vec<&Self> {
        match self {
            Self::Apply(Op::And, parts) => parts.iter().flat_map(Self::conjuncts).collect(),
            Self::Bool(_)
            | Self::Number(_)
            | Self::Var(_)
            | Self::Threads(_)
            | Self::Weight(_)
            | Self::Apply(..) => vec![self],
        }
    }

    /// This term with new values put in for some variables, all at once.
    pub fn with(&self, values: &[(Var, Self)]) -> Self {
        self.replace(&|leaf| {
            let assigned = values.iter().find(|(var, _)| Self::Var(*var) == *leaf);
            assigned.map_or(leaf, |(_, value)| value).clone()
        })
    }

    /// This term with its leaves replaced, all at once.
    pub fn replace(&self, leaf: &impl Fn(&Self) -> Self) -> Self {
        if let Self::Apply(op, args) = self {
            Self::Apply(*op, args.iter().map(|arg| arg.replace(leaf)).collect())
        } else {
            leaf(self)
        }
    }
}

impl From<Var> for Term {
    fn from(var: Var) -> Self {
        Self::Var(var)
    }
}

impl From<u32> for Term {
    fn from(value: u32) -> Self {
        Self::Number(value)
    }
}

impl From<RunState> for Term {
    fn from(state: RunState) -> Self {
        Self::Number((state as i32).abs_diff(RunState::Running as i32))
    }
}

impl From<bool> for Term {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<&Places> for Term {
    fn from(places: &Places) -> Self {
        Self::Threads(places.clone())
    }
}

/// Relations between anything that stands for a term.
pub trait Relate: Into<Term> {
    /// `self = other`
    fn is(self, other: impl Into<Term>) -> Term {
        Term::Apply(Op::Equal, [self.into(), other.into()].into())
    }

    /// `self < other`
    fn below(self, other: impl Into<Term>) -> Term {
        Term::Apply(Op::Below, [self.into(), other.into()].into())
    }

    /// `self <= other`
    fn at_most(self, other: impl Into<Term>) -> Term {
        Term::Apply(Op::AtMost, [self.into(), other.into()].into())
    }

    /// `self > other`
    fn above(self, other: impl Into<Term>) -> Term {
        other.into().below(self)
    }

    /// `self >= other`
    fn at_least(self, other: impl Into<Term>) -> Term {
        other.into().at_most(self)
    }

    /// If `self`, then `other`.
    fn implies(self, other: impl Into<Term>) -> Term {
        !self.into() | other
    }

    /// 1 if `self`, else 0.
    fn one_or_zero(self) -> Term {
        self.choose(1, 0)
    }

    /// The larger of the two.
    fn or_more(self, other: impl Into<Term>) -> Term {
        let (this, other): (Term, Term) = (self.into(), other.into());
        this.clone().below(other.clone()).choose(other, this)
    }

    /// The smaller of the two.
    fn or_less(self, other: impl Into<Term>) -> Term {
        let (this, other): (Term, Term) = (self.into(), other.into());
        this.clone().below(other.clone()).choose(this, other)
    }

    /// `yes` if `self`, else `no`.
    fn choose(self, yes: impl Into<Term>, no: impl Into<Term>) -> Term {
        match self.into() {
            Term::Bool(true) => yes.into(),
            Term::Bool(false) => no.into(),
            condition => Term::Apply(Op::IfThenElse, [condition, yes.into(), no.into()].into()),
        }
    }
}

impl<T: Into<Term>> Relate for T {}

/// The conjunction.
pub fn all(terms: impl IntoIterator<Item = Term>) -> Term {
    connect(Op::And, true, terms)
}

/// The disjunction.
pub fn any(terms: impl IntoIterator<Item = Term>) -> Term {
    connect(Op::Or, false, terms)
}

/// The sum.
pub fn sum(terms: impl IntoIterator<Item = Term>) -> Term {
    terms.into_iter().reduce(Add::add).unwrap_or(0.into())
}

fn negate(term: Term) -> Term {
    if let Term::Bool(value) = term {
        Term::Bool(!value)
    } else {
        Term::Apply(Op::Not, [term].into())
    }
}

/// SMT-LIB's `and` and `or` need two arguments or more.
fn connect(op: Op, neutral: bool, terms: impl IntoIterator<Item = Term>) -> Term {
    let mut args = Vec::new();
    for term in terms {
        if term == Term::Bool(!neutral) {
            return term;
        } else if term != Term::Bool(neutral) {
            args.push(term);
        }
    }
    if args.len() < 2 {
        args.pop().unwrap_or(Term::Bool(neutral))
    } else {
        Term::Apply(op, args.into())
    }
}

macro_rules! operators {
    ($($left:ty),*) => {$(
        impl Not for $left {
            type Output = Term;
            fn not(self) -> Term {
                negate(self.into())
            }
        }
        impl<T: Into<Term>> BitAnd<T> for $left {
            type Output = Term;
            fn bitand(self, other: T) -> Term {
                all([self.into(), other.into()])
            }
        }
        impl<T: Into<Term>> BitOr<T> for $left {
            type Output = Term;
            fn bitor(self, other: T) -> Term {
                any([self.into(), other.into()])
            }
        }
        impl<T: Into<Term>> Add<T> for $left {
            type Output = Term;
            fn add(self, other: T) -> Term {
                Term::Apply(Op::Add, [self.into(), other.into()].into())
            }
        }
        impl<T: Into<Term>> Sub<T> for $left {
            type Output = Term;
            fn sub(self, other: T) -> Term {
                Term::Apply(Op::Sub, [self.into(), other.into()].into())
            }
        }
    )*};
}

operators!(Term, Var);

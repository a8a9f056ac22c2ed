//! Formulas of linear integer arithmetic over a counter system's variables.

use std::ops::{Add, BitAnd, BitOr, Not, Sub};
use std::rc::Rc;

use ctlpool_core::RunState;

/// A set of places, by their index in [`System::places`](crate::System::places).
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Places(Rc<[bool]>);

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
    /// Deferred tasks.
    Deferred: Int = "deferred",
    /// Deferred tasks for which no call is under way.
    Dormant: Int = "dormant",
    /// Threads that are inside a task, and not in a call that needs their permit.
    InTask: Int = "in_task",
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
    /// Permit holders in `WaitOrExceed`. A property puts the sum of their places in for it.
    Blocked: Int = "blocked",
    /// For the wake rule only: takers that sleep.
    Asleep: Int = "asleep",
    /// For the wake rule only: takers that search.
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
    /// A function's value.
    Apply(Op, Rc<[Term]>),
}

/// A value for every variable and counter. Truth values are 0 and 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Valuation {
    vars: [i64; Var::ALL.len()],
    /// How many threads are at each place. A place beyond the end has none.
    pub threads: Vec<i64>,
}

impl Default for Valuation {
    fn default() -> Self {
        Self {
            vars: [0; Var::ALL.len()],
            threads: Vec::new(),
        }
    }
}

impl Valuation {
    /// The value of `var`.
    pub fn get(&self, var: Var) -> i64 {
        self.vars[var as usize]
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
            Self::Threads(places) => places.iter().filter_map(|p| at.threads.get(p)).sum(),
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
    pub(crate) fn for_each_leaf<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        if let Self::Apply(_, args) = self {
            args.iter().for_each(|arg| arg.for_each_leaf(visit));
        } else {
            visit(self);
        }
    }

    /// This term with new values put in for some variables, all at once.
    pub(crate) fn with(&self, values: &[(Var, Self)]) -> Self {
        self.replace(&|leaf| {
            let assigned = values.iter().find(|(var, _)| Self::Var(*var) == *leaf);
            assigned.map_or(leaf, |(_, value)| value).clone()
        })
    }

    /// This term with its leaves replaced, all at once.
    pub(crate) fn replace(&self, leaf: &impl Fn(&Self) -> Self) -> Self {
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

    /// `yes` if `self`, else `no`.
    fn choose(self, yes: impl Into<Term>, no: impl Into<Term>) -> Term {
        Term::Apply(Op::IfThenElse, [self.into(), yes.into(), no.into()].into())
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

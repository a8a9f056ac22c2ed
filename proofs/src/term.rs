//! Formulas of linear integer arithmetic over a counter system's variables.

use std::collections::BTreeSet;
use std::ops::{Add, BitAnd, BitOr, Not, Sub};
use std::rc::Rc;

use ctlpool_core::RunState;

/// A set of places, by their index in [`System::places`](crate::System::places).
pub type Places = Rc<BTreeSet<usize>>;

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
    /// A step's free choice: how many tasks to remove.
    Removed: Int = "removed",
}

impl Var {
    /// The variables that last from step to step, which are all but the free choices.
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
    Implies,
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
    Apply(Op, Vec<Term>),
}

/// A value for every variable and counter. Truth values are 0 and 1.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Valuation {
    vars: [i64; Var::ALL.len()],
    /// How many threads are at each place. A place beyond the end has none.
    pub threads: Vec<i64>,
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
            Self::Threads(places) => places.iter().filter_map(|&p| at.threads.get(p)).sum(),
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
                    Op::Implies => i64::from(arg(0) == 0 || arg(1) == 1),
                    Op::IfThenElse => arg(if arg(0) == 1 { 1 } else { 2 }),
                }
            }
        }
    }

    /// Whether this formula is true.
    pub fn holds(&self, at: &Valuation) -> bool {
        self.value(at) == 1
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
        Self::Threads(Rc::clone(places))
    }
}

/// Relations between anything that stands for a term.
pub trait Relate: Into<Term> {
    /// `self = other`
    fn is(self, other: impl Into<Term>) -> Term {
        Term::Apply(Op::Equal, vec![self.into(), other.into()])
    }

    /// `self < other`
    fn below(self, other: impl Into<Term>) -> Term {
        Term::Apply(Op::Below, vec![self.into(), other.into()])
    }

    /// `self <= other`
    fn at_most(self, other: impl Into<Term>) -> Term {
        Term::Apply(Op::AtMost, vec![self.into(), other.into()])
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
        Term::Apply(Op::Implies, vec![self.into(), other.into()])
    }

    /// `yes` if `self`, else `no`.
    fn choose(self, yes: impl Into<Term>, no: impl Into<Term>) -> Term {
        Term::Apply(Op::IfThenElse, vec![self.into(), yes.into(), no.into()])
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
        Term::Apply(op, args)
    }
}

macro_rules! operators {
    ($($left:ty),*) => {$(
        impl Not for $left {
            type Output = Term;
            fn not(self) -> Term {
                Term::Apply(Op::Not, vec![self.into()])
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
                Term::Apply(Op::Add, vec![self.into(), other.into()])
            }
        }
        impl<T: Into<Term>> Sub<T> for $left {
            type Output = Term;
            fn sub(self, other: T) -> Term {
                Term::Apply(Op::Sub, vec![self.into(), other.into()])
            }
        }
    )*};
}

operators!(Term, Var);

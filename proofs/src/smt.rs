//! Terms as SMT-LIB, and the solver that answers them.

use std::ffi::OsString;
use std::{env, io};

use easy_smt::{Context, ContextBuilder, Response, SExpr};

use crate::Error;
use crate::term::{Op, Places, Term, Valuation, Var};

/// Sets of places whose sums have been declared under a name.
pub(crate) type Names<'a> = &'a [(&'static str, Places)];

pub(crate) fn counter(place: usize) -> String {
    format!("p{place}")
}

/// `(head arguments...)`
pub(crate) fn apply(
    smt: &Context,
    head: &str,
    arguments: impl IntoIterator<Item = SExpr>,
) -> SExpr {
    smt.list([smt.atom(head)].into_iter().chain(arguments).collect())
}

pub(crate) fn encode(smt: &Context, term: &Term, names: Names) -> SExpr {
    match term {
        Term::Bool(value) => smt.atom(value.to_string()),
        Term::Number(value) => smt.numeral(*value),
        Term::Var(var) => smt.atom(var.name()),
        Term::Threads(places) => match names.iter().find(|(_, named)| named == places) {
            Some((name, _)) => smt.atom(*name),
            None if places.is_empty() => smt.numeral(0),
            None => smt.plus_many(places.iter().map(|&place| smt.atom(counter(place)))),
        },
        Term::Apply(op, args) => {
            let head = match op {
                Op::Add => "+",
                Op::Sub => "-",
                Op::Equal => "=",
                Op::AtMost => "<=",
                Op::Below => "<",
                Op::Not => "not",
                Op::And => "and",
                Op::Or => "or",
                Op::Implies => "=>",
                Op::IfThenElse => "ite",
            };
            apply(smt, head, args.iter().map(|arg| encode(smt, arg, names)))
        }
    }
}

/// The commands that set the logic and declare every [`Var`].
pub(crate) fn preamble(smt: &Context) -> Vec<SExpr> {
    let declare = |var: &Var| {
        apply(
            smt,
            "declare-const",
            [var.name(), var.sort()].map(|word| smt.atom(word)),
        )
    };
    let logic = apply(smt, "set-logic", [smt.atom("QF_LIA")]);
    [logic]
        .into_iter()
        .chain(Var::ALL.iter().map(declare))
        .collect()
}

/// A running z3, which has been sent the [`preamble`].
pub(crate) struct Solver {
    pub smt: Context,
}

impl Solver {
    /// Starts `$Z3`, else `z3` on the path.
    pub fn start() -> Result<Self, Error> {
        let named = env::var_os("Z3").filter(|program| !program.is_empty());
        let program = named.unwrap_or_else(|| OsString::from("z3"));
        let started = ContextBuilder::new()
            .with_z3_defaults()
            .solver(&program)
            .build();
        let smt = started.map_err(|cause| Error::NoSolver(program, cause))?;
        let mut solver = Self { smt };
        solver.send(preamble(&solver.smt))?;
        Ok(solver)
    }

    pub fn send(&mut self, commands: impl IntoIterator<Item = SExpr>) -> Result<(), Error> {
        for command in commands {
            self.smt.raw_send(command)?;
            let answer = self.smt.raw_recv()?;
            if answer != self.smt.atoms().success {
                return Err(io::Error::other(self.smt.display(answer).to_string()).into());
            }
        }
        Ok(())
    }

    /// Runs `work` after `commands`, which are then forgotten.
    pub fn within<T>(
        &mut self,
        commands: impl IntoIterator<Item = SExpr>,
        work: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.smt.push()?;
        self.send(commands)?;
        let result = work(self)?;
        self.smt.pop()?;
        Ok(result)
    }

    /// Runs `work` under an assumption about the variables alone.
    pub fn assuming<T>(
        &mut self,
        assumption: &Term,
        work: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let assumption = encode(&self.smt, assumption, &[]);
        self.within([apply(&self.smt, "assert", [assumption])], work)
    }

    pub fn is_possible(&mut self, formula: &Term) -> Result<bool, Error> {
        self.assuming(formula, Self::is_satisfiable)
    }

    pub fn is_satisfiable(&mut self) -> Result<bool, Error> {
        match self.smt.check()? {
            Response::Sat => Ok(true),
            Response::Unsat => Ok(false),
            Response::Unknown => Err(io::Error::other("it answered `unknown`").into()),
        }
    }

    /// The state that satisfied the last query, in a system of so many places.
    pub fn model(&mut self, places: usize) -> Result<Valuation, Error> {
        let vars = Var::ALL.iter().map(|var| self.smt.atom(var.name()));
        let counters = (0..places).map(|place| self.smt.atom(counter(place)));
        let answers = self.smt.get_value(vars.chain(counters).collect())?;
        let mut values = answers.into_iter().map(|(_, value)| self.integer(value));
        let mut state = Valuation::default();
        for (&var, value) in Var::ALL.iter().zip(&mut values) {
            state.set(var, value?);
        }
        state.threads = values.collect::<Result<_, _>>()?;
        Ok(state)
    }

    fn integer(&self, value: SExpr) -> io::Result<i64> {
        let atoms = self.smt.atoms();
        if value == atoms.t || value == atoms.f {
            return Ok(i64::from(value == atoms.t));
        }
        let unreadable = || io::Error::other(format!("{} is no integer", self.smt.display(value)));
        self.smt.get_i64(value).ok_or_else(unreadable)
    }
}

//! Terms as SMT-LIB, and the solver that answers them.

use std::ffi::OsString;
use std::{env, io};

use easy_smt::{Context, ContextBuilder, Response, SExpr};

use crate::Error;
use crate::term::{Op, Places, Term, Valuation, Var};

/// `(head arguments...)`
pub(crate) fn apply(
    smt: &Context,
    head: &str,
    arguments: impl IntoIterator<Item = SExpr>,
) -> SExpr {
    smt.list([smt.atom(head)].into_iter().chain(arguments).collect())
}

/// `sum` gives the expression for the threads at a set of places.
pub(crate) fn encode(smt: &Context, term: &Term, sum: &impl Fn(&Places) -> SExpr) -> SExpr {
    match term {
        Term::Bool(value) => smt.atom(value.to_string()),
        Term::Number(value) => smt.numeral(*value),
        Term::Var(var) => smt.atom(var.name()),
        Term::Threads(places) => sum(places),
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
                Op::IfThenElse => "ite",
            };
            apply(smt, head, args.iter().map(|arg| encode(smt, arg, sum)))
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
        let assumption = encode(&self.smt, assumption, &|_| {
            unreachable!("it counts threads")
        });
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

    /// The variables in the state that satisfied the last query.
    pub fn model(&mut self) -> Result<Valuation, Error> {
        let values = self.values(Var::ALL.iter().map(|var| var.name().into()))?;
        let mut state = Valuation::default();
        for (&var, value) in Var::ALL.iter().zip(values) {
            state.set(var, value);
        }
        Ok(state)
    }

    /// The values of these constants in the state that satisfied the last query.
    pub fn values(&mut self, names: impl Iterator<Item = String>) -> Result<Vec<i64>, Error> {
        let answers = self
            .smt
            .get_value(names.map(|name| self.smt.atom(name)).collect())?;
        let values = answers.into_iter().map(|(_, value)| self.integer(value));
        Ok(values.collect::<Result<_, _>>()?)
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

//! Terms as SMT-LIB, and the solver that answers them.

use std::ffi::OsString;
use std::{env, io};

use easy_smt::{Context, ContextBuilder, Response, SExpr};

use crate::Error;
use crate::term::{Op, Term, Valuation, Var};

/// `(head arguments...)`
pub(crate) fn apply(
    smt: &Context,
    head: &str,
    arguments: impl IntoIterator<Item = SExpr>,
) -> SExpr {
    smt.list([smt.atom(head)].into_iter().chain(arguments).collect())
}

/// `sum` gives the expression for a leaf that counts or weighs threads.
pub(crate) fn encode(smt: &Context, term: &Term, sum: &impl Fn(&Term) -> SExpr) -> SExpr {
    match term {
        Term::Bool(value) => smt.atom(value.to_string()),
        Term::Number(value) => smt.numeral(*value),
        Term::Var(var) => smt.atom(var.name()),
        Term::Threads(_) | Term::Weight(_) => sum(term),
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

    /// Sends all commands before it reads a reply, which saves a switch between processes for each.
    /// Replies are short, so those to a few thousand commands fit the pipe.
    fn exchange(&mut self, commands: &[SExpr]) -> Result<Vec<SExpr>, Error> {
        for &command in commands {
            self.smt.raw_send(command)?;
        }
        let replies = commands.iter().map(|_| self.smt.raw_recv());
        let mut replies = replies.collect::<Result<Vec<_>, _>>()?;
        replies.retain(|&reply| reply != self.smt.atoms().success);
        Ok(replies)
    }

    pub fn send(&mut self, commands: impl IntoIterator<Item = SExpr>) -> Result<(), Error> {
        let replies = self.exchange(&Vec::from_iter(commands))?;
        replies
            .first()
            .map_or(Ok(()), |&reply| Err(self.unexpected(reply)))
    }

    /// For each of these assertions, whether it can hold.
    pub fn each_is_satisfiable(&mut self, assertions: &[SExpr]) -> Result<Vec<bool>, Error> {
        let smt = &self.smt;
        let [push, pop] = ["push", "pop"].map(|head| apply(smt, head, [smt.numeral(1)]));
        let check = apply(smt, "check-sat", []);
        let commands = assertions.iter().flat_map(|&it| [push, it, check, pop]);
        let replies = self.exchange(&Vec::from_iter(commands))?;
        let atoms = self.smt.atoms();
        match replies
            .iter()
            .find(|it| ![atoms.sat, atoms.unsat].contains(it))
        {
            None if replies.len() == assertions.len() => {
                Ok(replies.iter().map(|&reply| reply == atoms.sat).collect())
            }
            reply => Err(self.unexpected(*reply.unwrap_or(&atoms.success))),
        }
    }

    fn unexpected(&self, reply: SExpr) -> Error {
        io::Error::other(format!("it answered `{}`", self.smt.display(reply))).into()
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
        self.within([self.assertion(assumption)], work)
    }

    /// Whether a formula can hold, if one unknown stands for every sum of threads. That suits only a search.
    pub fn is_possible(&mut self, formula: &Term) -> Result<bool, Error> {
        Ok(self.each_is_satisfiable(&[self.assertion(formula)])? == [true])
    }

    fn assertion(&self, formula: &Term) -> SExpr {
        let formula = encode(&self.smt, formula, &|_| {
            self.smt.atom(Var::AnyAmount.name())
        });
        apply(&self.smt, "assert", [formula])
    }

    /// The variables in a state that satisfies the assertions. There must be one.
    pub fn model(&mut self) -> Result<Valuation, Error> {
        if self.smt.check()? != Response::Sat {
            return Err(io::Error::other("it took back an answer").into());
        }
        let values = self.values(Var::ALL.iter().map(|var| var.name().into()))?;
        let mut state = Valuation::default();
        for (&var, value) in Var::ALL.iter().zip(values) {
            state.set(var, value);
        }
        Ok(state)
    }

    /// The values of these constants in the last `model`.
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

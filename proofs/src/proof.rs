//! Runs the checks, and says what they showed.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use ctlpool_model::{Protocol, Steps};
use easy_smt::ContextBuilder;

use crate::Error;
use crate::invariant::Invariant;
use crate::property::Property;
use crate::script::{Check, Script};
use crate::smt::Solver;
use crate::system::System;
use crate::term::Valuation;

/// A lemma that had to be given up.
#[derive(Clone, Debug)]
pub struct Gap {
    /// The lemma's name.
    pub lemma: &'static str,
    /// A step that breaks it, from a state that may or may not be reachable.
    pub step: String,
}

/// What could be proved of a protocol.
#[derive(Debug)]
pub struct Proof {
    /// The protocol as a counter system.
    pub system: System,
    /// The lemmas that hold in every reachable state.
    pub invariant: Invariant,
    /// The lemmas that were given up, in that order: later ones may follow from earlier ones.
    pub gaps: Vec<Gap>,
    /// The properties that are not proved, each with a step that it fails on if it is about steps.
    pub unproved: Vec<(Property, Option<String>)>,
}

impl Proof {
    /// Proves what it can of `protocol`, with the solver `$Z3`, else `z3` on the path. `steps` is
    /// [`Shipped`](ctlpool_model::Shipped), or a change to the machines that is to be tried.
    pub fn of(protocol: Protocol, steps: &dyn Steps) -> Result<Self, Error> {
        let mut solver = Solver::start()?;
        let system = System::of(protocol, steps)?;
        let mut proof = Self {
            invariant: Invariant::propose(&system, &mut solver)?,
            system,
            gaps: Vec::new(),
            unproved: Vec::new(),
        };
        proof.make_inductive(&mut solver)?;
        proof.check_start(&mut solver)?;
        proof.check_properties(&mut solver)?;
        Ok(proof)
    }

    /// Whether `property` holds for all sizes. Without [`Property::SwapFacts`] none is proved,
    /// because the system may then lack steps that the protocol has.
    pub fn proves(&self, property: Property) -> bool {
        let mut unproved = self.unproved.iter();
        !unproved.any(|(unproved, _)| [property, Property::SwapFacts].contains(unproved))
    }

    /// Whether every property holds for all sizes.
    pub fn is_complete(&self) -> bool {
        self.unproved.is_empty()
    }

    /// Writes the proof of the proved properties into `directory`, as three SMT-LIB files.
    pub fn write_certificates(&self, directory: &Path) -> io::Result<()> {
        let (system, invariant) = (&self.system, &self.invariant);
        let proved: Vec<_> = Property::ALL
            .into_iter()
            .filter(|&p| self.proves(p))
            .collect();
        let smt = ContextBuilder::new().build()?;
        fs::create_dir_all(directory)?;
        for (file, script) in [
            ("initial.smt2", Script::initial(system, invariant)),
            ("induction.smt2", Script::induction(system, invariant)),
            (
                "properties.smt2",
                Script::properties(system, invariant, &proved),
            ),
        ] {
            let mut out = BufWriter::new(File::create(directory.join(file))?);
            script.write(&smt, &mut out)?;
            out.flush()?;
        }
        Ok(())
    }

    /// Gives up lemmas until every step keeps those that are left.
    fn make_inductive(&mut self, solver: &mut Solver) -> Result<(), Error> {
        loop {
            let script = Script::induction(&self.system, &self.invariant);
            let failures = self.failures(&script, solver)?;
            if failures.is_empty() {
                return Ok(());
            }
            let mut lemmas = self.invariant.lemmas.clone();
            for (check, state) in failures {
                for rule in &check.rules {
                    let Some(next) = self.system.fire(rule, &state) else {
                        continue;
                    };
                    let broken = lemmas.extract_if(.., |lemma| !lemma.formula.holds(&next));
                    self.gaps.extend(broken.map(|lemma| Gap {
                        lemma: lemma.name,
                        step: rule.name.clone(),
                    }));
                }
            }
            if lemmas.len() == self.invariant.lemmas.len() {
                return Err(Error::Unsound(
                    "the solver's counterexample breaks no lemma",
                ));
            }
            self.invariant.lemmas = lemmas;
        }
    }

    fn check_start(&self, solver: &mut Solver) -> Result<(), Error> {
        let script = Script::initial(&self.system, &self.invariant);
        if self.failures(&script, solver)?.is_empty() {
            Ok(())
        } else {
            Err(Error::Unsound("a new pool breaks the invariant"))
        }
    }

    fn check_properties(&mut self, solver: &mut Solver) -> Result<(), Error> {
        let (system, invariant) = (&self.system, &self.invariant);
        let declarations = Script::properties(system, invariant, &[]).declarations(&solver.smt);
        self.unproved = solver.within(declarations, |solver| {
            let mut unproved = Vec::new();
            for property in Property::ALL {
                let script = Script::properties(system, invariant, &[property]);
                if let Some((check, state)) = self.run_checks(&script, solver)?.first() {
                    let mut rules = check.rules.iter();
                    let culprit = rules.find(|rule| system.fire(rule, state).is_some());
                    unproved.push((property, culprit.map(|rule| rule.name.clone())));
                }
                // A claim about no state would be true for nothing.
                for claim in property.claims(system) {
                    if !solver.is_possible(&claim.given)? {
                        return Err(Error::Unsound("a property speaks of no state at all"));
                    }
                }
            }
            Ok(unproved)
        })?;
        Ok(())
    }

    /// The checks of `script` that fail, each with a counterexample.
    fn failures<'s>(
        &self,
        script: &'s Script,
        solver: &mut Solver,
    ) -> Result<Vec<(&'s Check<'s>, Valuation)>, Error> {
        let declarations = script.declarations(&solver.smt);
        solver.within(declarations, |solver| self.run_checks(script, solver))
    }

    /// As `failures`, once the declarations are sent.
    fn run_checks<'s>(
        &self,
        script: &'s Script,
        solver: &mut Solver,
    ) -> Result<Vec<(&'s Check<'s>, Valuation)>, Error> {
        let mut failures = Vec::new();
        for check in &script.checks {
            solver.within(script.query(&solver.smt, check), |solver| {
                if solver.is_satisfiable()? {
                    failures.push((check, solver.model(self.system.places.len())?));
                }
                Ok(())
            })?;
        }
        Ok(failures)
    }
}

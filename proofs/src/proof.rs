//! Runs the checks, and says what they showed.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use ctlpool_model::{Property, Protocol, Steps};
use easy_smt::ContextBuilder;

use crate::check::Check;
use crate::claims::claims;
use crate::invariant::Invariant;
use crate::property::{self, properties};
use crate::script::{Failure, Script};
use crate::search::Search;
use crate::smt::Solver;
use crate::system::System;
use crate::{Error, agreement};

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
    properties: Vec<Property>,
    /// What must follow from the invariant, and for which property.
    checks: Vec<(Property, Check)>,
}

impl Proof {
    /// Proves what it can of `protocol`, with the solver `$Z3`, else `z3` on the path. `steps` is
    /// [`Shipped`](ctlpool_model::Shipped), or a change to the machines that is to be tried.
    pub fn of(protocol: Protocol, steps: &dyn Steps) -> Result<Self, Error> {
        agreement::check().map_err(Error::Mismatch)?;
        let system = System::of(protocol, steps).map_err(|it| Error::WrongEvent(it.0, it.1))?;
        Self::of_system(system, &properties(protocol))
    }

    /// As [`of`](Self::of), for only these properties and [`Property::CasFacts`], and for a system whose
    /// rules may have been changed, to try another contract for the host.
    pub fn of_system(system: System, wanted: &[Property]) -> Result<Self, Error> {
        let mut solver = Solver::start()?;
        let mut properties = properties(system.protocol);
        properties.retain(|it| *it == Property::CasFacts || wanted.contains(it));
        let mut proof = Self {
            system,
            properties,
            invariant: Invariant::shared(),
            gaps: Vec::new(),
            unproved: Vec::new(),
            checks: Vec::new(),
        };
        solver.assuming(&proof.invariant.formula(), |solver| proof.propose(solver))?;
        proof.make_inductive(&mut solver)?;
        proof.check_start(&mut solver)?;
        proof.check_properties(&mut solver)?;
        proof.check_premises(&mut solver)?;
        Ok(proof)
    }

    /// The properties that it set out to prove.
    pub fn properties(&self) -> Vec<Property> {
        self.properties.clone()
    }

    /// Whether `property` holds for all sizes. Without [`Property::CasFacts`] none is proved,
    /// because the system may then lack steps that the protocol has.
    pub fn proves(&self, property: Property) -> bool {
        let mut unproved = self.unproved.iter();
        self.properties().contains(&property)
            && !unproved.any(|(unproved, _)| [property, Property::CasFacts].contains(unproved))
    }

    /// Whether every property holds for all sizes.
    pub fn is_complete(&self) -> bool {
        self.unproved.is_empty()
    }

    /// Writes the proof of the proved properties into `directory`, as four SMT-LIB files.
    pub fn write_certificates(&self, directory: &Path) -> io::Result<()> {
        let (system, invariant) = (&self.system, &self.invariant);
        let proved = self.checks.iter().filter(|(it, _)| self.proves(*it));
        let (ranking, others) = proved.partition(|(it, _)| *it == Property::NoLivelock);
        let [ranking, others] = [ranking, others].map(|checks: Vec<&(_, Check)>| {
            let checks = checks.into_iter().map(|(_, check)| check.clone());
            Script::new(system, invariant, checks.collect())
        });
        let smt = ContextBuilder::new().build()?;
        fs::create_dir_all(directory)?;
        for (file, script) in [
            ("initial.smt2", Script::initial(system, invariant)),
            ("induction.smt2", Script::induction(system, invariant)),
            ("properties.smt2", others),
            ("ranking.smt2", ranking),
        ] {
            let mut out = BufWriter::new(File::create(directory.join(file))?);
            script.write(&smt, &mut out)?;
            out.flush()?;
        }
        Ok(())
    }

    /// Finds the lemmas and the checks. It proves nothing yet.
    fn propose(&mut self, solver: &mut Solver) -> Result<(), Error> {
        let mut search = Search::new(&self.system, solver);
        self.invariant.propose(&mut search)?;
        for property in self.properties() {
            match property::checks(property, &mut search)? {
                Ok(checks) => self
                    .checks
                    .extend(checks.into_iter().map(|it| (property, it))),
                Err(steps) => self.unproved.push((property, Some(steps))),
            }
        }
        Ok(())
    }

    /// Gives up lemmas until every step keeps those that are left.
    fn make_inductive(&mut self, solver: &mut Solver) -> Result<(), Error> {
        let mut checks = Script::induction(&self.system, &self.invariant).checks;
        loop {
            let script = Script::new(&self.system, &self.invariant, checks);
            let run = |solver: &mut Solver| script.first_failure(solver, 0..script.checks.len());
            let Some(Failure {
                check,
                rules,
                state,
            }) = script.declared(solver, run)?
            else {
                return Ok(());
            };
            let mut lemmas = self.invariant.lemmas.clone();
            for rule in rules {
                let broken = lemmas.extract_if(.., |lemma| {
                    !self.system.after(rule, &lemma.formula).holds(&state)
                });
                self.gaps.extend(broken.map(|lemma| Gap {
                    lemma: lemma.name,
                    step: rule.name.clone(),
                }));
            }
            if lemmas.len() == self.invariant.lemmas.len() {
                return Err(Error::Unsound(
                    "the solver's counterexample breaks no lemma",
                ));
            }
            // The checks that have passed must run again, but are the least likely to fail.
            checks = script.checks;
            checks.rotate_left(check);
            self.invariant.lemmas = lemmas;
        }
    }

    fn check_start(&self, solver: &mut Solver) -> Result<(), Error> {
        let script = Script::initial(&self.system, &self.invariant);
        let run = |solver: &mut Solver| script.first_failure(solver, 0..script.checks.len());
        match script.declared(solver, run)? {
            None => Ok(()),
            Some(_) => Err(Error::Unsound("a new pool breaks the invariant")),
        }
    }

    fn check_properties(&mut self, solver: &mut Solver) -> Result<(), Error> {
        for property in self.properties() {
            let own = self.checks.iter().filter(|(it, _)| *it == property);
            let checks = own.map(|(_, check)| check.clone()).collect();
            let script = Script::new(&self.system, &self.invariant, checks);
            let run = |solver: &mut Solver| script.first_failure(solver, 0..script.checks.len());
            if let Some(failure) = script.declared(solver, run)? {
                let step = failure.rules.first().map(|rule| rule.name.clone());
                self.unproved.push((property, step));
            }
        }
        Ok(())
    }

    /// A claim about no state would be true for nothing, so the denial of each premise must fail.
    fn check_premises(&self, solver: &mut Solver) -> Result<(), Error> {
        let properties = self.properties().into_iter();
        let claims = properties.flat_map(|property| claims(property, &self.system));
        let denials = claims.map(|(given, _)| Check::of_states("", given, false.into()));
        let script = Script::new(&self.system, &self.invariant, denials.collect());
        if script.declared(solver, |solver| script.all_fail(solver))? {
            Ok(())
        } else {
            Err(Error::Unsound("a property speaks of no state at all"))
        }
    }
}

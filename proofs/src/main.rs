//! The `ctlpool-prove` command.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use ctlpool_model::{Protocol, Shipped};
use ctlpool_proofs::{Error, Proof};

const NOT_PROVED: u8 = 1;
const CANNOT_RUN: u8 = 2;

/// Proves the invariants of the ctlpool protocol for any number of threads and tasks, and any sizes.
#[derive(Parser)]
#[command(
    name = "ctlpool-prove",
    version,
    after_help = "The solver is $Z3, else z3 on the PATH.\n\
                  Exit status: 0 proved, 1 not proved, 2 bad arguments or no solver."
)]
struct Arguments {
    /// Whose steps to prove
    #[arg(long, value_name = "P", default_value = "ctlpool", ignore_case = true)]
    protocol: Choice,
    /// Write the proof here, as SMT-LIB files in which every check-sat answers unsat
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Choice {
    /// The steps that ship
    Ctlpool,
    /// The steps of Java's ThreadPoolExecutor
    Jdk,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let protocol = match arguments.protocol {
        Choice::Ctlpool => Protocol::Ctlpool,
        Choice::Jdk => Protocol::Jdk,
    };
    let proof = match Proof::of(protocol, &Shipped) {
        Ok(proof) => proof,
        Err(error @ (Error::NoSolver(..) | Error::Solver(_))) => return fail(CANNOT_RUN, error),
        Err(error @ (Error::WrongEvent(..) | Error::Mismatch(_) | Error::Unsound(_))) => {
            return fail(NOT_PROVED, error);
        }
    };
    // The exit status carries the verdict even if nobody reads the report.
    let _ = report(&proof, &mut io::stdout().lock());
    match (proof.is_complete(), arguments.out) {
        (true, None) => ExitCode::SUCCESS,
        (true, Some(out)) => match proof.write_certificates(&out) {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => fail(
                CANNOT_RUN,
                format!("cannot write to {}: {error}", out.display()),
            ),
        },
        (false, None) => ExitCode::from(NOT_PROVED),
        (false, Some(_)) => fail(NOT_PROVED, "there is no proof to write"),
    }
}

fn fail(status: u8, message: impl std::fmt::Display) -> ExitCode {
    eprintln!("error: {message}");
    ExitCode::from(status)
}

fn report(proof: &Proof, out: &mut impl Write) -> io::Result<()> {
    writeln!(
        out,
        "{} places, {} rules, {} lemmas\n",
        proof.system.places.len(),
        proof.system.rules.len(),
        proof.invariant.lemmas.len()
    )?;
    for property in proof.properties() {
        let verdict = if proof.proves(property) {
            "proved"
        } else {
            "NOT PROVED"
        };
        writeln!(out, "{verdict:10}  {property}: {}", property.statement())?;
        let unproved = proof.unproved.iter().find(|(other, _)| *other == property);
        if let Some((_, Some(steps))) = unproved {
            for step in steps.lines() {
                writeln!(out, "{:14}at {step}", "")?;
            }
        }
    }
    if proof.is_complete() {
        return writeln!(
            out,
            "\nProved for any number of threads and tasks, and any sizes."
        );
    }
    if !proof.gaps.is_empty() {
        writeln!(out, "\nThese lemmas fail, each at the step below it:")?;
    }
    for gap in &proof.gaps {
        writeln!(out, "  {}\n    {}", gap.lemma, gap.step)?;
    }
    writeln!(
        out,
        "\nNot proved. That can be a false alarm: ctlpool-check finds real schedules."
    )
}

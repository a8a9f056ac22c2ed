//! The command: builds the tests, searches each in processes of its own, and prints the results.

mod args;
mod canary;
mod cargo;
mod output;
mod queue;
mod recipe;
mod suite;
mod sysroot;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::LazyLock;
use std::{env, io};

use anyhow::{Context, Result, bail, ensure};

use args::Args;
use output::Output;
use recipe::Recipe;
use suite::Suite;

const UNSUPPORTED: &str = "tests cannot be instrumented with this toolchain. \
    Use one from rustup, or use `ctlpool_sim::check`, which runs under `cargo test`";

/// Runs the command, or stands in for rustc or for a test while cargo runs.
pub fn main() -> ExitCode {
    ExitCode::from(run().unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        2
    }))
}

fn run() -> Result<u8> {
    let first = env::args_os().nth(1).unwrap_or_default();
    if first == cargo::RUNNER {
        return cargo::Launch::describe().map(|()| 0);
    } else if let Some(flags) = env::var(recipe::FLAGS).ok().filter(|_| first != "ctlpool") {
        return Err(recipe::wrap_rustc(&flags)).context("cannot run rustc");
    }
    let words = env::args_os()
        .skip(1 + usize::from(first == "ctlpool"))
        .map(|word| word.into_string());
    let words: Vec<String> = words
        .collect::<Result<_, _>>()
        .or_else(|word| bail!("{word:?} is not UTF-8"))?;
    match words.first().map_or("--help", String::as_str) {
        "test" | "t" => test(&Args::from_words(&words[1..])),
        "help" => test(&Args::from_words(&["--help".to_owned()])),
        option @ ("-h" | "--help" | "-V" | "--version") => {
            test(&Args::from_words(&[option.to_owned()]))
        }
        other => bail!("there is no command `{other}`. Try `cargo ctlpool test --help`"),
    }
}

fn test(args: &Args) -> Result<u8> {
    // Before the build, so that a bad path costs no wait.
    let (mut output, settings) = (Output::new(args)?, args.settings()?);
    let workspace = cargo::workspace(args)?;
    let recipe = Recipe::new(&workspace.target_directory)?;
    canary::check(&recipe).context(UNSUPPORTED)?;
    let launches = cargo::build(args, &recipe)?;
    if args.cargo.iter().any(|word| word == "--no-run") {
        return Ok(0);
    }
    let suite = Suite::new(args, launches, &workspace.workspace_root)?;
    if args.libtest.iter().any(|word| word == "--list") {
        output.list(&suite);
        return Ok(0);
    } else if args.gdb {
        return queue::debug(&suite, &settings);
    }
    ensure!(
        args.replay.is_none() || suite.has_one_name(),
        "--replay is for one test: end the command with `-- --exact NAME`"
    );
    output.begin(&suite);
    queue::run(&suite, &settings, args.jobs(), &mut output)?;
    output.end(&suite)
}

/// Runs `command` to its end, and returns what it prints.
fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command
        .output()
        .with_context(|| format!("cannot run {program}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{program} failed ({}):\n{}",
        output.status,
        complaint.trim_end()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The path at which this program was started. Linux would give another once the file is replaced.
fn this_program() -> Result<&'static Path> {
    static PATH: LazyLock<io::Result<PathBuf>> = LazyLock::new(env::current_exe);
    PATH.as_deref()
        .or_else(|error| bail!("cannot find this program: {error}"))
}

//! Asks cargo to build the tests, and how it would run them.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, io};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::args::Args;
use super::output_of;
use super::recipe::{FLAGS, Recipe, TARGET};

/// The argument with which cargo runs this program in place of each test executable.
pub const RUNNER: &str = "--describe-launch";

/// With none of these, `cargo test` would run doctests, which rustdoc compiles by itself.
const SELECTIONS: [&str; 10] = [
    "--lib",
    "--bin",
    "--bins",
    "--example",
    "--examples",
    "--test",
    "--tests",
    "--bench",
    "--benches",
    "--all-targets",
];

#[derive(Debug, Deserialize)]
pub struct Workspace {
    pub workspace_root: PathBuf,
    pub target_directory: PathBuf,
}

/// How cargo would start a test executable.
#[derive(Debug, Serialize, Deserialize)]
pub struct Launch {
    pub executable: PathBuf,
    /// The filter, and the arguments after `--`.
    pub args: Vec<String>,
    pub folder: PathBuf,
    pub environment: Vec<(OsString, OsString)>,
}

impl Launch {
    /// Prints the launch that cargo has asked this process for.
    pub fn describe() -> Result<()> {
        let mut args = env::args().skip(2);
        let launch = Self {
            executable: args.next().context("cargo named no executable")?.into(),
            args: args.collect(),
            folder: env::current_dir()?,
            environment: env::vars_os()
                .filter(|(name, _)| name != FLAGS && name != "RUSTC_WRAPPER")
                .collect(),
        };
        Ok(serde_json::to_writer(io::stdout(), &launch)?)
    }

    /// The executable, or `debugger` with the executable as its last argument.
    pub fn command(&self, debugger: &[&str]) -> Command {
        let mut words = debugger
            .iter()
            .map(OsString::from)
            .chain([self.executable.clone().into()]);
        let mut command = Command::new(words.next().unwrap_or_default());
        command
            .args(words)
            .current_dir(&self.folder)
            .env_clear()
            .envs(self.environment.iter().cloned());
        command
    }

    /// Such as `bank` for `deps/bank-3f9a`.
    pub fn name(&self) -> String {
        let file = self
            .executable
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        file.rsplit_once('-')
            .map_or(&*file, |(name, _)| name)
            .to_owned()
    }
}

fn cargo(subcommand: &str) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.arg(subcommand);
    cargo
}

pub fn workspace(args: &Args) -> Result<Workspace> {
    let mut words = args.cargo.clone();
    let mut metadata = cargo("metadata");
    metadata.args(["--no-deps", "--format-version=1"]);
    metadata.args(
        Args::take(&mut words, "--manifest-path").map(|path| format!("--manifest-path={path}")),
    );
    let mut workspace: Workspace = serde_json::from_str(&output_of(&mut metadata)?)?;
    // The debug information has the path without links.
    workspace.workspace_root = workspace.workspace_root.canonicalize()?;
    if let Some(folder) = Args::take(&mut words, "--target-dir") {
        workspace.target_directory = folder.into();
    }
    Ok(workspace)
}

/// Builds the tests, and returns how to start each of their executables.
pub fn build(args: &Args, recipe: &Recipe) -> Result<Vec<Launch>> {
    let mut words = args.cargo.clone();
    Args::take(&mut words, "--target-dir");
    if let Some(target) = Args::take(&mut words, "--target").filter(|target| target != TARGET) {
        bail!(
            "--target {target}: only {TARGET} can be checked. Elsewhere, use `ctlpool_sim::check`"
        );
    }
    let has = |option: &str| {
        words
            .iter()
            .any(|word| word.split('=').next() == Some(option))
    };
    ensure!(!has("--doc"), "--doc: doctests cannot be checked");
    let selection = (!SELECTIONS.into_iter().any(has)).then_some("--tests");
    let test = || -> Result<Command> {
        let mut test = cargo("test");
        recipe.apply(&mut test)?;
        test.args(selection).args(&words);
        Ok(test)
    };

    let mut build = test()?;
    build
        .args((!has("--no-run")).then_some("--no-run"))
        .arg("--message-format=json-render-diagnostics");
    ensure!(
        build.stdout(Stdio::null()).status()?.success(),
        "cargo could not build the tests"
    );

    let runner = serde_json::to_string(&(super::this_program()?, RUNNER))?;
    let mut run = test()?;
    run.arg("--config")
        .arg(format!("target.{TARGET}.runner={runner}"))
        .arg("--")
        .args(&args.libtest);
    let launches = output_of(&mut run)?;
    Ok(serde_json::Deserializer::from_str(&launches)
        .into_iter()
        .collect::<Result<_, _>>()?)
}

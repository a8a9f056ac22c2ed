//! Runs the command on the gallery, and on small crates made for the purpose.
#![cfg(supported)]

mod gallery;
mod litmus;
mod usage;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

struct Run {
    status: i32,
    stdout: String,
    stderr: String,
}

fn target_dir() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("checked")
}

/// Runs `cargo ctlpool test` in `folder`, with the words of `args`.
fn run(folder: &Path, args: &str) -> Run {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cargo-ctlpool"));
    command
        .args(["ctlpool", "test"])
        .args(args.split_whitespace())
        .current_dir(folder);
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    command
        .env("CARGO_TARGET_DIR", target_dir())
        .env("XDG_CACHE_HOME", scratch.join("cache"));
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Run {
        status: output.status.code().unwrap(),
        stdout,
        stderr,
    }
}

impl Run {
    #[track_caller]
    fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    fn prints(self, parts: &[&str]) -> Self {
        for part in parts {
            assert!(
                self.stdout.contains(part) || self.stderr.contains(part),
                "no {part:?} in:\n{}\n{}",
                self.stdout,
                self.stderr
            );
        }
        self
    }

    /// The lines of `--json`.
    #[track_caller]
    fn tests(&self) -> Vec<Value> {
        assert!(!self.stdout.is_empty(), "{}", self.stderr);
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

fn text<'a>(test: &'a Value, key: &str) -> &'a str {
    test[key].as_str().unwrap_or_default()
}

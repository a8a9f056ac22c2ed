//! How the tests are compiled: LLVM's ThreadSanitizer pass turns each access to memory into a call,
//! and the linker sends those calls, and the ones to libc that the runtime wraps, to the runtime.

use std::collections::hash_map::DefaultHasher;
use std::ffi::{OsStr, OsString};
use std::hash::{Hash, Hasher};
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result};
use object::{Object, ObjectSymbol};

use super::sysroot;

pub const TARGET: &str = "x86_64-unknown-linux-gnu";
/// ThreadSanitizer's pass leaves the plain accesses of a function without the attribute alone.
pub const LLVM_OPTIONS: [&str; 6] = [
    "-force-attribute=sanitize_thread",
    "-tsan-distinguish-volatile",
    "-memprof-use-callbacks",
    "-memprof-instrument-reads=0",
    "-memprof-instrument-writes=0",
    "-memprof-instrument-stack",
];
/// MemProf's pass catches the atomics that ThreadSanitizer's leaves, `fetch_max` and `fetch_min`.
pub const PASSES: [&str; 2] = ["forceattrs", "function(tsan,memprof)"];
/// Set while cargo runs this program in front of rustc. It holds the flags, one to a line.
pub const FLAGS: &str = "CTLPOOL_RUSTC_FLAGS";

/// The flags for one toolchain, and the folder for what they build.
#[derive(Debug)]
pub struct Recipe {
    pub folder: PathBuf,
    flags: String,
}

impl Recipe {
    pub fn new(target_dir: &Path) -> Result<Self> {
        let runtime = super::this_program()?;
        let mut flags = vec![
            format!("--sysroot={}", sysroot::instrumented()?.display()),
            format!("-Cpasses={}", PASSES.join(" ")),
            format!("-Cllvm-args={}", LLVM_OPTIONS.join(" ")),
            "--cfg=ctlpool".to_owned(),
            // rustix would make raw system calls.
            "--cfg=rustix_use_libc".to_owned(),
            "-Cstrip=none".to_owned(),
            "-Csplit-debuginfo=off".to_owned(),
            "-ldylib=ctlpool_runtime".to_owned(),
        ];
        flags.extend(
            wrapped(runtime)?
                .iter()
                .map(|name| format!("-Clink-arg=-Wl,--wrap={name}")),
        );

        // Cargo does not see these flags, so other flags need another folder. So does a project that
        // has moved, since what is built there names the paths of its source and of the runtime.
        let target_dir = fs::create_dir_all(target_dir).and_then(|()| target_dir.canonicalize());
        let folder = target_dir
            .context("cannot make the target folder")?
            .join("ctlpool");
        let folder = folder.join(fingerprint(&(&flags, &folder)));
        let libraries = folder.join("runtime");
        fs::create_dir_all(&libraries)?;
        let link = tempfile::Builder::new().make_in(&libraries, |path| symlink(runtime, path))?;
        link.persist(libraries.join("libctlpool_runtime.so"))?;
        flags.push(format!("-Lnative={}", libraries.display()));
        flags.push("-Clink-args=-Xlinker -rpath -Xlinker".to_owned());
        flags.push(format!("-Clink-arg={}", libraries.display()));
        Ok(Self {
            folder,
            flags: flags.join("\n"),
        })
    }

    /// Makes `cargo` compile by this recipe. `RUSTFLAGS` would override the user's own flags.
    pub fn apply(&self, cargo: &mut Command) -> Result<()> {
        cargo
            .env("RUSTC_WRAPPER", super::this_program()?)
            .env(FLAGS, &self.flags);
        cargo
            .args(["--target", TARGET, "--target-dir"])
            .arg(&self.folder);
        Ok(())
    }

    /// rustc with `args`, as cargo would run it by this recipe.
    pub fn rustc(&self, args: Vec<OsString>) -> Command {
        instrumenting(&sysroot::rustc(), args, &self.flags)
    }
}

pub fn fingerprint(value: &impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// The functions of libc that the runtime has a wrapper for.
fn wrapped(runtime: &Path) -> Result<Vec<String>> {
    let bytes = fs::read(runtime)?;
    let file = object::File::parse(&*bytes)?;
    let names = file
        .dynamic_symbols()
        .filter_map(|symbol| symbol.name().ok()?.strip_prefix("__wrap_"));
    let mut names: Vec<String> = names.map(str::to_owned).collect();
    names.sort_unstable();
    Ok(names)
}

/// Becomes the rustc that cargo asked for. It returns only if that fails.
pub fn wrap_rustc(flags: &str) -> io::Error {
    let mut args = env::args_os().skip(1);
    let rustc = args.next().unwrap_or_default();
    instrumenting(&rustc, args.collect(), flags).exec()
}

fn instrumenting(rustc: &OsStr, args: Vec<OsString>, flags: &str) -> Command {
    let mut command = Command::new(rustc);
    let values = |option: &'static str| {
        args.windows(2)
            .filter(move |pair| pair[0] == option)
            .map(|pair| &pair[1])
    };
    // Build scripts and macros are compiled without `--target`.
    if !values("--target").any(|target| target == TARGET) {
        command.args(args);
        return command;
    }
    let is_executable = values("--crate-type").all(|kind| kind == "bin");
    let has_lines = values("-C")
        .any(|value| value.as_encoded_bytes().starts_with(b"debuginfo=") && value != "debuginfo=0");

    let mut args = args.iter().peekable();
    while let Some(arg) = args.next() {
        // With link-time optimisation, the object code that the pass has changed is thrown away.
        let is_lto = |value: &&OsString| {
            let name = value.to_str().and_then(|value| value.split('=').next());
            matches!(name, Some("lto" | "linker-plugin-lto"))
        };
        if arg != "-C" || args.next_if(is_lto).is_none() {
            command.arg(arg);
        }
    }
    command.args(flags.lines()).arg("-Clto=off");
    if !has_lines {
        command.arg("-Cdebuginfo=line-tables-only");
    }
    if is_executable {
        // Statics then have the same addresses in every run.
        command.arg("-Crelocation-model=static");
    }
    command
}

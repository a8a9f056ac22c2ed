//! A copy of the toolchain's libraries in which std is instrumented.
//!
//! Each of std's object files carries its bitcode, and the toolchain's own linker can run LLVM's
//! passes on that. So this needs neither std's source nor a nightly compiler.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io, thread};

use anyhow::{Context, Result, ensure};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection};

use super::recipe::{LLVM_OPTIONS, PASSES, TARGET, fingerprint};
use super::{UNSUPPORTED, output_of};

/// All other libraries are instrumented, libtest too, since a test may link to a library's copy of
/// a generic function such as `Arc::drop_slow`.
const UNTOUCHED: &str = "_builtins-";

pub fn rustc() -> OsString {
    env::var_os("RUSTC").unwrap_or_else(|| "rustc".into())
}

/// The sysroot for the toolchain in use. The first call for a toolchain makes it.
pub fn instrumented() -> Result<PathBuf> {
    let version = output_of(Command::new(rustc()).arg("-vV"))?;
    let original = output_of(Command::new(rustc()).args(["--print", "sysroot"]))?;
    let cache = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute());
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")));
    let cache = cache
        .context("there is no folder for caches: set XDG_CACHE_HOME")?
        .join("ctlpool");
    let sysroot = cache.join(fingerprint(&(
        &version,
        &original,
        LLVM_OPTIONS,
        PASSES,
        UNTOUCHED,
    )));
    if sysroot.exists() {
        return Ok(sysroot);
    }

    eprintln!(
        "   Preparing std for {}",
        version.lines().next().unwrap_or_default()
    );
    let draft = fs::create_dir_all(&cache).and_then(|()| tempfile::tempdir_in(&cache));
    let draft = draft
        .with_context(|| format!("cannot write to {}; set XDG_CACHE_HOME", cache.display()))?;
    make(Path::new(original.trim()), draft.path()).context(UNSUPPORTED)?;
    // Another run may have finished first.
    let renamed = fs::rename(draft.path(), &sysroot);
    ensure!(
        sysroot.exists(),
        "cannot make {}: {renamed:?}",
        sysroot.display()
    );
    Ok(sysroot)
}

fn make(original: &Path, sysroot: &Path) -> Result<()> {
    let [from, to] = [original, sysroot].map(|root| root.join("lib/rustlib").join(TARGET));
    fs::create_dir_all(to.join("lib"))?;
    symlink(from.join("bin"), to.join("bin"))?;
    let copy = |entry: io::Result<fs::DirEntry>| {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let copy = to.join("lib").join(&name);
        if name.ends_with(".rlib") && !name.contains(UNTOUCHED) {
            instrument(&entry.path(), &copy, &from.join("bin/rust-lld"))
        } else {
            Ok(symlink(entry.path(), copy)?)
        }
    };
    let entries = fs::read_dir(from.join("lib"))?;
    thread::scope(|scope| {
        let threads: Vec<_> = entries.map(|entry| scope.spawn(|| copy(entry))).collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().expect("it does not panic"))
    })
}

fn instrument(rlib: &Path, copy: &Path, linker: &Path) -> Result<()> {
    let bytes = fs::read(rlib)?;
    fs::write(copy, &bytes)?;
    let scratch = tempfile::tempdir()?;
    for member in ArchiveFile::parse(&*bytes)?.members() {
        let member = member?;
        let name = String::from_utf8_lossy(member.name());
        if !name.ends_with(".o") {
            continue;
        }
        let file = object::File::parse(member.data(&*bytes)?)?;
        let section = file
            .section_by_name(".llvmbc")
            .with_context(|| format!("{name} has no bitcode"))?;
        let (bitcode, object) = (scratch.path().join("bitcode"), scratch.path().join(&*name));
        fs::write(&bitcode, section.data()?)?;

        let mut lld = Command::new(linker);
        lld.args(["-flavor", "gnu", "-r"])
            .arg(format!("--lto-newpm-passes={}", PASSES.join(",")));
        lld.args(LLVM_OPTIONS.iter().flat_map(|option| ["-mllvm", option]));
        output_of(lld.arg(&bitcode).arg("-o").arg(&object))?;
        output_of(Command::new("ar").arg("rs").arg(copy).arg(&object))?;
    }
    Ok(())
}

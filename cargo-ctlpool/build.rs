//! Links the command as a shared library that can also be run.
//!
//! `cargo install` keeps only executables. So the one file is both the command and the runtime that
//! the tests link to, and the two cannot differ in version.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=exports.map");
    println!("cargo::rustc-check-cfg=cfg(supported)");
    if env::var("TARGET").as_deref() != Ok("x86_64-unknown-linux-gnu") {
        return;
    }
    println!("cargo::rustc-cfg=supported");
    let folder = env::var("CARGO_MANIFEST_DIR").expect("cargo sets it");
    let script = format!("--version-script={folder}/exports.map");
    for option in [
        "--no-pie",
        "-shared",
        "-soname=libctlpool_runtime.so",
        &script,
    ] {
        println!("cargo::rustc-link-arg-bins=-Xlinker");
        println!("cargo::rustc-link-arg-bins={option}");
    }
}

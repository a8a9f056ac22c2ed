//! Compiles the C library's tests, and makes a `#[test]` of each.

use std::process::Command;
use std::{env, fs};

const SOURCE: &str = "../../../capi/tests/calls.c";

fn main() {
    let out = env::var("OUT_DIR").unwrap();
    let object = format!("{out}/calls.o");
    let mut cc = Command::new(env::var("CC").unwrap_or("cc".into()));
    cc.args(["-g", "-fsanitize=thread", "-I../../../capi/include"]);
    cc.args(["-Dmain=unused_main", "-DROUNDS=2", "-DDEPTH=2"]);
    cc.args(["-c", SOURCE, "-o", &object]);
    assert!(cc.status().unwrap().success());

    let source = fs::read_to_string(SOURCE).unwrap();
    let names = (source.lines()).filter_map(|it| it.strip_prefix("void ")?.strip_suffix("(void) {"));
    let names = Vec::from_iter(names).join(" ");
    fs::write(format!("{out}/tests.rs"), format!("tests!({names});")).unwrap();
    println!("cargo::rustc-link-arg-tests={object}");
    println!("cargo::rerun-if-changed={SOURCE}");
}

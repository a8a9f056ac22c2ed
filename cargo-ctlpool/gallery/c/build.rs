use std::env;
use std::process::Command;

const SOURCE: &str = "../../../capi/tests/calls.c";

fn main() {
    let object = format!("{}/calls.o", env::var("OUT_DIR").unwrap());
    let mut cc = Command::new(env::var("CC").unwrap_or("cc".into()));
    // The command finds a hang by itself, and would not check a test that sets an alarm.
    cc.args(["-g", "-fsanitize=thread", "-Dmain=calls", "-Dalarm=no_alarm", "-I../../../capi/include"]);
    assert!(cc.args(["-c", SOURCE, "-o", &object]).status().unwrap().success());
    println!("cargo::rustc-link-arg-tests={object}");
    println!("cargo::rerun-if-changed={SOURCE}");
}

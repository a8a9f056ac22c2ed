//! The demonstration checks its own accounts, and reports by its exit status.

#![cfg(unix)]

#[test]
fn the_demonstration_accounts_for_every_task() {
    let demo = env!("CARGO_BIN_EXE_embed-pthreads");
    let output = std::process::Command::new(demo).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

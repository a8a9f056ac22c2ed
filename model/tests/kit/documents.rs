//! The guide and the contract say what the code does.

use ctlpool_model::kit::Clause;

#[test]
fn the_guide_shows_only_code_that_is_tested() {
    let guide = include_str!("../../../docs/embedding.md");
    let sources = [
        include_str!("../core_host/minimal.rs"),
        include_str!("guide.rs"),
    ];
    let blocks = Vec::from_iter(guide.split("```rust\n").skip(1));
    assert!(!blocks.is_empty());
    for block in blocks {
        let (code, _) = block.split_once("```").unwrap();
        let is_tested = sources.iter().any(|source| source.contains(code));
        assert!(is_tested, "no test has this code:\n{code}");
    }
}

#[test]
fn the_kit_and_the_core_state_the_same_contract() {
    let host = include_str!("../../../core/src/host.rs");
    let in_core = Vec::from_iter(host.lines().filter(|line| line.starts_with("/// | `")));
    let row = |clause: &Clause| format!("/// | `{}` | {} |", clause.name(), clause.promise());
    assert_eq!(in_core, Vec::from_iter(Clause::ALL.iter().map(row)));
}

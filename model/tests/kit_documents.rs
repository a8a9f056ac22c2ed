//! The embedders' manual and the contract say what the code does.

use ctlpool_model::kit::Clause;

#[test]
fn the_manual_shows_only_code_that_is_tested() {
    let pages = [
        ("```rust\n", include_str!("../../docs/embedding.md")),
        ("```rust\n", include_str!("../../docs/host.md")),
        ("```rust\n", include_str!("../../docs/kit.md")),
        ("```cmake\n", include_str!("../../docs/c.md")),
        ("```c\n", include_str!("../../docs/c.md")),
    ];
    let sources = [
        include_str!("core_host/minimal.rs"),
        include_str!("kit/guide.rs"),
        include_str!("../../capi/examples/squares.c"),
        include_str!("../../examples/embed-freertos/src/lib.rs"),
        include_str!("../../examples/embed-freertos/src/platform.rs"),
        include_str!("../../capi/examples/CMakeLists.txt"),
        include_str!("../../embed/examples/unblock.rs"),
        include_str!("../../examples/embed-pthreads/src/conformance.rs"),
    ];
    for (fence, page) in pages {
        let blocks = Vec::from_iter(page.split(fence).skip(1));
        assert!(!blocks.is_empty());
        for block in blocks {
            let (code, _) = block.split_once("```").unwrap();
            let is_tested = sources.iter().any(|source| source.contains(code));
            assert!(is_tested, "no test has this code:\n{code}");
        }
    }
}

#[test]
fn the_kit_and_the_core_state_the_same_contract() {
    let host = include_str!("../../core/src/host.rs");
    let in_core = Vec::from_iter(host.lines().filter(|line| line.starts_with("/// | `")));
    let row = |clause: &Clause| format!("/// | `{}` | {} |", clause.name(), clause.promise());
    assert_eq!(in_core, Vec::from_iter(Clause::ALL.iter().map(row)));
}

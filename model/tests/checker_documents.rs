//! The manual's generated parts are current. `UPDATE_DOCS=1 cargo test` rewrites them.

#![cfg(feature = "cli")]

use std::{env, fs, process::Command};

use ctlpool_model::{Property, Situation};

const BEGIN: &str = "<!-- generated: ";
const END: &str = "<!-- end -->";

/// What `ctlpool-check` prints.
fn check(args: &str) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ctlpool-check"));
    let output = command.args(args.split_whitespace()).output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

fn generate(what: &str) -> String {
    if what == "situations" {
        let row = |each: &Situation| format!("| `{each}` | {} |\n", each.description());
        let rows: String = Situation::ALL.iter().map(row).collect();
        return format!("| Situation | What happens |\n|---|---|\n{rows}");
    }
    let Some(args) = what.strip_prefix("ctlpool-check ") else {
        assert_eq!(what, "properties");
        let row = |property: &Property| {
            let aliases = Vec::from_iter(property.aliases().map(|alias| format!("`{alias}`")));
            let (statement, aliases) = (property.statement(), aliases.join(", "));
            format!("| `{property}` | {statement} | {aliases} |\n")
        };
        let rows: String = Property::ALL.iter().map(row).collect();
        return format!("| Property | What it says | Other names |\n|---|---|---|\n{rows}");
    };
    // A summary line has the time, which varies.
    let out = check(args);
    let lines = out.lines().filter(|line| !line.starts_with("violated ("));
    lines.map(|line| format!("{line}\n")).collect()
}

fn assert_current(page: &str) {
    let path = format!("{}/../{page}", env!("CARGO_MANIFEST_DIR"));
    let text = fs::read_to_string(&path).unwrap();
    let mut parts = text.split(BEGIN);
    let mut current = parts.next().unwrap().to_owned();
    assert!(current.len() < text.len(), "{page} has no generated part");
    for part in parts {
        let (what, rest) = part.split_once(" -->").unwrap();
        let (_, after) = rest.split_once(END).unwrap();
        current += &format!(
            "{BEGIN}{what} -->\n\n{}\n\n{END}{after}",
            generate(what).trim()
        );
    }
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &current).unwrap();
    } else {
        assert!(
            text == current,
            "{page} is stale; run this test with UPDATE_DOCS=1"
        );
    }
}

#[test]
fn the_protocol_page_is_current() {
    assert_current("docs/protocol.md");
}

#[test]
fn the_checker_page_is_current() {
    assert_current("docs/checker.md");
}

#[test]
fn the_checker_page_has_every_flag() {
    // Not read at run time, when another test may be rewriting it.
    let page = include_str!("../../docs/checker.md");
    let help = check("--help");
    for flag in help
        .split_whitespace()
        .filter(|word| word.starts_with("--"))
    {
        let flag = flag.trim_end_matches([',', ']']);
        assert!(
            ["--help", "--version"].contains(&flag) || page.contains(flag),
            "{flag}"
        );
    }
}

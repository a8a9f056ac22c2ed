//! The outcomes that the gallery's litmus tests reach must be exactly those that C++20 allows, but for
//! the ones that the manual says are left out.

#[path = "../litmus/axioms.rs"]
mod axioms;
#[path = "../litmus/programs.rs"]
#[macro_use]
mod programs;

use std::fs;

use crate::gallery::{is_deep, run};
use axioms::allowed;
use programs::*;

#[test]
fn litmus_tests_reach_what_the_standard_allows() {
    macro_rules! named {
        ($($shape:ident),*) => { [$((stringify!($shape), $shape())),*] };
    }
    let shapes = all_shapes!(named);
    let (filter, programs): (_, fn(_) -> _) = match is_deep() {
        true => ("::all", variants),
        false => ("::quick", quick_variants),
    };
    run("", &format!("--test litmus --time-limit 1h {filter}")).exits(0);
    for (name, shape) in shapes {
        let file = crate::target_dir().join(name);
        let reached = fs::read_to_string(&file).unwrap();
        fs::remove_file(file).unwrap();
        let mut lines = reached.lines();
        for program in programs(shape) {
            let expected = allowed(&program, true);
            assert!(expected.is_subset(&allowed(&program, false)), "{program:?}");
            assert_eq!(lines.next(), Some(&*format!("{program:?} {expected:?}")));
        }
    }
}

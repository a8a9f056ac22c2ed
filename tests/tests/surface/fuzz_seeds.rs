//! The fuzz target `tasks`, without a fuzzer.

use std::fs;

use crate::prelude::*;

#[apply(watched!)]
fn the_seeds_pass() {
    let seeds = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../fuzz/seeds/tasks"));
    let seeds = Vec::from_iter(seeds.unwrap().map(|entry| entry.unwrap().path()));
    assert!(!seeds.is_empty());
    for seed in seeds {
        still_alive(seed.display().to_string());
        fuzz::run(&fs::read(seed).unwrap());
    }
}

#[apply(watched!)]
fn random_bytes_pass() {
    for mut rng in rounds(500) {
        let mut bytes = [0; 64];
        rng.fill(&mut bytes);
        fuzz::run(&bytes);
    }
}

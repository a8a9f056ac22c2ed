//! What the loom and shuttle harnesses share. Each supplies a `crate::checker`.

pub mod model;
mod models;
pub mod props;
pub mod seam;
pub mod world;

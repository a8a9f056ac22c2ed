#[cfg(feature = "checker")]
pub mod checker;
mod names;

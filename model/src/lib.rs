//! An exhaustive checker for the ctlpool protocol, and a test kit for executors that embed it.

pub mod jdk;

mod action;

pub use action::Action;

pub mod kit;

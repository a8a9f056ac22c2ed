//! `cargo ctlpool test`: runs ordinary tests under many schedules. This library is no public API.
//!
//! `command` builds the tests so that every access to memory and every call that can block comes to
//! `runtime`, which runs in the test's process and asks `ctlpool_engine` who goes next. The two talk
//! through `job`, and both read the test's executable through `code`.

#[cfg(supported)]
mod code;
#[cfg(supported)]
mod command;
#[cfg(supported)]
mod job;
#[cfg(supported)]
#[allow(unsafe_code)]
mod runtime;

#[cfg(supported)]
pub use command::main;

/// Says that the command does not work on this system.
#[cfg(not(supported))]
pub fn main() -> std::process::ExitCode {
    eprintln!(
        "error: `cargo ctlpool test` needs Linux on x86-64, with glibc. \
         Elsewhere, use `ctlpool_sim::check`, which runs under `cargo test`."
    );
    std::process::ExitCode::from(2)
}

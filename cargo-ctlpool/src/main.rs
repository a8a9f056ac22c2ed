//! `cargo ctlpool`. Its code is in the library, which rustc compiles so that it can be shared.

/// The linker names the loader only in an ordinary executable; see `build.rs`.
#[cfg(all(supported, not(test)))]
#[allow(unsafe_code)]
#[unsafe(link_section = ".interp")]
static LOADER: [u8; 28] = *b"/lib64/ld-linux-x86-64.so.2\0";

fn main() -> std::process::ExitCode {
    // On Rust 1.88, `#[used]` does not keep the linker from dropping it.
    #[cfg(all(supported, not(test)))]
    std::hint::black_box(&LOADER);
    cargo_ctlpool::main()
}

//! The part that runs in a test's process.
//!
//! `start` takes over when libtest starts the test's thread. `search` then forks the process once
//! for each execution. In the fork, the test's threads run one at a time (`threads`), and come here
//! at each access to memory (`hooks`) and each call that could block or vary (`wrap`).

/// Exports functions that the test calls. In them, [`caller`] is the address that they return to.
macro_rules! export {
    ($($symbol:expr => fn($($arg:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        const _: () = {
            #[allow(unused_unsafe, improper_ctypes_definitions, clippy::undocumented_unsafe_blocks)]
            unsafe extern "C" fn body($($arg: $type),*) $(-> $result)? {
                // The caller keeps the contract of the C function, and `$body` relies on no more.
                unsafe { $body }
            }

            #[unsafe(export_name = $symbol)]
            #[unsafe(naked)]
            unsafe extern "C" fn entry() {
                std::arch::naked_asm!(
                    "mov r11, [rsp]",
                    "mov [rip + {caller}], r11",
                    "jmp {body}",
                    caller = sym $crate::runtime::CALLER,
                    body = sym body,
                )
            }
        };
    )*};
}

mod baton;
mod child;
mod closures;
mod describe;
mod hooks;
mod locks;
mod memory;
mod progress;
mod run;
mod search;
mod stacks;
mod start;
mod threads;
mod wrap;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static CALLER: AtomicUsize = AtomicUsize::new(0);

/// Where the exported function was called from. It holds until the thread's next step.
#[inline(always)]
fn caller() -> usize {
    CALLER.load(Relaxed)
}

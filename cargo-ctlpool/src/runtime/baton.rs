//! Real threads take turns by passing a baton, so thread-locals are real and one thread runs at a time.

use std::arch::asm;
use std::sync::atomic::{AtomicU32, Ordering};

/// Where one thread waits for its turn.
#[derive(Debug, Default)]
pub struct Baton(AtomicU32);

impl Baton {
    pub const fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    pub fn give(&self) {
        self.0.store(1, Ordering::Release);
        self.futex(libc::FUTEX_WAKE, 1);
    }

    pub fn take(&self) {
        while self.0.swap(0, Ordering::Acquire) == 0 {
            self.futex(libc::FUTEX_WAIT, 0);
        }
    }

    /// libc's `syscall` would change `errno`, which the test may be about to read.
    fn futex(&self, operation: i32, value: u32) {
        // SAFETY: the futex call only reads the word, and overwrites the registers named here.
        unsafe {
            asm!(
                "syscall",
                inout("rax") libc::SYS_futex => _,
                in("rdi") self.0.as_ptr(),
                in("rsi") operation | libc::FUTEX_PRIVATE_FLAG,
                in("rdx") value,
                in("r10") 0usize,
                out("rcx") _,
                out("r11") _,
                options(nostack),
            );
        }
    }
}

/// Never returns. The process's end ends the thread.
pub fn retire() -> ! {
    loop {
        Baton::new().take();
    }
}

/// `pthread_self`, without a call.
#[inline(always)]
pub fn this_thread() -> usize {
    let thread;
    // SAFETY: on x86-64 the first word of a thread's control block is the block's address.
    unsafe {
        asm!("mov {}, fs:0", out(reg) thread, options(nostack, pure, readonly, preserves_flags))
    };
    thread
}

#[inline(always)]
pub fn stack_pointer() -> usize {
    let address;
    // SAFETY: it only copies a register.
    unsafe { asm!("mov {}, rsp", out(reg) address, options(nostack, nomem, preserves_flags)) };
    address
}

//! Stacks for simulated threads.
//!
//! The frames of an abandoned thread must stay as they are for ever: a real thread may borrow from
//! them, and a pinned value may be linked into a list. So its stack is used again only below them.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::{Mutex, PoisonError};

use corosensei::stack::{self, DefaultStack, STACK_ALIGNMENT, StackPointer};

/// How much of a stack may go to abandoned frames before it is too small, and is left to them.
const SPARE: usize = 1 << 20;

std::thread_local! {
    static FREE: RefCell<Free> = const { RefCell::new(Free(Vec::new())) };
}

/// Stacks with abandoned frames, which OS threads that have ended leave to later ones.
static INHERITED: Mutex<Vec<Stack>> = Mutex::new(Vec::new());

struct Free(Vec<Stack>);

impl Drop for Free {
    fn drop(&mut self) {
        self.0.retain(|stack| stack.kept > 0);
        INHERITED
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .append(&mut self.0);
    }
}

pub(super) struct Stack {
    mapping: ManuallyDrop<DefaultStack>,
    /// The bytes at its base that hold abandoned frames, and the usable bytes after them.
    kept: usize,
    size: usize,
}

impl Stack {
    /// A stack of at least `size` bytes.
    pub fn take(size: usize) -> Self {
        let from = |stacks: &mut Vec<Self>| {
            let position = stacks.iter().rposition(|stack| stack.size >= size)?;
            Some(stacks.swap_remove(position))
        };
        let inherited = || from(&mut INHERITED.lock().unwrap_or_else(PoisonError::into_inner));
        let free = FREE.with_borrow_mut(|free| from(&mut free.0));
        free.or_else(inherited).unwrap_or_else(|| {
            let size = size.saturating_add(SPARE);
            let mapping = DefaultStack::new(size).unwrap_or_else(|error| {
                panic!("no stack of {size} bytes for a simulated thread: {error}. Lower `Sim::stack_size`.")
            });
            Self { mapping: ManuallyDrop::new(mapping), kept: 0, size }
        })
    }

    pub fn give_back(self) {
        FREE.with_borrow_mut(|free| free.0.push(self));
    }

    /// Gives back the part that lies below the address `frames`.
    pub fn give_back_below(mut self, frames: usize) {
        let used = stack::Stack::base(&self).get().checked_sub(frames);
        // The frames are elsewhere if the program has switched stacks itself.
        let used = used
            .unwrap_or(self.size)
            .min(self.size)
            .next_multiple_of(STACK_ALIGNMENT);
        (self.kept, self.size) = (self.kept + used, self.size.saturating_sub(used));
        if self.size >= stack::MIN_STACK_SIZE {
            self.give_back();
        }
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        if self.kept == 0 {
            // SAFETY: this is the field's only drop, and nothing uses it afterwards.
            unsafe { ManuallyDrop::drop(&mut self.mapping) }
        }
    }
}

// SAFETY: the limit and its guard page are the mapping's. `kept` is a multiple of the alignment, and
// a stack is used again only if `MIN_STACK_SIZE` bytes remain.
unsafe impl stack::Stack for Stack {
    fn base(&self) -> StackPointer {
        StackPointer::new(self.mapping.base().get() - self.kept).expect("it is above the limit")
    }

    fn limit(&self) -> StackPointer {
        self.mapping.limit()
    }

    #[cfg(windows)]
    fn teb_fields(&self) -> stack::StackTebFields {
        self.mapping.teb_fields()
    }

    #[cfg(windows)]
    fn update_teb_fields(&mut self, stack_limit: usize, guaranteed_stack_bytes: usize) {
        self.mapping
            .update_teb_fields(stack_limit, guaranteed_stack_bytes);
    }
}

//! Storage for queued tasks that grows and shrinks a block at a time.

use std::collections::VecDeque;
use std::mem::{self, MaybeUninit};

pub(super) type Block<T> = VecDeque<T>;

/// 16 KiB of tasks.
const BLOCK_LEN: usize = 512;
/// Divides `BLOCK_LEN`.
const STRIDE: usize = 32;
/// With the two blocks in use, an empty queue keeps 160 KiB at most.
const MAX_SPARES: usize = 8;
/// An empty queue keeps room to list this many blocks.
const KEPT_LIST_LEN: usize = 128;

/// The items behind the front block, which the consumers own.
#[repr(C)] // See `Tail`.
pub(super) struct Blocks<T> {
    filling: Vec<T>,
    /// Oldest first. None is empty.
    filled: VecDeque<Block<T>>,
    spares: Vec<Vec<T>>,
}

impl<T> Default for Blocks<T> {
    fn default() -> Self {
        Self {
            filled: VecDeque::new(),
            filling: Vec::new(),
            spares: Vec::new(),
        }
    }
}

impl<T> Blocks<T> {
    /// The item leaves `slot` only once there is room for it, so that it is copied once.
    #[inline(always)]
    pub(super) fn push(&mut self, slot: &mut Option<T>) {
        if self.filling.len().is_multiple_of(STRIDE) {
            self.begin_stride();
        }
        if self.filling.len() == self.filling.capacity() {
            self.filling.extend(slot.take());
        } else if let Some(item) = slot.take() {
            self.filling.push(item);
        }
    }

    /// A consumer's core read the slots ahead last, and an unlock waits until its write has won
    /// that cache line back. Writing a stride of them at once makes those waits overlap.
    #[inline(never)]
    fn begin_stride(&mut self) {
        if self.filling.len() == BLOCK_LEN {
            let next = self
                .spares
                .pop()
                .unwrap_or_else(|| Vec::with_capacity(BLOCK_LEN));
            self.filled
                .push_back(mem::replace(&mut self.filling, next).into());
        }
        let ahead = self.filling.spare_capacity_mut().iter_mut().take(STRIDE);
        ahead.for_each(|slot| *slot = MaybeUninit::zeroed());
    }

    /// Returns `front`, which is first traded for the oldest block if it is empty.
    pub(super) fn refill<'a>(&mut self, front: &'a mut Block<T>) -> &'a mut Block<T> {
        if front.is_empty() {
            match self.filled.pop_front() {
                Some(oldest) => self.recycle(mem::replace(front, oldest)),
                None if self.filling.is_empty() => {}
                None => {
                    let emptied = mem::take(front).into();
                    *front = mem::replace(&mut self.filling, emptied).into();
                }
            }
        }
        front
    }

    fn recycle(&mut self, block: Block<T>) {
        if self.spares.len() < MAX_SPARES {
            self.spares.push(block.into());
        }
        if self.filled.is_empty() {
            self.filled.shrink_to(KEPT_LIST_LEN);
        }
    }
}

//! Storage for queued tasks that grows and shrinks a block at a time.

use std::collections::VecDeque;
use std::mem;

pub(super) type Block<T> = VecDeque<T>;

/// 16 KiB of tasks.
const BLOCK_LEN: usize = 512;
/// With the two blocks in use, an empty queue keeps 160 KiB at most.
const MAX_SPARES: usize = 8;
/// An empty queue keeps room to list this many blocks.
const KEPT_LIST_LEN: usize = 128;

/// The items behind the front block, which the consumers own.
pub(super) struct Blocks<T> {
    /// Oldest first. None is empty.
    filled: VecDeque<Block<T>>,
    filling: Block<T>,
    spares: Vec<Block<T>>,
}

impl<T> Default for Blocks<T> {
    fn default() -> Self {
        Self {
            filled: VecDeque::new(),
            filling: Block::new(),
            spares: Vec::new(),
        }
    }
}

impl<T> Blocks<T> {
    #[inline]
    pub(super) fn push(&mut self, item: T) {
        if self.filling.len() == BLOCK_LEN {
            self.begin_block();
        }
        self.filling.push_back(item);
    }

    #[cold]
    fn begin_block(&mut self) {
        let spare = self.spares.pop();
        let next = spare.unwrap_or_else(|| Block::with_capacity(BLOCK_LEN));
        self.filled.push_back(mem::replace(&mut self.filling, next));
    }

    /// Removes the oldest item. If `front` is empty, it is first traded for the oldest block.
    pub(super) fn pop(&mut self, front: &mut Block<T>) -> Option<T> {
        if front.is_empty() {
            match self.filled.pop_front() {
                Some(oldest) => self.recycle(mem::replace(front, oldest)),
                None => mem::swap(front, &mut self.filling),
            }
        }
        front.pop_front()
    }

    fn recycle(&mut self, block: Block<T>) {
        if self.spares.len() < MAX_SPARES {
            self.spares.push(block);
        }
        if self.filled.is_empty() {
            self.filled.shrink_to(KEPT_LIST_LEN);
        }
    }
}

//! Storage for queued tasks that grows and shrinks a block at a time.

use std::collections::VecDeque;
use std::mem::{self, MaybeUninit};

use ctlpool_core::Priority;

pub(super) type Block<T> = VecDeque<T>;

/// 16 KiB of tasks.
const BLOCK_LEN: usize = 512;
/// Divides `BLOCK_LEN`.
const STRIDE: usize = 32;
/// With the two blocks that each priority has in use, an empty queue keeps 224 KiB at most.
const MAX_SPARES: usize = 8;
/// An empty lane keeps room to list this many blocks.
const KEPT_LIST_LEN: usize = 128;

/// For each priority, the items behind the front block that the consumers own.
#[repr(C)] // See `Tail`.
pub(super) struct Blocks<T> {
    filling: [Vec<T>; 3],
    /// Oldest first. No block here is empty.
    filled: [VecDeque<Block<T>>; 3],
    spares: Vec<Vec<T>>,
}

/// `Normal` is first, and so shares the lock's cache line.
#[inline(always)]
fn index(level: Priority) -> usize {
    [1, 0, 2][level as usize]
}

impl<T> Default for Blocks<T> {
    fn default() -> Self {
        Self {
            filling: Default::default(),
            filled: Default::default(),
            spares: Vec::new(),
        }
    }
}

impl<T> Blocks<T> {
    /// The item leaves `slot` only once there is room for it, so that it is copied once.
    #[inline(always)]
    pub(super) fn push(&mut self, slot: &mut Option<T>, level: Priority) {
        if self.filling[index(level)].len().is_multiple_of(STRIDE) {
            self.begin_stride(level);
        }
        let filling = &mut self.filling[index(level)];
        if filling.len() == filling.capacity() {
            filling.extend(slot.take());
        } else if let Some(item) = slot.take() {
            filling.push(item);
        }
    }

    /// A consumer's core read the slots ahead last, and an unlock waits until the push has won that cache
    /// line back. Writing a stride of slots at once makes those waits overlap.
    #[inline(never)]
    fn begin_stride(&mut self, level: Priority) {
        let filling = &mut self.filling[index(level)];
        if filling.len() == BLOCK_LEN {
            let next = (self.spares.pop()).unwrap_or_else(|| Vec::with_capacity(BLOCK_LEN));
            self.filled[index(level)].push_back(mem::replace(filling, next).into());
        }
        let ahead = filling.spare_capacity_mut().iter_mut().take(STRIDE);
        ahead.for_each(|slot| *slot = MaybeUninit::zeroed());
    }

    pub(super) fn iter(&self, level: Priority) -> impl Iterator<Item = &T> {
        self.filled[index(level)]
            .iter()
            .flatten()
            .chain(&self.filling[index(level)])
    }

    pub(super) fn has_items(&self, level: Priority) -> bool {
        !self.filling[index(level)].is_empty() || !self.filled[index(level)].is_empty()
    }

    /// Trades the empty `front` for the level's oldest block, and says whether there was one.
    pub(super) fn refill(&mut self, front: &mut Block<T>, level: Priority) -> bool {
        let (filling, filled) = (
            &mut self.filling[index(level)],
            &mut self.filled[index(level)],
        );
        if let Some(oldest) = filled.pop_front() {
            let emptied = mem::replace(front, oldest);
            if self.spares.len() < MAX_SPARES {
                self.spares.push(emptied.into());
            }
            if filled.is_empty() {
                filled.shrink_to(KEPT_LIST_LEN);
            }
        } else if !filling.is_empty() {
            let emptied = mem::take(front).into();
            *front = mem::replace(filling, emptied).into();
        }
        !front.is_empty()
    }
}

//! Storage for queued tasks that grows and shrinks a block at a time.

use std::collections::VecDeque;
use std::mem::{self, MaybeUninit};

use ctlpool_core::Priority;

use crate::task::Task;

pub(super) type Block = VecDeque<Task>;

/// 16 KiB of tasks.
const BLOCK_LEN: usize = 512;
/// How many slots `claim_ahead` writes. It divides `BLOCK_LEN`.
pub(crate) const STRIDE: usize = 32;
/// With the two blocks that each priority has in use, an empty queue keeps 224 KiB at most.
const MAX_SPARES: usize = 8;
/// An empty lane keeps room to list this many blocks.
const KEPT_LIST_LEN: usize = 128;

/// A worker's core read the slots ahead last, and an unlock waits until a push has won that cache line back.
/// Writing a stride of slots at once makes those waits overlap.
pub(crate) fn claim_ahead<T>(list: &mut Vec<T>) {
    let ahead = list.spare_capacity_mut().iter_mut().take(STRIDE);
    ahead.for_each(|slot| *slot = MaybeUninit::zeroed());
}

/// For each priority, the tasks behind the front block that the workers own.
#[derive(Default)]
pub(super) struct Blocks {
    filling: [Vec<Task>; 3],
    /// Oldest first. No block here is empty.
    filled: [VecDeque<Block>; 3],
    spares: Vec<Vec<Task>>,
}

impl Blocks {
    /// The task leaves `slot` only once there is room for it, so that it is copied once.
    #[inline(always)]
    pub(super) fn push(&mut self, slot: &mut Option<Task>, level: Priority) {
        if self.filling[level as usize].len().is_multiple_of(STRIDE) {
            self.begin_stride(level as usize);
        }
        let filling = &mut self.filling[level as usize];
        if filling.len() == filling.capacity() {
            filling.extend(slot.take());
        } else if let Some(task) = slot.take() {
            filling.push(task);
        }
    }

    #[inline(never)]
    fn begin_stride(&mut self, lane: usize) {
        let filling = &mut self.filling[lane];
        if filling.len() == BLOCK_LEN {
            let next = (self.spares.pop()).unwrap_or_else(|| Vec::with_capacity(BLOCK_LEN));
            self.filled[lane].push_back(mem::replace(filling, next).into());
        }
        claim_ahead(filling);
    }

    pub(super) fn iter(&self, level: Priority) -> impl Iterator<Item = &Task> {
        let filled = self.filled[level as usize].iter().flatten();
        filled.chain(&self.filling[level as usize])
    }

    pub(super) fn has_tasks(&self, level: Priority) -> bool {
        !self.filling[level as usize].is_empty() || !self.filled[level as usize].is_empty()
    }

    /// Trades the empty `front` for the level's oldest block, and says whether there was one.
    pub(super) fn refill(&mut self, front: &mut Block, level: Priority) -> bool {
        let lane = level as usize;
        let (filling, filled) = (&mut self.filling[lane], &mut self.filled[lane]);
        if let Some(oldest) = filled.pop_front() {
            self.spares.push(mem::replace(front, oldest).into());
            self.spares.truncate(MAX_SPARES);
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

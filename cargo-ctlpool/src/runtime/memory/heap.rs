//! The test's heap. Its addresses are the same in every execution, and a freed block is not used
//! again for a long while, so that a use after free is seen.
//!
//! This file keeps the books, and never touches the memory.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::runtime::stacks::Site;

pub const ARENA: Range<usize> = 0x1000_0000_0000..0x1010_0000_0000;
const GRAIN: usize = 16;
/// A freed block is used again once this many bytes have been freed after it.
const QUARANTINE: usize = 32 << 20;

/// A thread, and where it was.
pub type Event = (usize, Site);

#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub start: usize,
    pub size: usize,
    pub allocated: Event,
    pub freed: Option<Event>,
    /// That of the heap when the events were last written.
    generation: u32,
}

#[derive(Debug, Default)]
pub struct Heap {
    /// In the order of their addresses.
    blocks: Vec<Block>,
    used: usize,
    /// How many executions have inherited it.
    generation: u32,
    /// A bit for each grain of the arena, set while its block is free.
    freed: Vec<u64>,
    quarantine: VecDeque<usize>,
    quarantined: usize,
    /// By capacity, the blocks that have left quarantine.
    spare: FxHashMap<usize, Vec<usize>>,
}

/// Rounds up by at most an eighth, so that blocks of similar sizes can replace each other.
fn capacity(size: usize) -> usize {
    size.max(1)
        .next_multiple_of((size.next_power_of_two() / 16).max(GRAIN))
}

impl Heap {
    /// Returns an address, and whether its memory has been used before.
    pub fn allocate(
        &mut self,
        size: usize,
        alignment: usize,
        allocated: Event,
    ) -> Option<(usize, bool)> {
        if size.max(alignment) > ARENA.len() {
            return None;
        }
        let mut block = Block {
            start: 0,
            size,
            allocated,
            freed: None,
            generation: self.generation,
        };
        let fits = |&index: &usize| self.blocks[index].start.is_multiple_of(alignment);
        let spare = self.spare.get_mut(&capacity(size));
        if let Some(index) = spare.and_then(|spare| spare.pop_if(|index| fits(index))) {
            block.start = self.blocks[index].start;
            self.blocks[index] = block;
            self.mark(block, false);
            return Some((block.start, true));
        }
        block.start = (ARENA.start + self.used).next_multiple_of(alignment);
        let end = block.start + capacity(size);
        (end <= ARENA.end).then(|| {
            self.used = end - ARENA.start;
            self.blocks.push(block);
            (block.start, false)
        })
    }

    /// Frees the block in use that begins at `address`, if there is one.
    pub fn free(&mut self, address: usize, freed: Event) -> Option<Block> {
        let index = self.index(address)?;
        let mut block = self.at(index);
        if block.start != address || block.freed.is_some() {
            return None;
        }
        block.freed = Some(freed);
        self.blocks[index] = block;
        self.mark(block, true);
        while self.quarantined > QUARANTINE {
            let Some(oldest) = self.quarantine.pop_front() else {
                break;
            };
            let capacity = capacity(self.blocks[oldest].size);
            self.quarantined -= capacity;
            self.spare.entry(capacity).or_default().push(oldest);
        }
        self.quarantine.push_back(index);
        self.quarantined += capacity(block.size);
        Some(block)
    }

    #[inline(always)]
    pub fn is_freed(&self, address: usize) -> bool {
        let grain = address.wrapping_sub(ARENA.start) / GRAIN;
        self.freed
            .get(grain / 64)
            .is_some_and(|bits| bits >> (grain % 64) & 1 != 0)
    }

    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The same heap for another execution, in which the old threads and sites mean nothing.
    pub fn without_authors(mut self) -> Self {
        self.generation += 1;
        self
    }

    fn at(&self, index: usize) -> Block {
        let (mut block, nobody) = (self.blocks[index], (usize::MAX, Site::default()));
        if std::mem::replace(&mut block.generation, self.generation) != self.generation {
            (block.allocated, block.freed) = (nobody, block.freed.map(|_| nobody));
        }
        block
    }

    /// The block that holds `address`.
    pub fn block(&self, address: usize) -> Option<Block> {
        self.index(address).map(|index| self.at(index))
    }

    fn index(&self, address: usize) -> Option<usize> {
        let index = self
            .blocks
            .partition_point(|block| block.start <= address)
            .checked_sub(1)?;
        let block = &self.blocks[index];
        (address < block.start + capacity(block.size)).then_some(index)
    }

    fn mark(&mut self, block: Block, is_freed: bool) {
        let mut grain = (block.start - ARENA.start) / GRAIN;
        let end = grain + capacity(block.size) / GRAIN;
        if self.freed.len() <= end / 64 {
            self.freed.resize(end / 64 + 1, 0);
        }
        while grain < end {
            let count = (64 - grain % 64).min(end - grain);
            let mask = u64::MAX >> (64 - count) << (grain % 64);
            let bits = &mut self.freed[grain / 64];
            *bits = if is_freed {
                *bits | mask
            } else {
                *bits & !mask
            };
            grain += count;
        }
    }
}

#[test]
fn a_freed_block_returns_only_after_the_quarantine() {
    let (mut heap, event) = (Heap::default(), (0, Site::default()));
    let (first, _) = heap.allocate(QUARANTINE / 2, 16, event).unwrap();
    let (neighbour, _) = heap.allocate(1, 16, event).unwrap();
    assert!(heap.free(first + 16, event).is_none() && heap.free(first, event).is_some());
    assert!(heap.free(first, event).is_none());
    assert!(heap.is_freed(first) && heap.is_freed(neighbour - 1) && !heap.is_freed(neighbour));
    for _ in 0..3 {
        let (other, is_reused) = heap.allocate(QUARANTINE / 2, 16, event).unwrap();
        assert!(other != first && !is_reused);
        heap.free(other, event).unwrap();
    }
    assert_eq!(
        heap.allocate(QUARANTINE / 2, 16, event),
        Some((first, true))
    );
    assert!(!heap.is_freed(first));
}

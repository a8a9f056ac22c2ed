//! Finds data races: two accesses to a byte, of which one writes and one is plain, and neither
//! happens before the other.
//!
//! Each word of memory has a list of earlier accesses. One leaves the list once a later access that
//! it happens before would race with everything that it would.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::clock::{Epoch, View};
use crate::runtime::stacks::Site;

const WORD: usize = 8;
/// Lists are kept in blocks of this many words. Small blocks touch few pages, which a fork pays for.
const BLOCK: usize = 64;
const CACHED_BLOCKS: usize = 128;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Kind(u8);

impl Kind {
    pub const READ: Self = Self(0);
    pub const WRITE: Self = Self(Self::WRITES);
    pub const LOAD: Self = Self(Self::ATOMIC);
    pub const STORE: Self = Self(Self::ATOMIC | Self::WRITES);
    pub const FREE: Self = Self(4 | Self::WRITES);
    const WRITES: u8 = 1;
    const ATOMIC: u8 = 2;

    pub fn name(self) -> &'static str {
        ["read", "write", "atomic load", "atomic store", "", "free"][usize::from(self.0)]
    }

    fn conflicts_with(self, other: Self) -> bool {
        (self.0 | other.0) & Self::WRITES != 0 && self.0 & other.0 & Self::ATOMIC == 0
    }

    /// Whether `self` conflicts with every kind that `other` does.
    fn subsumes(self, other: Self) -> bool {
        other.0 & !self.0 & Self::WRITES == 0 && self.0 & !other.0 & Self::ATOMIC == 0
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Access {
    pub epoch: Epoch,
    pub kind: Kind,
    pub site: Site,
    /// A bit for each byte of the word.
    bytes: u8,
    /// The next older access, or 0.
    next: u32,
}

/// An earlier access, and the word at which the present one races with it.
pub type Race = (Access, usize);

#[derive(Debug)]
pub struct Races {
    /// By the number of a block of memory, where its lists begin in `heads`.
    blocks: FxHashMap<usize, u32>,
    cache: [(usize, u32); CACHED_BLOCKS],
    heads: Vec<u32>,
    /// All lists' entries. Entry 0 is not used.
    accesses: Vec<Access>,
    /// The list of unused entries.
    spare: u32,
}

impl Default for Races {
    fn default() -> Self {
        Self {
            blocks: FxHashMap::default(),
            cache: [(usize::MAX, 0); CACHED_BLOCKS],
            heads: Vec::new(),
            accesses: vec![Access::default()],
            spare: 0,
        }
    }
}

impl Races {
    /// Records an access, and returns an earlier one that it races with.
    #[inline(always)]
    pub fn access(
        &mut self,
        view: &View,
        range: Range<usize>,
        kind: Kind,
        site: Site,
    ) -> Option<Race> {
        let mut race = None;
        let mut start = range.start;
        while start < range.end {
            let (word, offset) = (start / WORD, start % WORD);
            let length = (WORD - offset).min(range.end - start);
            let bytes = (((1u32 << length) - 1) << offset) as u8;
            let head = self.head(word);
            let latest = &self.accesses[self.heads[head] as usize];
            if latest.epoch != view.now || bytes & !latest.bytes != 0 || !latest.kind.subsumes(kind)
            {
                let access = Access {
                    epoch: view.now,
                    kind,
                    site,
                    bytes,
                    next: 0,
                };
                race = race.or(self.add(head, view, access).map(|earlier| (earlier, start)));
            }
            start += length;
        }
        race
    }

    /// Forgets the accesses to `range`, and returns one that `view` does not cover.
    pub fn forget(&mut self, view: &View, range: Range<usize>) -> Option<Race> {
        let words = range.start / WORD..range.end.div_ceil(WORD);
        let blocks = words.start / BLOCK..words.end.div_ceil(BLOCK);
        let mut race = None;
        let mut forget_block = |this: &mut Self, block: usize| {
            let Some(&first) = this.blocks.get(&block) else {
                return;
            };
            for word in words.start.max(block * BLOCK)..words.end.min((block + 1) * BLOCK) {
                let mut index = std::mem::take(&mut this.heads[first as usize + word % BLOCK]);
                while index != 0 {
                    let access = this.accesses[index as usize];
                    if !view.clock.covers(access.epoch) {
                        race = Some((access, word * WORD));
                    }
                    this.accesses[index as usize].next = std::mem::replace(&mut this.spare, index);
                    index = access.next;
                }
            }
        };
        // A mapping may be far larger than all the memory in use.
        if blocks.len() > self.blocks.len() {
            let used: Vec<usize> = self
                .blocks
                .keys()
                .copied()
                .filter(|block| blocks.contains(block))
                .collect();
            used.into_iter().for_each(|block| forget_block(self, block));
        } else {
            blocks.for_each(|block| forget_block(self, block));
        }
        race
    }

    /// Where the list of `word` begins, as an index of `heads`.
    #[inline(always)]
    fn head(&mut self, word: usize) -> usize {
        let block = word / BLOCK;
        // Stacks and heaps begin at round addresses.
        let slot = (block ^ block >> 9 ^ block >> 14) % CACHED_BLOCKS;
        if self.cache[slot].0 != block {
            self.cache[slot] = (block, self.block(block));
        }
        self.cache[slot].1 as usize + word % BLOCK
    }

    #[inline(never)]
    fn block(&mut self, block: usize) -> u32 {
        *self.blocks.entry(block).or_insert_with(|| {
            self.heads.extend([0; BLOCK]);
            (self.heads.len() - BLOCK) as u32
        })
    }

    #[inline(never)]
    fn add(&mut self, head: usize, view: &View, mut new: Access) -> Option<Access> {
        let mut race = None;
        let (mut newer, mut index) = (0, self.heads[head]);
        while index != 0 {
            let old = &mut self.accesses[index as usize];
            let next = old.next;
            if old.bytes & new.bytes != 0 {
                if !view.clock.covers(old.epoch) {
                    race = race.or(new.kind.conflicts_with(old.kind).then_some(*old));
                } else if new.kind.subsumes(old.kind) {
                    old.bytes &= !new.bytes;
                }
            }
            if old.bytes != 0 {
                newer = index;
            } else {
                old.next = std::mem::replace(&mut self.spare, index);
                match newer {
                    0 => self.heads[head] = next,
                    _ => self.accesses[newer as usize].next = next,
                }
            }
            index = next;
        }

        new.next = self.heads[head];
        self.heads[head] = match self.spare {
            0 => {
                self.accesses.push(new);
                self.accesses.len() as u32 - 1
            }
            index => {
                self.spare = std::mem::replace(&mut self.accesses[index as usize], new).next;
                index
            }
        };
        race
    }
}

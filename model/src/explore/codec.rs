//! A world as a short key: the number of its shared state, then its threads' numbers, sorted.
//!
//! Sorting is the symmetry reduction: no step depends on which thread is which. The key loses
//! nothing else that a step can read, so two worlds with one key have the same future.

use hashbrown::HashMap;

use super::numbering::Numbering;
use crate::world::{Shared, Version};
use crate::{Stage, Thread, World};

pub(super) struct Codec {
    shared: Numbering<Shared>,
    threads: Numbering<Thread>,
    /// The number of each thread as it was met, before its dead fields were cleared.
    met: HashMap<Thread, u32>,
    /// What the queues in `shared` hold on the heap.
    queued_bytes: usize,
}

/// Whether the thread before this one is in the same state, and so has the same steps.
pub(super) fn has_twin(key: &[u32], thread: usize) -> bool {
    thread > 0 && key[thread] == key[thread + 1]
}

impl Codec {
    pub(super) fn new() -> Self {
        Self {
            shared: Numbering::new(),
            threads: Numbering::new(),
            met: HashMap::new(),
            queued_bytes: 0,
        }
    }

    pub(super) fn key(&mut self, world: &World<'_>) -> Vec<u32> {
        let mut key = Vec::new();
        self.encode(world, None, &mut key);
        key
    }

    /// `like` is a decoded world and its key. The parts that equal its parts need no lookup.
    pub(super) fn encode(
        &mut self,
        world: &World<'_>,
        like: Option<(&World<'_>, &[u32])>,
        key: &mut Vec<u32>,
    ) {
        key.clear();
        key.push(match like {
            Some((like, key)) if like.shared == world.shared => key[0],
            _ => self.number_shared(world),
        });
        for (index, thread) in world.threads.iter().enumerate() {
            match like {
                Some((like, known)) if like.threads.get(index) == Some(thread) => {
                    key.push(known[index + 1]);
                }
                _ if thread.stage == Stage::Ended => {}
                _ => key.push(self.number_thread(world, thread)),
            }
        }
        key[1..].sort_unstable();
    }

    pub(super) fn decode(&self, key: &[u32], world: &mut World<'_>) {
        world.shared.clone_from(self.shared.value(key[0]));
        world.threads.clear();
        let threads = key[1..].iter().map(|&number| *self.threads.value(number));
        world.threads.extend(threads);
    }

    pub(super) fn bytes(&self) -> usize {
        self.shared.bytes() + self.threads.bytes() + self.met.allocation_size() + self.queued_bytes
    }

    pub(super) fn number_shared(&mut self, world: &World<'_>) -> u32 {
        let known = self.shared.len();
        let number = self.shared.number(&world.shared);
        if self.shared.len() > known {
            self.queued_bytes += 2 * world.queue().iter().map(size_of_val).sum::<usize>();
        }
        number
    }

    pub(super) fn number_thread(&mut self, world: &World<'_>, thread: &Thread) -> u32 {
        if let Some(&number) = self.met.get(thread) {
            return number;
        }
        let (mut live, reads) = (*thread, world.reads_of(thread));
        if !reads.word {
            live.word = None;
        }
        if !reads.sizes {
            live.sizes = Version::default();
        }
        let number = self.threads.number(&live);
        self.met.insert(*thread, number);
        number
    }
}

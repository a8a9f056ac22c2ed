//! Values with keys that stay valid while other values come and go.

use core::mem;

use ctlpool_core::Store;

use crate::memory::{Deque, Memory};

pub(crate) type Key = usize;

enum Slot<T> {
    Used(T),
    Free { next_free: Option<Key> },
}

pub(crate) struct Slab<T: Send, M: Memory> {
    slots: M::Threads<Slot<T>>,
    first_free: Option<Key>,
}

impl<T: Send, M: Memory> Slab<T, M> {
    pub fn new() -> Self {
        Self {
            slots: Default::default(),
            first_free: None,
        }
    }

    /// Stores `value`, or returns it if the memory is full.
    pub fn insert(&mut self, value: T) -> Result<Key, T> {
        let key = self.first_free.unwrap_or_else(|| self.slots.count());
        if self.first_free.is_none() {
            // A push that fails leaves no slot at `key`, which is handled below.
            let _ = self.slots.push(Slot::Free { next_free: None });
        }
        let Some(slot) = self.slots.item(key) else {
            return Err(value);
        };
        if let Slot::Free { next_free } = mem::replace(slot, Slot::Used(value)) {
            self.first_free = next_free;
        }
        Ok(key)
    }

    pub fn get(&mut self, key: Key) -> Option<&mut T> {
        match self.slots.item(key)? {
            Slot::Used(value) => Some(value),
            Slot::Free { .. } => None,
        }
    }

    pub fn remove(&mut self, key: Key) -> Option<T> {
        self.get(key)?;
        let next_free = self.first_free.replace(key);
        match mem::replace(self.slots.item(key)?, Slot::Free { next_free }) {
            Slot::Used(value) => Some(value),
            Slot::Free { .. } => None,
        }
    }
}

//! The states of the reduced search, packed, in shards that many threads add to at once.

use std::hash::BuildHasher;
use std::hint;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

use hashbrown::DefaultHashBuilder;
use hashbrown::hash_table::{Entry, HashTable};

/// Where a state's record is: its shard in the low bits, and its offset in the rest.
pub(super) type Id = u32;

const SHARD_BITS: u32 = 8;
const SHARDS: usize = 1 << SHARD_BITS;

/// The words of a record: the state from which it was first reached, its row in `Store::edges`, and
/// from there on its packed key.
const PARENT: usize = 0;
const ROW: usize = 1;
const KEY: usize = 2;

/// In place of a row: no cycle goes through this state.
const ACYCLIC: u32 = 0;
/// In place of a row: the search for a cycle is on its way through this state.
const ON_PATH: u32 = 1;

pub(super) struct Store {
    shards: Vec<Mutex<Shard>>,
    hasher: DefaultHashBuilder,
    /// Rows of the steps that may loop: how many there are, and then where they lead.
    edges: Vec<u32>,
}

#[derive(Default)]
struct Shard {
    offsets: HashTable<u32>,
    records: Vec<u32>,
}

/// Steps whose targets are to be looked up.
#[derive(Default)]
pub(super) struct Arrivals {
    pub(super) all: Vec<Arrival>,
    packed: Vec<u32>,
}

pub(super) struct Arrival {
    /// `None` for the first state.
    pub(super) from: Option<Id>,
    pub(super) may_loop: bool,
    /// The number of the target's shared part.
    pub(super) shared: u32,
    words: Range<usize>,
    /// What [`Store::reach`] found.
    pub(super) id: Id,
    pub(super) is_new: bool,
}

impl Arrivals {
    pub(super) fn add(&mut self, from: Option<Id>, key: &[u32], may_loop: bool) {
        let start = self.packed.len();
        pack(key, &mut self.packed);
        self.all.push(Arrival {
            from,
            may_loop,
            shared: key[0],
            words: start..self.packed.len(),
            id: 0,
            is_new: false,
        });
    }

    pub(super) fn clear(&mut self) {
        self.all.clear();
        self.packed.clear();
    }
}

/// How much a store holds.
pub(super) struct Size {
    pub(super) states: usize,
    pub(super) bytes: usize,
    /// Whether its 32-bit numbers are about to run out.
    pub(super) is_full: bool,
}

impl Store {
    pub(super) fn new() -> Self {
        Self {
            shards: (0..SHARDS).map(|_| Mutex::default()).collect(),
            hasher: DefaultHashBuilder::default(),
            // No row begins at `ACYCLIC` or `ON_PATH`.
            edges: vec![0; 2],
        }
    }

    /// Finds or adds each of `arrivals`, and says which it is.
    ///
    /// Nearly every lookup misses the processor's caches. So they are made shard by shard, in
    /// loops that let those misses overlap.
    pub(super) fn reach(&self, arrivals: &mut Arrivals) {
        let Arrivals { all, packed } = arrivals;
        let mut by_shard = vec![Vec::new(); SHARDS];
        for (position, arrival) in all.iter().enumerate() {
            let hash = self.hasher.hash_one(&packed[arrival.words.clone()]);
            // The table itself uses the lowest and the highest bits.
            by_shard[(hash >> 40) as usize % SHARDS].push((position, hash));
        }
        for (index, lookups) in (0..)
            .zip(by_shard)
            .filter(|(_, lookups)| !lookups.is_empty())
        {
            let Shard { offsets, records } = &mut *self.lock(index);
            let likely = lookups
                .iter()
                .filter_map(|&(_, hash)| offsets.iter_hash(hash).next());
            hint::black_box(likely.fold(0, |sum, &offset| sum ^ records[offset as usize + KEY]));
            for (position, hash) in lookups {
                let arrival = &mut all[position];
                let key = &packed[arrival.words.clone()];
                let same = |&offset: &u32| packed_at(records, offset).iter().eq(key);
                let rehash = |&offset: &u32| self.hasher.hash_one(packed_at(records, offset));
                let entry = offsets.entry(hash, same, rehash);
                arrival.is_new = matches!(entry, Entry::Vacant(_));
                arrival.id = entry.or_insert(records.len() as u32).get() << SHARD_BITS | index;
                if arrival.is_new {
                    records.extend([arrival.from.unwrap_or(arrival.id), ACYCLIC]);
                    records.extend_from_slice(key);
                }
            }
        }
    }

    pub(super) fn read_key(&self, id: Id, key: &mut Vec<u32>) {
        unpack(packed_at(&self.lock(id).records, id >> SHARD_BITS), key);
    }

    /// Records where the steps of `id` that may loop lead.
    pub(super) fn set_edges(&mut self, id: Id, targets: &[Id]) {
        *self.word(id, ROW) = self.edges.len() as u32;
        self.edges.push(targets.len() as u32);
        self.edges.extend_from_slice(targets);
    }

    pub(super) fn size(&self) -> Size {
        let mut size = Size {
            states: 0,
            bytes: size_of_val(self.edges.as_slice()),
            is_full: self.edges.len() > u32::MAX as usize / 16 * 15,
        };
        for index in 0..SHARDS as u32 {
            let shard = self.lock(index);
            size.states += shard.offsets.len();
            // All tables double at about the same time, so room for that is counted.
            size.bytes +=
                2 * shard.offsets.allocation_size() + size_of_val(shard.records.as_slice());
            size.is_full |= shard.records.len() > (u32::MAX >> SHARD_BITS) as usize / 16 * 15;
        }
        size
    }

    /// The states from the first to `id`.
    pub(super) fn path_to(&mut self, mut id: Id) -> Vec<Id> {
        let mut path = vec![id];
        while *self.word(id, PARENT) != id {
            id = *self.word(id, PARENT);
            path.push(id);
        }
        path.reverse();
        path
    }

    /// The states of a cycle, if there is one. The search uses up the edges.
    pub(super) fn cycle(&mut self) -> Option<Vec<Id>> {
        let mut path = Vec::new();
        for index in 0..SHARDS as u32 {
            let mut offset = 0;
            while offset < self.shard(index).records.len() as u32 {
                if let Some(cycle) = self.cycle_from(offset << SHARD_BITS | index, &mut path) {
                    return Some(cycle);
                }
                offset += (KEY + packed_at(&self.shard(index).records, offset).len()) as u32;
            }
        }
        None
    }

    fn cycle_from(&mut self, root: Id, path: &mut Vec<(Id, Range<usize>)>) -> Option<Vec<Id>> {
        let mut next = Some(root);
        loop {
            match next.map(|id| (id, *self.word(id, ROW))) {
                Some((_, ACYCLIC)) => {}
                Some((id, ON_PATH)) => {
                    let states = path.iter().map(|&(id, _)| id);
                    return Some(states.skip_while(|&on| on != id).collect());
                }
                Some((id, row)) => {
                    *self.word(id, ROW) = ON_PATH;
                    let first = row as usize + 1;
                    path.push((id, first..first + self.edges[first - 1] as usize));
                }
                None => *self.word(path.pop()?.0, ROW) = ACYCLIC,
            }
            next = path.last_mut()?.1.next().map(|edge| self.edges[edge]);
        }
    }

    fn lock(&self, id: Id) -> MutexGuard<'_, Shard> {
        let shard = self.shards[id as usize % SHARDS].lock();
        shard.expect("no thread panics inside a shard")
    }

    fn shard(&mut self, id: Id) -> &mut Shard {
        let shard = self.shards[id as usize % SHARDS].get_mut();
        shard.expect("no thread panics inside a shard")
    }

    fn word(&mut self, id: Id, field: usize) -> &mut u32 {
        &mut self.shard(id).records[(id >> SHARD_BITS) as usize + field]
    }
}

fn packed_at(records: &[u32], offset: u32) -> &[u32] {
    let rest = &records[offset as usize + KEY..];
    let last = rest.iter().position(|word| word & MORE == 0);
    &rest[..=last.expect("every key has a last word")]
}

/// In a word of a packed key: another word follows. The other bits hold 5 digits.
const MORE: u32 = 1 << 31;
const DIGITS: u32 = 5;
/// A digit has 5 bits of a number, and one that says whether the number goes on.
const DIGIT_BITS: u32 = 6;
const GOES_ON: u32 = 1 << (DIGIT_BITS - 1);

/// Appends `key` in a few words. Threads are sorted, so each is stored as its distance from the one
/// before. Every number is stored plus 1, which leaves 0 to fill the last word.
fn pack(key: &[u32], packed: &mut Vec<u32>) {
    let (mut word, mut digits, mut previous) = (0, 0, 0);
    for (slot, &number) in key.iter().enumerate() {
        let mut rest = number - previous + 1;
        previous = if slot == 0 { 0 } else { number };
        while rest > 0 {
            if digits == DIGITS {
                packed.push(word | MORE);
                (word, digits) = (0, 0);
            }
            let digit = rest % GOES_ON + if rest >= GOES_ON { GOES_ON } else { 0 };
            word |= digit << (digits * DIGIT_BITS);
            digits += 1;
            rest /= GOES_ON;
        }
    }
    packed.push(word);
}

fn unpack(packed: &[u32], key: &mut Vec<u32>) {
    key.clear();
    let (mut number, mut scale, mut previous) = (0, 0, 0);
    for word in packed {
        for index in 0..DIGITS {
            let digit = (word >> (index * DIGIT_BITS)) % (2 * GOES_ON);
            number |= (digit % GOES_ON) << scale;
            scale += DIGIT_BITS - 1;
            if digit < GOES_ON {
                if number == 0 {
                    return;
                }
                key.push(previous + number - 1);
                previous = if key.len() == 1 {
                    0
                } else {
                    previous + number - 1
                };
                (number, scale) = (0, 0);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_of_any_length_and_size_read_back_and_stay_apart() {
        let mut random = fastrand::Rng::with_seed(1);
        let (store, mut known) = (Store::new(), hashbrown::HashMap::new());
        for _ in 0..5_000 {
            let below = 1 << random.u32(1..32);
            let mut key: Vec<u32> = (0..random.u8(1..12)).map(|_| random.u32(..below)).collect();
            key[1..].sort_unstable();
            let (mut arrivals, mut read) = (Arrivals::default(), Vec::new());
            arrivals.add(None, &key, false);
            store.reach(&mut arrivals);
            let Arrival { id, is_new, .. } = arrivals.all[0];
            store.read_key(id, &mut read);
            assert_eq!(read, key);
            assert_eq!(known.insert(key, id), (!is_new).then_some(id));
        }
    }
}

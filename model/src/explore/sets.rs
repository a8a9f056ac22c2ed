//! Sets of the states that one thread may be in.

use std::ops::ControlFlow;

use super::numbering::Numbering;
use super::table::ENDED;

/// The number of a set. Its members are the numbers of threads, or `ENDED`.
pub(super) type Set = u32;

/// The set of a thread that has surely ended. Products leave it out.
pub(super) const ONLY_ENDED: Set = 0;

pub(super) struct Sets {
    members: Numbering<Vec<u32>>,
    summaries: Vec<Summary>,
    /// What `members` holds on the heap.
    member_bytes: usize,
}

/// Members hashed to bits. It rules out most inclusions at a glance.
#[derive(Clone, Copy, Default)]
pub(super) struct Summary([u64; 4]);

impl Summary {
    fn of(member: u32) -> Self {
        let mut words = [0; 4];
        words[member as usize / 64 % 4] = 1 << (member % 64);
        Self(words)
    }

    fn with(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    pub(super) fn may_include(&self, other: &Self) -> bool {
        let words = self.0.iter().zip(&other.0);
        words.fold(0, |missing, (own, other)| missing | other & !own) == 0
    }
}

impl Sets {
    pub(super) fn new() -> Self {
        let mut sets = Self {
            members: Numbering::new(),
            summaries: Vec::new(),
            member_bytes: 0,
        };
        sets.number(vec![ENDED]);
        sets
    }

    pub(super) fn number(&mut self, mut members: Vec<u32>) -> Set {
        members.sort_unstable();
        members.dedup();
        let set = self.members.number(&members);
        if set as usize == self.summaries.len() {
            let each = members.iter().copied().map(Summary::of);
            self.summaries
                .push(each.fold(Summary::default(), Summary::with));
            self.member_bytes += 2 * size_of_val(members.as_slice());
        }
        set
    }

    /// In ascending order.
    pub(super) fn members(&self, set: Set) -> &[u32] {
        self.members.value(set)
    }

    pub(super) fn includes(&self, large: Set, small: Set) -> bool {
        self.summaries[large as usize].may_include(&self.summaries[small as usize]) && {
            let mut rest = self.members(large).iter();
            (self.members(small).iter()).all(|member| rest.any(|other| other == member))
        }
    }

    /// Of all the members of `sets`.
    pub(super) fn summary(&self, sets: &[Set]) -> Summary {
        let each = sets.iter().map(|&set| self.summaries[set as usize]);
        each.fold(Summary::default(), Summary::with)
    }

    pub(super) fn bytes(&self) -> usize {
        self.members.bytes() + size_of_val(self.summaries.as_slice()) + self.member_bytes
    }
}

/// Shows `visit` the ways to pick a member from each of `lists`, which are in ascending order. Of
/// the ways that only swap the picks of equal neighbours, it shows one.
pub(super) fn each_pick<B>(
    lists: &[impl AsRef<[u32]>],
    mut visit: impl FnMut(&[u32]) -> ControlFlow<B>,
) -> ControlFlow<B> {
    fn extend<B>(
        lists: &[impl AsRef<[u32]>],
        picks: &mut Vec<u32>,
        visit: &mut impl FnMut(&[u32]) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let Some(list) = lists.get(picks.len()).map(AsRef::as_ref) else {
            return visit(picks);
        };
        let least = match picks.last() {
            Some(&last) if lists[picks.len() - 1].as_ref() == list => last,
            _ => 0,
        };
        for &member in list.iter().filter(|&&member| member >= least) {
            picks.push(member);
            extend(lists, picks, visit)?;
            picks.pop();
        }
        ControlFlow::Continue(())
    }
    extend(lists, &mut Vec::new(), &mut visit)
}

/// The [key](super::codec) of the state that has these threads.
pub(super) fn key_of(shared: u32, threads: impl IntoIterator<Item = u32>) -> Vec<u32> {
    let mut key = vec![shared];
    key.extend(threads.into_iter().filter(|&thread| thread != ENDED));
    key[1..].sort_unstable();
    key
}

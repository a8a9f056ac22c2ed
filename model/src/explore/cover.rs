//! Whether one product has all the states of another with the same shared state.
//!
//! It has if their threads can be paired so that each of its sets includes its partner. A thread
//! that is left over must be one that may have ended.

use super::sets::{ONLY_ENDED, Set, Sets};

pub(super) struct Cover<'s> {
    sets: &'s Sets,
    /// The sets that have no equal on the other side.
    large: Vec<Set>,
    small: Vec<Set>,
    /// For each of `large`, its partner so far, and whether the present attempt has been there.
    partners: Vec<Option<Set>>,
    tried: Vec<bool>,
}

impl<'s> Cover<'s> {
    pub(super) fn new(sets: &'s Sets) -> Self {
        Self {
            sets,
            large: Vec::new(),
            small: Vec::new(),
            partners: Vec::new(),
            tried: Vec::new(),
        }
    }

    /// Both are in ascending order.
    pub(super) fn covers(&mut self, large: &[Set], small: &[Set]) -> bool {
        if large.len() < small.len() {
            return false;
        }
        // Inclusion is transitive, so pairing equal sets spoils no pairing of the others.
        self.large.clear();
        self.small.clear();
        let mut rest = small.iter().copied().peekable();
        for &set in large {
            while let Some(lower) = rest.next_if(|&other| other < set) {
                self.small.push(lower);
            }
            if rest.next_if_eq(&set).is_none() {
                self.large.push(set);
            }
        }
        self.small.extend(rest);
        let threads = self.large.len();
        self.small.resize(threads, ONLY_ENDED);
        self.partners.clear();
        self.partners.resize(threads, None);
        (0..threads).all(|index| {
            self.tried.clear();
            self.tried.resize(threads, false);
            self.pair(self.small[index])
        })
    }

    /// Finds `set` a partner, if need be by finding that one's partner another (Kuhn's algorithm).
    fn pair(&mut self, set: Set) -> bool {
        for index in 0..self.large.len() {
            if !self.tried[index] && self.sets.includes(self.large[index], set) {
                self.tried[index] = true;
                if self.partners[index].is_none_or(|earlier| self.pair(earlier)) {
                    self.partners[index] = Some(set);
                    return true;
                }
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::explore::table::ENDED;

    fn covers(large: &[&[u32]], small: &[&[u32]]) -> bool {
        let mut sets = Sets::new();
        let [large, small] = [large, small].map(|product| {
            let mut numbers = Vec::from_iter(product.iter().map(|set| sets.number(set.to_vec())));
            numbers.sort_unstable();
            numbers
        });
        Cover::new(&sets).covers(&large, &small)
    }

    #[test]
    fn each_thread_needs_a_partner_of_its_own() {
        assert!(covers(&[&[1, 2], &[1, 3]], &[&[1], &[2]]));
        assert!(!covers(&[&[1, 2], &[3]], &[&[1], &[2]]));
        assert!(!covers(&[&[1], &[2]], &[&[1], &[1]]));
        assert!(!covers(&[&[1, ENDED]], &[&[1], &[1]]));
    }

    #[test]
    fn only_a_thread_that_may_have_ended_can_be_left_over() {
        assert!(covers(&[&[1, ENDED], &[1, 2]], &[&[1]]));
        assert!(!covers(&[&[1, ENDED], &[2]], &[&[1]]));
    }

    #[test]
    fn members_with_the_same_summary_stay_apart() {
        assert!(!covers(&[&[1, 2]], &[&[257]]));
    }
}

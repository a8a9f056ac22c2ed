//! The order of the queued tasks: one lane for each priority.
//!
//! As long as all tasks are `Normal` and none has been spared, the order is that of the blocks, and
//! workers need not look here.

use std::collections::VecDeque;
use std::iter;

use ctlpool_core::{Levels, Priority};

use super::blocks::Blocks;
use super::{Head, Item};

#[repr(C)] // See `Tail`.
pub(super) struct Lanes<T> {
    /// The `Normal` lane, behind the head's front block.
    blocks: Blocks<T>,
    side: Option<Box<Side<T>>>,
}

/// All that is not in the blocks. It exists only while it is needed.
struct Side<T> {
    /// By priority. The one for `Normal` stays empty.
    lanes: [VecDeque<T>; 3],
    /// Each lane's oldest tasks, which a displacing push has passed over. No later one looks at them
    /// again, which keeps its cost constant.
    spared: [VecDeque<T>; 3],
    /// Except for so many at the front. They were spared for takers, which may have left since.
    most_takers: usize,
    levels: Levels,
}

impl<T> Default for Lanes<T> {
    fn default() -> Self {
        Self {
            blocks: Blocks::default(),
            side: None,
        }
    }
}

impl<T> Lanes<T> {
    /// Whether the next task may be another than the oldest in the blocks.
    #[inline]
    pub(super) fn is_mixed(&self) -> bool {
        self.side.is_some()
    }

    fn side(&mut self) -> &mut Side<T> {
        self.side.get_or_insert_with(|| {
            Box::new(Side {
                lanes: Default::default(),
                spared: Default::default(),
                most_takers: 0,
                levels: Levels::default(),
            })
        })
    }

    fn drop_side_if_empty(&mut self) {
        // It also remembers how often `Normal` has been passed over, until that has had its start.
        (self.side).take_if(|side| {
            side.levels == Levels::default()
                && side
                    .lanes
                    .iter()
                    .chain(&side.spared)
                    .all(VecDeque::is_empty)
        });
    }
}

impl<T: Item> Side<T> {
    /// How many entries are more urgent than `level`.
    fn above(&self, level: Priority) -> usize {
        let lanes = self.lanes[..level as usize].iter();
        let parts = lanes.chain(&self.spared[..level as usize]);
        parts.map(VecDeque::len).sum()
    }

    /// The oldest task that was spared for a taker, and is not among the first `for_takers` now.
    fn spared_in_vain(&self, level: Priority, for_takers: usize) -> Option<usize> {
        let spared = &self.spared[level as usize];
        (for_takers..self.most_takers.min(spared.len()))
            .find(|&index| !spared[index].is_tombstone() && !spared[index].is_protected())
    }
}

impl<T: Item> Lanes<T> {
    /// Any level but `Normal` needs both of the queue's locks.
    #[inline(always)]
    pub(super) fn push(&mut self, slot: &mut Option<T>, priority: Priority) {
        match priority {
            Priority::Normal => self.blocks.push(slot),
            level => self.side().lanes[level as usize].extend(slot.take()),
        }
    }

    /// Removes the live task that is to start next.
    pub(super) fn pop(&mut self, head: &mut Head<T>) -> Option<T> {
        if !self.is_mixed() {
            return self.lane(Priority::Normal, head).pop_front();
        }
        let has_task = Priority::ALL.map(|level| !self.oldest(level, head).is_empty());
        let level = self.side().levels.choose(has_task);
        let task = level.and_then(|level| self.oldest(level, head).pop_front());
        self.drop_side_if_empty();
        task
    }

    /// Finds the task that a push at `priority` displaces: the oldest of the lowest level, but none
    /// that is more urgent, is protected, or is among the `takers` that are as good as running.
    /// Returns its part of a lane, and its index there.
    pub(super) fn victim<'a>(
        &'a mut self,
        priority: Priority,
        takers: usize,
        head: &'a mut Head<T>,
    ) -> Option<(&'a mut VecDeque<T>, usize)> {
        for &level in Priority::ALL[priority as usize..].iter().rev() {
            if !self.is_mixed() && level != Priority::Normal {
                continue;
            }
            let higher = self.side.as_ref().map_or(0, |side| side.above(level));
            let for_takers = takers.saturating_sub(higher);
            let side = self.side.as_ref();
            if let Some(index) = side.and_then(|side| side.spared_in_vain(level, for_takers)) {
                return Some((&mut self.side().spared[level as usize], index));
            }
            loop {
                let side = self.side.as_ref();
                let spared = side.map_or(0, |side| side.spared[level as usize].len());
                let lane = self.lane(level, head);
                let Some(task) = lane.front() else { break };
                if spared >= for_takers && !task.is_protected() {
                    return Some((self.lane(level, head), 0));
                }
                let (task, side) = (lane.pop_front(), self.side());
                side.spared[level as usize].extend(task);
                side.most_takers = side.most_takers.max(for_takers);
            }
        }
        None
    }

    /// Drops every tombstone, and removes the live tasks that `pick` accepts.
    pub(super) fn sweep(&mut self, head: &mut Head<T>, pick: impl Fn(&T) -> bool) -> Vec<T> {
        let mut picked = Vec::new();
        let mut sort = |task: T| match (task.is_tombstone(), pick(&task)) {
            (true, _) => None,
            (false, true) => {
                picked.push(task);
                None
            }
            (false, false) => Some(task),
        };
        // Each task that stays goes to new blocks, which keeps the order and packs them.
        let oldest = iter::from_fn(|| self.blocks.refill(&mut head.front).pop_front());
        let staying: Vec<T> = oldest.filter_map(&mut sort).collect();
        staying
            .into_iter()
            .for_each(|task| self.blocks.push(&mut Some(task)));
        if let Some(side) = &mut self.side {
            for lane in side.lanes.iter_mut().chain(&mut side.spared) {
                *lane = lane.drain(..).filter_map(&mut sort).collect();
            }
        }
        self.drop_side_if_empty();
        head.tombstones = 0;
        picked
    }

    /// The part of a lane that has its oldest live task at the front, or is empty if it has none.
    fn oldest<'a>(&'a mut self, level: Priority, head: &'a mut Head<T>) -> &'a mut VecDeque<T> {
        let spared = &mut self.side().spared[level as usize];
        skip_tombstones(spared, &mut head.tombstones);
        if spared.is_empty() {
            self.lane(level, head)
        } else {
            &mut self.side().spared[level as usize]
        }
    }

    /// As `oldest`, but for the spared tasks.
    fn lane<'a>(&'a mut self, level: Priority, head: &'a mut Head<T>) -> &'a mut VecDeque<T> {
        if level == Priority::Normal {
            while skip_tombstones(self.blocks.refill(&mut head.front), &mut head.tombstones) {}
            return &mut head.front;
        }
        let lane = &mut self.side().lanes[level as usize];
        skip_tombstones(lane, &mut head.tombstones);
        lane
    }
}

/// Drops those at the front, and says whether there were any.
fn skip_tombstones<T: Item>(lane: &mut VecDeque<T>, tombstones: &mut usize) -> bool {
    let before = *tombstones;
    while lane.front().is_some_and(T::is_tombstone) {
        lane.pop_front();
        *tombstones -= 1;
    }
    *tombstones < before
}

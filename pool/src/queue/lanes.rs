//! The order of the queued tasks: one lane for each priority.
//!
//! As long as all tasks are `Normal` and none has been spared, the order is that of the blocks, and
//! workers need not look here.

use std::collections::VecDeque;
use std::iter;

use ctlpool_core::{Levels, Priority};

use super::blocks::Blocks;
use super::{Head, Item};

pub(super) struct Lanes<T> {
    /// The `Normal` lane, behind the head's front block.
    blocks: Blocks<T>,
    side: Option<Box<Side<T>>>,
}

/// All that is not in the blocks. It exists only while it has an entry.
struct Side<T> {
    /// By priority. The one for `Normal` stays empty.
    lanes: [VecDeque<T>; 3],
    /// Each lane's oldest tasks, which a displacing push has passed over. No later one looks at them
    /// again, which keeps its cost constant.
    spared: [VecDeque<T>; 3],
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
                levels: Levels::default(),
            })
        })
    }

    fn drop_side_if_empty(&mut self) {
        (self.side).take_if(|side| {
            side.lanes
                .iter()
                .chain(&side.spared)
                .all(VecDeque::is_empty)
        });
    }
}

impl<T: Item> Lanes<T> {
    /// Any level but `Normal` needs both of the queue's locks.
    #[inline(always)]
    pub(super) fn push(&mut self, task: T, priority: Priority) {
        match priority {
            Priority::Normal => self.blocks.push(task),
            level => self.side().lanes[level as usize].push_back(task),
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
    /// Returns its lane, at whose front it is.
    pub(super) fn victim<'a>(
        &'a mut self,
        priority: Priority,
        takers: usize,
        head: &'a mut Head<T>,
    ) -> Option<&'a mut VecDeque<T>> {
        let mut from_the_lowest = Priority::ALL[priority as usize..].iter().rev().copied();
        let level = from_the_lowest.find(|&level| {
            loop {
                let side = self.side.as_deref();
                if side.is_none() && level != Priority::Normal {
                    break false;
                }
                let ahead = side.map_or(0, |side| {
                    let higher = side.lanes[..level as usize].iter();
                    higher
                        .chain(&side.spared[..=level as usize])
                        .map(VecDeque::len)
                        .sum()
                });
                let lane = self.lane(level, head);
                match lane.front() {
                    None => break false,
                    Some(task) if ahead >= takers && !task.is_protected() => break true,
                    Some(_) => {
                        let task = lane.pop_front();
                        self.side().spared[level as usize].extend(task);
                    }
                }
            }
        })?;
        Some(self.lane(level, head))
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
        staying.into_iter().for_each(|task| self.blocks.push(task));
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

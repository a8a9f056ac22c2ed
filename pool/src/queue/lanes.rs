//! The order of the queued tasks: one lane for each priority.
//!
//! A lane is its spared tasks, then its front block, which the head lock guards, and then its part of the
//! tail's [`Blocks`].

use std::collections::VecDeque;

use ctlpool_core::{Levels, Priority};

use super::blocks::{Block, Blocks};
use super::item::{Item, Role};

pub(super) struct Fronts<T> {
    pub(super) blocks: [Block<T>; 3],
    /// Tombstones anywhere in the lanes.
    pub(super) tombstones: usize,
    levels: Levels,
    /// Each lane's oldest tasks, which a displacing push has passed over. No later push looks at them
    /// again, which keeps its cost constant.
    spared: [VecDeque<T>; 3],
    /// Except for this many at the front, which were spared for takers that may have left since.
    most_takers: usize,
}

impl<T> Default for Fronts<T> {
    fn default() -> Self {
        Self {
            blocks: Default::default(),
            tombstones: 0,
            levels: Levels::default(),
            spared: Default::default(),
            most_takers: 0,
        }
    }
}

impl<T> Fronts<T> {
    pub(super) fn iter(&self, level: Priority) -> impl Iterator<Item = &T> {
        self.spared[level as usize]
            .iter()
            .chain(&self.blocks[level as usize])
    }

    pub(super) fn has_spared(&self) -> bool {
        self.spared.iter().any(|lane| !lane.is_empty())
    }
}

impl<T: Item> Fronts<T> {
    /// The level whose front block has the next task, without the tail lock. `None` if a front block
    /// needs a refill first, which `stocked` tells by a bit for each level that the tail has tasks of.
    #[inline]
    pub(super) fn choose(&mut self, stocked: usize) -> Option<Priority> {
        let mut has_task = [false; 3];
        for (level, block) in self.blocks.iter_mut().enumerate() {
            has_task[level] = skip_tombstones(block, &mut self.tombstones);
            if !has_task[level] && stocked & 1 << level != 0 {
                return None;
            }
        }
        self.levels.choose(has_task)
    }

    /// Removes the live task that is to start next.
    pub(super) fn pop(&mut self, rest: &mut Blocks<T>) -> Option<T> {
        let has_task = Priority::ALL.map(|level| !self.oldest(level, rest).is_empty());
        let level = self.levels.choose(has_task)?;
        self.pop_at(level, rest)
    }

    pub(super) fn pop_at(&mut self, level: Priority, rest: &mut Blocks<T>) -> Option<T> {
        let task = self.oldest(level, rest).pop_front();
        if self.spared[level as usize].is_empty() {
            self.spared[level as usize].shrink_to_fit();
        }
        task
    }

    /// Makes `task` the oldest of its level.
    pub(super) fn put_first(&mut self, task: T, level: Priority, rest: &mut Blocks<T>) {
        // Among the spared tasks, a displacing push must still look at it and at those that it moves back.
        self.most_takers += usize::from(!self.spared[level as usize].is_empty());
        self.oldest(level, rest).push_front(task);
    }

    /// The highest level above `priority` that has a task, and the role of its oldest.
    pub(super) fn above(
        &mut self,
        priority: Priority,
        rest: &mut Blocks<T>,
    ) -> Option<(Priority, Role)> {
        let mut higher = Priority::ALL[..priority as usize].iter();
        higher.find_map(|&level| Some((level, self.oldest(level, rest).front()?.role())))
    }

    /// Finds the task that a push at `priority` displaces: the oldest of the lowest level, but none
    /// that is more urgent, is protected, or is among the `takers` that are as good as running.
    /// Returns its part of a lane, and its index there.
    pub(super) fn victim<'a>(
        &'a mut self,
        priority: Priority,
        takers: usize,
        rest: &mut Blocks<T>,
    ) -> Option<(&'a mut VecDeque<T>, usize)> {
        let may_go = |task: &T| !task.is_tombstone() && task.role() == Role::Ordinary;
        let mut left = takers;
        let for_takers = Priority::ALL.map(|level| {
            self.spare(level, rest, left, |_| true);
            let own = left.min(self.spared[level as usize].len());
            left -= own;
            own
        });
        self.most_takers = self.most_takers.max(takers);
        for &level in Priority::ALL[priority as usize..].iter().rev() {
            let lane = level as usize;
            let mut for_former_takers =
                for_takers[lane]..self.most_takers.min(self.spared[lane].len());
            if let Some(index) = for_former_takers.find(|&index| may_go(&self.spared[lane][index]))
            {
                return Some((&mut self.spared[lane], index));
            }
            self.spare(level, rest, usize::MAX, |task| !may_go(task));
            if !self.blocks[lane].is_empty() {
                return Some((&mut self.blocks[lane], 0));
            }
        }
        None
    }

    /// Moves a lane's oldest tasks to `spared` while they are `wanted`, until that has `most`.
    fn spare(
        &mut self,
        level: Priority,
        rest: &mut Blocks<T>,
        most: usize,
        wanted: impl Fn(&T) -> bool,
    ) {
        while self.spared[level as usize].len() < most
            && self.front(level, rest).front().is_some_and(&wanted)
        {
            self.spared[level as usize].extend(self.blocks[level as usize].pop_front());
        }
    }

    /// Drops every tombstone.
    pub(super) fn sweep(&mut self, rest: &mut Blocks<T>) {
        for level in Priority::ALL {
            self.spared[level as usize].retain(|task| !task.is_tombstone());
            // The live tasks go to new blocks, which keeps their order and packs them.
            let (front, mut live) = (&mut self.blocks[level as usize], Vec::new());
            while !front.is_empty() || rest.refill(front, level) {
                live.extend(front.drain(..).filter(|task| !task.is_tombstone()));
            }
            live.into_iter()
                .for_each(|task| rest.push(&mut Some(task), level));
        }
        self.tombstones = 0;
    }

    /// The part of a lane that has its oldest live task at the front, or is empty if it has none.
    fn oldest(&mut self, level: Priority, rest: &mut Blocks<T>) -> &mut VecDeque<T> {
        match skip_tombstones(&mut self.spared[level as usize], &mut self.tombstones) {
            true => &mut self.spared[level as usize],
            false => self.front(level, rest),
        }
    }

    /// As `oldest`, leaving out the spared tasks.
    fn front(&mut self, level: Priority, rest: &mut Blocks<T>) -> &mut Block<T> {
        let front = &mut self.blocks[level as usize];
        while !skip_tombstones(front, &mut self.tombstones) && rest.refill(front, level) {}
        front
    }
}

/// Drops the tombstones at the front, and says whether a live task is left.
#[inline]
pub(super) fn skip_tombstones<T: Item>(lane: &mut VecDeque<T>, tombstones: &mut usize) -> bool {
    while lane.front().is_some_and(T::is_tombstone) {
        lane.pop_front();
        *tombstones -= 1;
    }
    !lane.is_empty()
}

//! The order of the queued tasks: one lane for each priority.
//!
//! A lane is its spared tasks, then its front block, which the head lock guards, and then its part of the
//! tail's blocks.
//!
//! To find a task that is cancelled, or run by its joiner, would take a search. So its entry stays as
//! a *tombstone*, which is not counted, and is dropped when it is reached.

use ctlpool_core::{Levels, Priority};

use super::Locked;
use super::blocks::Block;
use crate::task::{Class, Task};

#[derive(Default)]
pub(super) struct Fronts {
    pub(super) blocks: [Block; 3],
    /// Tombstones anywhere in the lanes.
    tombstones: usize,
    levels: Levels,
    /// Whether there has ever been a task that is not `Normal`, as of the last time that both locks were held.
    pub(super) has_levels: bool,
    /// Each lane's oldest tasks, which a displacing push has passed over. No later push looks at them
    /// again, which keeps its cost constant.
    pub(super) spared: [Block; 3],
    /// Except for this many at the front, which were spared for takers that may have left since.
    most_takers: usize,
}

impl Fronts {
    /// The front block that begins with the next task, without the tail lock. `None` if a front block
    /// needs a refill first, which `stocked` tells by a bit for each level that the tail has tasks of.
    #[inline(always)]
    pub(super) fn next_block(&mut self, stocked: impl FnOnce() -> u64) -> Option<&mut Block> {
        if !self.has_levels {
            let front = &mut self.blocks[Priority::Normal as usize];
            return skip_tombstones(front, &mut self.tombstones).then_some(front);
        }
        let (stocked, mut has_task) = (stocked(), [false; 3]);
        for (level, block) in self.blocks.iter_mut().enumerate() {
            has_task[level] = skip_tombstones(block, &mut self.tombstones);
            if !has_task[level] && stocked & 1 << level != 0 {
                return None;
            }
        }
        Some(&mut self.blocks[self.levels.choose(has_task)? as usize])
    }
}

impl Locked<'_> {
    /// Removes the live task that is to start next, which the caller must claim or release.
    pub(super) fn pop(&mut self) -> Option<Task> {
        let has_task = Priority::ALL.map(|level| !self.oldest(level).is_empty());
        let level = self.head.fronts.levels.choose(has_task)?;
        self.pop_at(level)
    }

    pub(super) fn pop_at(&mut self, level: Priority) -> Option<Task> {
        let task = self.oldest(level).pop_front();
        let spared = &mut self.head.fronts.spared[level as usize];
        if spared.is_empty() {
            spared.shrink_to_fit();
        }
        task.inspect(|task| self.queue.count_out(task.class()))
    }

    /// Makes `task` the oldest of its level.
    pub(super) fn put_first(&mut self, task: Task, level: Priority) {
        let fronts = &mut self.head.fronts;
        // Among the spared tasks, a displacing push must still look at it and at those that it moves back.
        fronts.most_takers += usize::from(!fronts.spared[level as usize].is_empty());
        self.tail.has_levels = true;
        self.queue.count_in(task.class());
        self.oldest(level).push_front(task);
    }

    /// The highest level above `priority` that has a task, and the class of its oldest.
    pub(crate) fn above(&mut self, priority: Priority) -> Option<(Priority, Class)> {
        let mut higher = Priority::ALL[..priority as usize].iter();
        higher.find_map(|&level| Some((level, self.oldest(level).front()?.class())))
    }

    /// Finds the task that a push at `priority` displaces: the oldest of the lowest level, but none
    /// that is more urgent, is protected, or is as good as running because a taker waits for it.
    /// Returns its part of a lane, and its index there.
    pub(super) fn victim(&mut self, priority: Priority) -> Option<(&mut Block, usize)> {
        let may_go = |task: &Task| task.is_live() && task.class() == Class::Ordinary;
        let mut takers = self.tail.takers;
        let most_takers = self.head.fronts.most_takers.max(takers);
        self.head.fronts.most_takers = most_takers;
        let for_takers = Priority::ALL.map(|level| {
            let own = takers.min(self.spare(level, takers, |_| true));
            takers -= own;
            own
        });
        for &level in Priority::ALL[priority as usize..].iter().rev() {
            let lane = level as usize;
            let spared = &self.head.fronts.spared[lane];
            let mut for_former_takers = for_takers[lane]..most_takers.min(spared.len());
            if let Some(index) = for_former_takers.find(|&index| may_go(&spared[index])) {
                return Some((&mut self.head.fronts.spared[lane], index));
            }
            self.spare(level, usize::MAX, |task| !may_go(task));
            if !self.head.fronts.blocks[lane].is_empty() {
                return Some((&mut self.head.fronts.blocks[lane], 0));
            }
        }
        None
    }

    /// Spares a lane's oldest tasks while they are `wanted`, up to `most` in all. Returns how many are spared.
    fn spare(&mut self, level: Priority, most: usize, wanted: impl Fn(&Task) -> bool) -> usize {
        while self.head.fronts.spared[level as usize].len() < most
            && self.front(level).front().is_some_and(&wanted)
        {
            let Fronts { blocks, spared, .. } = &mut self.head.fronts;
            spared[level as usize].extend(blocks[level as usize].pop_front());
        }
        self.head.fronts.spared[level as usize].len()
    }

    /// A queued task has become a tombstone. One sweep removes them all when they outnumber the live
    /// tasks, so each costs constant time in all.
    pub(super) fn count_tombstone(&mut self, class: Class) {
        self.queue.count_out(class);
        self.head.fronts.tombstones += 1;
        if self.head.fronts.tombstones > self.occupancy().len {
            self.head.fronts.tombstones = 0;
            Priority::ALL
                .into_iter()
                .for_each(|level| self.sweep(level));
        }
        self.made_room();
    }

    /// The live tasks go to new blocks, which keeps their order and packs them.
    fn sweep(&mut self, level: Priority) {
        self.head.fronts.spared[level as usize].retain(Task::is_live);
        let front = &mut self.head.fronts.blocks[level as usize];
        let (rest, mut live) = (&mut self.tail.blocks, Vec::new());
        while !front.is_empty() || rest.refill(front, level) {
            live.extend(front.drain(..).filter(Task::is_live));
        }
        (live.into_iter()).for_each(|task| rest.push(&mut Some(task), level));
    }

    /// The part of a lane that has its oldest live task at the front, or is empty if it has none.
    fn oldest(&mut self, level: Priority) -> &mut Block {
        let fronts = &mut self.head.fronts;
        match skip_tombstones(&mut fronts.spared[level as usize], &mut fronts.tombstones) {
            true => &mut self.head.fronts.spared[level as usize],
            false => self.front(level),
        }
    }

    /// As `oldest`, leaving out the spared tasks.
    fn front(&mut self, level: Priority) -> &mut Block {
        let (fronts, rest) = (&mut self.head.fronts, &mut self.tail.blocks);
        let front = &mut fronts.blocks[level as usize];
        while !skip_tombstones(front, &mut fronts.tombstones) && rest.refill(front, level) {}
        front
    }
}

/// Drops the tombstones at the front, and says whether a live task is left.
#[inline]
fn skip_tombstones(lane: &mut Block, tombstones: &mut usize) -> bool {
    while lane.front().is_some_and(|task| !task.is_live()) {
        lane.pop_front();
        *tombstones -= 1;
    }
    !lane.is_empty()
}

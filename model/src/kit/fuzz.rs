//! Makes a case out of a fuzzer's bytes.

use ctlpool_core::{Admit, Growth, Patience, Policy, Until};

use super::case::{Case, Schedules};
use super::life::{Deed, Life};
use super::queue::{self, CAPACITIES};
use super::race::{Race, Step};
use super::rig::sizes;

/// How many bytes choose the calls. The rest choose the schedule. The split is fixed, so a change
/// to one half leaves the other as it was.
pub(super) const CALL_BYTES: usize = 24;

/// Picks by one byte after another, and as by zeros once they run out.
struct Picks<'a>(std::slice::Iter<'a, u8>);

impl Picks<'_> {
    fn among<T: Copy>(&mut self, options: &[T]) -> T {
        options[usize::from(*self.0.next().unwrap_or(&0)) % options.len()]
    }

    /// Two or three threads, of up to three items each.
    fn threads<T: Copy>(&mut self, options: &[&[T]]) -> Vec<Vec<T>> {
        Vec::from_iter((0..self.among(&[2, 3])).map(|_| {
            let items = (0..self.among(&[1, 2, 3])).flat_map(|_| self.among(options));
            items.copied().collect()
        }))
    }
}

pub(super) fn case(bytes: &[u8]) -> Case {
    let kinds: [fn(&mut Picks<'_>) -> Case; 3] = [race, life, sequence];
    let mut picks = Picks(bytes.iter());
    picks.among(&kinds)(&mut picks)
}

fn race(picks: &mut Picks<'_>) -> Case {
    use Step::*;
    let options: [&[Step]; 22] = [
        &[Push(Admit::IfRoom)],
        &[Take(Patience::Forever)],
        &[Push(Admit::IfIdle)],
        &[Push(Admit::Displacing)],
        &[Take(Patience::KeepAlive)],
        &[Take(Patience::Poll)],
        &[TakeTwo],
        &[WaitForRoom(Until::BelowMax)],
        &[WaitForRoom(Until::NoWorkers)],
        &[Announce],
        &[AnnounceAndWithdraw],
        &[Rescue],
        &[Peek],
        &[Load],
        &[AddWorker],
        &[RemoveWorker],
        &[Advance, Close],
        &[Advance, Close, Drain],
        &[Resize(sizes(0, 1))],
        &[Resize(sizes(1, 1))],
        &[Resize(sizes(2, 2))],
        &[Pause],
    ];
    Case::from(Race {
        capacity: picks.among(&CAPACITIES),
        before: Vec::new(),
        racing: picks.threads(&options),
    })
}

fn life(picks: &mut Picks<'_>) -> Case {
    use Deed::*;
    let options: [&[Deed]; 11] = [
        &[Submit(Policy::Block)],
        &[Submit(Policy::Block), Submit(Policy::Block)],
        &[Submit(Policy::Refuse)],
        &[Submit(Policy::DiscardOldest)],
        &[SubmitParent],
        &[Prestart],
        &[Resize { core: 0, max: 1 }],
        &[Resize { core: 2, max: 2 }],
        &[Shutdown],
        &[ShutdownNow],
        &[Pause],
    ];
    let (core, max) = picks.among(&[(1, 1), (0, 1), (0, 2), (1, 3), (2, 2)]);
    Case::from(Life {
        sizes: sizes(core, max)
            .with_growth(picks.among(&[Growth::QueueFirst, Growth::ThreadsFirst])),
        capacity: picks.among(&CAPACITIES),
        spawns_fail: picks.among(&[false, false, false, true]),
        threads: picks.threads(&options),
    })
}

fn sequence(picks: &mut Picks<'_>) -> Case {
    let capacity = picks.among(&CAPACITIES);
    let calls = Vec::from_iter(picks.0.by_ref().map(|&byte| usize::from(byte)));
    Case::new(Schedules::Sample(1), move |trial| {
        queue::sequence(trial, capacity, &mut calls.iter().copied())
    })
}

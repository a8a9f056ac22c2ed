//! Whole pools on simulated threads: the core's machines run on the host and on the workers that it
//! starts, and the pool must keep the protocol's invariants.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use ctlpool_core::{
    AddWorker, BlockingHost, Driver, Effect, Execute, Executed, Growth, Machine, Policy, Resize,
    RunState, Shutdown, Sizes, Step, Terms, drive,
};
use ctlpool_sim::thread;

use super::case::{Case, Schedules};
use super::clause::Clause::{self, WorkerRuns};
use super::clause::Clause::{
    CountReturned, NoLostTask, OutsideLocks, WakeOnResize, WakeSubmitters,
};
use super::clause::Violation;
use super::rig::{Rig, ctl, sizes};
use super::subject::{Setup, Task};
use super::trial::{Trial, Verdict};
use crate::conformance;

const KEEP_ALIVE: Duration = Duration::from_secs(1);

/// One call by a user of the pool.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Deed {
    Submit(Policy),
    /// Submits a task that submits another, and waits for room to do so.
    SubmitParent,
    Prestart,
    Resize {
        core: u32,
        max: u32,
    },
    Shutdown,
    ShutdownNow,
    /// Lets the keep-alive time pass, so that the next call ties with a timeout.
    Pause,
}

#[derive(Clone, Debug)]
pub(super) struct Life {
    pub sizes: Sizes,
    pub capacity: usize,
    pub spawns_fail: bool,
    pub threads: Vec<Vec<Deed>>,
}

pub(super) fn all() -> impl Iterator<Item = Life> {
    use Deed::{Pause, Prestart, ShutdownNow, Submit, SubmitParent};
    const BLOCK: Deed = Submit(Policy::Block);
    const REFUSE: Deed = Submit(Policy::Refuse);
    const DISCARD: Deed = Submit(Policy::DiscardOldest);
    let resize = |core, max| Deed::Resize { core, max };
    let life = |sizes, capacity, threads: &[&[Deed]]| Life {
        sizes,
        capacity,
        spawns_fail: false,
        threads: threads.iter().map(|deeds| deeds.to_vec()).collect(),
    };
    let (one, none) = (sizes(1, 1), sizes(0, 1));
    let eager = sizes(0, 2).with_growth(Growth::ThreadsFirst);
    [
        life(one, 0, &[&[BLOCK, BLOCK, BLOCK]]),
        life(one, 0, &[&[BLOCK], &[BLOCK]]),
        life(one, 1, &[&[DISCARD, DISCARD, DISCARD]]),
        life(one, 1, &[&[REFUSE, REFUSE], &[Deed::Shutdown]]),
        life(one, 1, &[&[REFUSE, REFUSE], &[ShutdownNow]]),
        life(one, 0, &[&[BLOCK, BLOCK], &[Deed::Shutdown]]),
        life(one, 1, &[&[Prestart], &[BLOCK]]),
        life(none, 1, &[&[BLOCK, Pause, BLOCK]]),
        life(none, 0, &[&[BLOCK, Pause, BLOCK]]),
        life(eager, usize::MAX, &[&[BLOCK, BLOCK, Pause, BLOCK]]),
        life(one, 1, &[&[BLOCK, BLOCK], &[resize(0, 2)]]),
        life(sizes(2, 2), 1, &[&[Prestart, Prestart, resize(0, 1)]]),
        // The first worker may sleep through a resize and its reversal. The second then leaves.
        life(
            one,
            1,
            &[&[Prestart, Pause, resize(2, 2), Prestart, resize(1, 1)]],
        ),
        life(one, 0, &[&[SubmitParent]]),
        life(sizes(2, 2), 0, &[&[SubmitParent, SubmitParent]]),
        Life {
            spawns_fail: true,
            ..life(one, 1, &[&[BLOCK], &[BLOCK]])
        },
    ]
    .into_iter()
}

impl From<Life> for Case {
    fn from(life: Life) -> Self {
        let has_parent = life
            .threads
            .iter()
            .flatten()
            .any(|it| *it == Deed::SubmitParent);
        let needs = [
            (life.spawns_fail, CountReturned),
            (has_parent, OutsideLocks),
            (has_parent, Clause::NoGridlock),
        ];
        let needs = Vec::from_iter(needs.into_iter().filter_map(|it| it.0.then_some(it.1)));
        let run = move |trial: &Trial| {
            let run = || life.run(trial);
            trial
                .kit
                .replaying(life.sizes, life.capacity, run)
                .map_err(|mut violation| {
                    violation.evidence += &format!("\nin {life:?}");
                    violation
                })
        };
        Self {
            needs,
            ..Self::new(Schedules::WholePool, run)
        }
    }
}

impl Life {
    fn run(&self, trial: &Trial) -> Verdict {
        let user = User {
            rig: trial.rig(Setup {
                sizes: self.sizes,
                capacity: self.capacity,
                keep_alive: KEEP_ALIVE,
                spawns_fail: self.spawns_fail,
                ..Setup::plain()
            }),
            growth: self.sizes.growth(),
            books: Arc::default(),
        };
        trial.awaiting(WakeSubmitters, "every call into a whole pool to return");
        let threads = Vec::from_iter(self.threads.iter().cloned().map(|deeds| {
            let user = user.clone();
            thread::spawn(move || deeds.into_iter().for_each(|deed| user.act(deed)))
        }));
        thread::sleep(60 * KEEP_ALIVE);
        trial.join_all(threads)?;
        trial.until(|| user.books.lock().unwrap().tasks_in_calls == 0)?;

        // No shutdown is needed to get the tasks run, or the surplus workers to leave.
        trial.awaiting(WorkerRuns, "a whole pool to terminate");
        trial.kit.excuse(user.account_for_tasks())?;
        let (word, sizes) = user.rig.with(|host| host.load());
        if word.worker_count() > sizes.core() {
            let evidence = format!("{word:?} stays idle for ever with core {}", sizes.core());
            trial
                .kit
                .excuse(Err(self.blame_surplus().broken(evidence)))?;
        }
        user.act(Deed::Shutdown);
        trial.until(|| user.rig.word() == ctl(RunState::Terminated, 0))
    }

    fn blame_surplus(&self) -> Clause {
        let mut deeds = self.threads.iter().flatten();
        if deeds.any(|deed| matches!(deed, Deed::Resize { .. })) {
            WakeOnResize
        } else {
            WorkerRuns
        }
    }
}

#[derive(Default)]
struct Books {
    /// Tasks that came back to their submitters, or from a shutdown. They are dropped at once.
    handed_back: usize,
    may_be_displaced: usize,
    tasks_in_calls: usize,
    violation: Option<Violation>,
}

#[derive(Clone)]
struct User {
    rig: Rig,
    growth: Growth,
    books: Arc<Mutex<Books>>,
}

impl User {
    fn act(&self, deed: Deed) {
        let rig = &self.rig;
        match deed {
            Deed::Submit(policy) => self.submit(Terms::Outside(policy), rig.task().1),
            Deed::SubmitParent => {
                let user = self.clone();
                let (_, parent) = rig.task_that(move || user.submit_child());
                self.submit(Terms::Outside(Policy::Block), parent);
            }
            Deed::Prestart => _ = rig.with(|host| drive(AddWorker::prestart(), host)),
            Deed::Resize { core, max } => {
                let sizes = sizes(core, max).with_growth(self.growth);
                conformance::expect(conformance::Deed::Resize(sizes));
                rig.store_sizes(sizes);
                rig.with(|host| drive(Resize::START, host));
            }
            Deed::Shutdown => rig.with(|host| drive(Shutdown::GRACEFUL, host)),
            Deed::ShutdownNow => {
                let drained = rig.call(None, |host| drive(Shutdown::NOW, host)).1.drained;
                self.books.lock().unwrap().handed_back += drained.len();
            }
            Deed::Pause => thread::sleep(KEEP_ALIVE),
        }
    }

    fn submit_child(&self) {
        let word = self.rig.word();
        if word.worker_count() == 0 || word.run_state() >= RunState::Tidying {
            self.note(Err(WorkerRuns.broken(format!("a task ran under {word:?}"))));
        }
        self.books.lock().unwrap().tasks_in_calls += 1;
        self.submit(Terms::Task(Policy::Block), self.rig.task().1);
        self.books.lock().unwrap().tasks_in_calls -= 1;
    }

    fn submit(&self, terms: Terms, task: Task) {
        let (outcome, kept) = self.rig.call(Some(task), |host| execute(terms, host));
        let is_refused = outcome != Executed::Accepted;
        // An accepted task may leave behind the one that it displaced.
        if !is_refused && terms == Terms::Outside(Policy::DiscardOldest) {
            self.books.lock().unwrap().may_be_displaced += 1;
            return;
        }
        let what = format!("whether the submitter keeps its task after {outcome:?}");
        self.note(NoLostTask.requires(what, kept.submitted.is_some(), is_refused));
        self.books.lock().unwrap().handed_back += usize::from(is_refused);
    }

    fn note(&self, verdict: Verdict) {
        let violation = &mut self.books.lock().unwrap().violation;
        *violation = violation.take().or(verdict.err());
    }

    fn account_for_tasks(&self) -> Verdict {
        let (books, fates) = (self.books.lock().unwrap(), self.rig.fates());
        books.violation.clone().map_or(Ok(()), Err)?;
        if fates.dropped.len() > books.handed_back + books.may_be_displaced {
            let (dropped, handed_back) = (&fates.dropped, books.handed_back);
            let evidence = format!("tasks {dropped:?} never ran, and {handed_back} came back");
            return Err(NoLostTask.broken(evidence));
        }
        let stranded = self.rig.tasks_made() - fates.ran.len() - fates.dropped.len();
        WorkerRuns.requires(
            "the accepted tasks that an idle pool never ran",
            stranded,
            0,
        )
    }
}

/// Drives `Execute`, and pauses once its waits keep ending early. The contract allows them to, and
/// two submitters that wake each other could otherwise keep the host's lock from the workers.
fn execute(terms: Terms, host: &mut dyn BlockingHost) -> Executed {
    let (mut driver, mut state, mut waits) = (Driver::new(), Execute::on(terms), 0);
    loop {
        if let Effect::WaitForRoom(_) | Effect::WaitOrExceed(..) = state.effect() {
            waits += 1;
            if waits > 8 {
                thread::sleep(KEEP_ALIVE / 10);
            }
        }
        match driver.step(state, host) {
            Step::Next(next) => state = next,
            Step::Done(executed) => return executed,
        }
    }
}

//! The core's effects, performed on the world.

use std::ops::Range;

use ctlpool_core::{Cas, Change, Effect, Event, Push, Run, Seen, Spawn, Start, Swap, Take, Wait};

use super::{Choice, Role, Stage, Thread, World};

impl World<'_> {
    /// Performs even an effect that `check_action` refused, so that a trace can show it.
    pub(super) fn perform(&mut self, index: usize, effect: Effect, choice: Choice) -> Event {
        let sizes = self.sizes();
        let (shared, thread) = (&mut self.shared, &mut self.threads[index]);
        match effect {
            Effect::Load => {
                (thread.word, thread.sizes) = (Some(shared.ctl), shared.sizes);
                return Event::Loaded(Seen::new(shared.ctl, sizes));
            }
            Effect::Cas(_) | Effect::GuardedCas(_) if choice == Choice::Fail => {
                return Event::Swapped(Swap::Lost);
            }
            Effect::Cas(cas) | Effect::GuardedCas(cas) => {
                return Event::Swapped(self.swap(index, cas));
            }
            Effect::ReleaseCount => {
                shared.ctl = shared.ctl.with_worker_removed().unwrap_or(shared.ctl);
                thread.give_up_count();
            }
            Effect::Advance(state) => shared.ctl = shared.ctl.advanced_to(state),
            Effect::Push(admit) | Effect::PushOwed(admit) => {
                let Some(task) = thread.submitted else {
                    return Event::Pushed(shared.queue.occupancy().push(admit));
                };
                let (answer, left_over) = shared.queue.push(task, admit);
                thread.submitted = left_over.filter(|_| answer != Push::Displaced);
                return Event::Pushed(answer);
            }
            Effect::Announce => {
                shared.queue.announce();
                thread.announced = true;
            }
            Effect::Withdraw => {
                shared.queue.withdraw();
                thread.announced = false;
            }
            Effect::Take(patience) => {
                let queue = &mut shared.queue;
                let taken = queue.try_take(patience, choice == Choice::TimeOut);
                let (answer, task) = taken.unwrap_or_else(|| (Take::Empty, queue.take()));
                (thread.announced, thread.current) = (false, task);
                return Event::Took(answer);
            }
            Effect::Peek => return Event::Peeked(shared.queue.occupancy().peek()),
            Effect::Claim => return Event::Took(Take::Empty),
            Effect::Defer => return Event::Pushed(Push::Closed),
            Effect::WaitOrExceed(..) => return Event::Waited(Wait::Exceed),
            Effect::Hold | Effect::EndHold | Effect::EndDeferral => {}
            Effect::Close | Effect::CloseIfIdle => shared.queue.close(),
            Effect::Drain => {
                let drained = shared.queue.drain();
                self.track_offers(0..drained.len());
            }
            Effect::WaitForRoom(_) if choice == Choice::TimeOut => {
                return Event::Waited(Wait::GaveUp);
            }
            Effect::WaitForRoom(_) => return Event::Waited(Wait::Retry),
            Effect::Wake => shared.woken_for = shared.sizes,
            Effect::Spawn(_) if choice == Choice::Fail => return self.refuse_spawn(index),
            Effect::Spawn(start) => {
                self.start_worker(index, start);
                return Event::Spawned(Spawn::Started);
            }
            Effect::RunTask => {
                thread.current = None;
                if choice != Choice::Fail {
                    return Event::Ran(Run::Completed);
                }
                shared.panics.spend();
                return Event::Ran(Run::Panicked);
            }
            Effect::OnTerminated => shared.hook_ran = true,
        }
        Event::Done
    }

    fn swap(&mut self, index: usize, cas: Cas) -> Swap {
        let thread = &mut self.threads[index];
        let expected = thread.word.filter(|&word| word == self.shared.ctl);
        let Some(new) = expected.and_then(|word| cas.apply(word)) else {
            return Swap::Lost;
        };
        self.shared.ctl = new;
        match cas.change {
            Change::AddWorker => {
                thread.holds_count = true;
                thread.found_no_worker = thread.role != Role::Worker && new.worker_count() == 1;
            }
            Change::RemoveWorker => thread.give_up_count(),
            Change::Tidy => {}
        }
        Swap::Won
    }

    pub(super) fn refuse_spawn(&mut self, index: usize) -> Event {
        self.shared.spawn_failures.spend();
        self.shared.stall_excused = true;
        self.threads[index].refused = true;
        Event::Spawned(Spawn::Refused)
    }

    /// Adds a worker, and moves to it what it inherits from its starter.
    pub(super) fn start_worker(&mut self, index: usize, start: Start) {
        let mut worker = Thread::new(self.scenario, Role::Worker, start);
        let starter = &mut self.threads[index];
        worker.stage = Stage::Calling;
        worker.holds_count = starter.holds_count;
        starter.give_up_count();
        match start {
            Start::WithTask => worker.current = starter.submitted.take(),
            Start::Idle => worker.announced = std::mem::take(&mut starter.announced),
        }
        worker.java = starter.java.started();
        self.threads.push(worker);
    }

    pub(super) fn remove_queued(&mut self, positions: Range<usize>) {
        let mut each = 0..;
        (self.shared.queue).retain(|_| each.next().is_some_and(|at| !positions.contains(&at)));
        self.track_offers(positions);
    }
}

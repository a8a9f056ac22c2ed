//! The core's effects, performed on the world.

use std::ops::Range;

use ctlpool_core::shutdown::Mode;
use ctlpool_core::{
    Cas, Change, Effect, Event, Push, Run, RunState, Seen, Spawn, Start, Swap, Take, Wait,
};

use super::{Choice, Progress, Role, Stage, Thread, World};

impl World<'_> {
    /// Performs even an effect that `check_action` refused, so that a trace can show it.
    pub(super) fn perform(&mut self, index: usize, effect: Effect, choice: Choice) -> Event {
        let (sizes, has_holds) = (self.sizes(), self.has_holds());
        let (shared, thread) = (&mut self.shared, &mut self.threads[index]);
        match effect {
            Effect::Load => {
                (thread.word, thread.sizes) = (Some(shared.ctl), shared.sizes);
                return Event::Loaded(Seen::new(shared.ctl, sizes));
            }
            Effect::Cas(cas) | Effect::GuardedCas(cas) => {
                let guarded = effect == Effect::GuardedCas(cas);
                return Event::Swapped(match choice {
                    Choice::Fail => Swap::Lost,
                    Choice::Held => Swap::Held,
                    _ if guarded && self.must_hold(&self.threads[index], cas) => Swap::Held,
                    _ => self.swap(index, cas),
                });
            }
            Effect::ReleaseCount => {
                shared.ctl = shared.ctl.with_worker_removed().unwrap_or(shared.ctl);
                self.give_up_permit(index);
            }
            Effect::Advance(state) => {
                let was_running = shared.ctl.run_state() == RunState::Running;
                thread.owes_hook |= has_holds && was_running && state > RunState::Running;
                shared.ctl = shared.ctl.advanced_to(state);
                let is_shutdown = matches!(thread.role, Role::Closer(Mode::Graceful | Mode::Now));
                if is_shutdown && state <= RunState::Stop {
                    shared.shutdown = shared.shutdown.max(Progress::Advanced);
                }
            }
            Effect::Push(admit) | Effect::PushOwed(admit) => {
                let Some(task) = thread.submitted else {
                    return Event::Pushed(shared.queue.occupancy().push(admit));
                };
                let (answer, left_over) = if effect == Effect::PushOwed(admit) {
                    shared.queue.push_owed(task, admit, shared.ctl)
                } else {
                    shared.queue.push(task, admit)
                };
                thread.submitted = left_over.filter(|_| answer != Push::Displaced);
                return Event::Pushed(answer);
            }
            Effect::Claim => {
                let Choice::Claim(slot) = choice else {
                    return Event::Took(Take::Empty);
                };
                thread.current = shared.queue.iter().nth(slot).copied();
                self.remove_queued(slot..slot + 1);
                return Event::Took(Take::Task);
            }
            Effect::Announce if thread.stays_taker => thread.stays_taker = false,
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
                let is_idle =
                    thread.call.is_none() && matches!(answer, Take::Empty | Take::TimedOut);
                if is_idle && self.scenario.lasting_takers {
                    queue.announce();
                    (thread.announced, thread.stays_taker) = (true, true);
                }
                return Event::Took(answer);
            }
            Effect::Peek => return Event::Peeked(shared.queue.occupancy().peek()),
            Effect::Close => shared.queue.close(),
            Effect::CloseIfIdle => {
                let closes = if self.scenario.plain_host {
                    self.is_shut_down()
                } else {
                    self.census().has_finished()
                };
                if closes {
                    self.shared.queue.close();
                }
            }
            Effect::Hold => thread.has_hold = has_holds,
            Effect::EndHold => (thread.has_hold, thread.owes_hook) = (false, false),
            Effect::Defer if shared.queue.occupancy().closed => return Event::Pushed(Push::Closed),
            Effect::Defer => {
                thread.has_deferral = true;
                return Event::Pushed(Push::Queued);
            }
            Effect::EndDeferral => thread.has_deferral = false,
            Effect::Drain => {
                let drained = shared.queue.drain();
                self.track_offers(0..drained.len());
            }
            Effect::WaitForRoom(_) | Effect::WaitOrExceed(..) => {
                return Event::Waited(match choice {
                    Choice::TimeOut => Wait::GaveUp,
                    Choice::Proceed | Choice::Exceed => Wait::Exceed,
                    _ => Wait::Retry,
                });
            }
            Effect::Wake => shared.woken_for = (shared.sizes, shared.queue.occupancy().capacity),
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
                shared.left.panics.spend();
                return Event::Ran(Run::Panicked);
            }
            Effect::OnTerminated => shared.hook_ran = true,
        }
        Event::Done
    }

    pub(super) fn has_holds(&self) -> bool {
        !self.is_java() && !self.scenario.plain_host
    }

    fn give_up_permit(&mut self, index: usize) {
        let thread = &mut self.threads[index];
        thread.give_up_permit();
        if std::mem::take(&mut thread.stays_taker) {
            self.shared.queue.withdraw();
            thread.announced = false;
        }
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
            Change::RemoveWorker => self.give_up_permit(index),
            Change::Tidy => {}
        }
        Swap::Won
    }

    pub(super) fn refuse_spawn(&mut self, index: usize) -> Event {
        self.shared.left.spawn_failures.spend();
        self.shared.stall_excused = true;
        self.threads[index].refused = true;
        Event::Spawned(Spawn::Refused)
    }

    /// Adds a worker, and moves to it what it inherits from its starter.
    pub(super) fn start_worker(&mut self, index: usize, start: Start) {
        let mut worker = Thread::new(self.scenario, Role::Worker, start);
        (worker.has_hold, worker.owes_hook) = (self.has_holds(), self.has_holds());
        let starter = &mut self.threads[index];
        worker.stage = Stage::Calling;
        worker.holds_count = starter.holds_count;
        starter.give_up_permit();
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

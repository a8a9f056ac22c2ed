//! The contract between the machines and an executor.

use core::any::Any;

use crate::{
    Admit, Change, Ctl, Event, Patience, Peek, Push, Run, RunState, Sizes, Spawn, Start, Swap,
    Take, Terms, Until, Wait,
};

/// One thread's access to a pool, for the effects that never wait.
///
/// A host value serves one call or one worker. It has two slots: the *submitted* task, which
/// `execute` is trying to place, and the *current* task, which was taken to be run. A submitter
/// uses both when it must run a task because no worker will start.
///
/// Every method is one atomic action, and all threads agree on the order of these actions. One lock
/// around the word and the queue gives that, and so does a lock around the queue with `SeqCst`
/// accesses to the word. [`Occupancy`](crate::Occupancy) defines the queue's answers.
///
/// # The contract
///
/// The clauses cover this trait, [`BlockingHost`] and [`AsyncHost`]. `ctlpool_model::kit` tests a
/// host against them, and names the one that is broken.
///
/// | Clause | The host promises |
/// |---|---|
/// | `one-instant` | `load` returns the word and the sizes as they both were at one instant. |
/// | `atomic-cas` | `compare_exchange` compares and stores in one action, says whether it stored, and does not fail for ever. |
/// | `exact-answers` | `push` and `peek` answer as `Occupancy` does. |
/// | `oldest-first` | Tasks are taken, displaced and drained in the order of their pushes. |
/// | `sticky-close` | After `close`, every `push` and every take from an empty queue answers `Closed`. Only `push_owed` gets past. |
/// | `no-lost-task` | A task is in exactly one place until it is run, displaced or handed back. |
/// | `task-wins` | `take` returns a queued task in preference to every other answer. |
/// | `patience` | A poll never waits, and only `KeepAlive` times out, once the keep-alive time has passed. |
/// | `wake-takers` | No taker goes on waiting while the queue has a task or is closed. |
/// | `wake-submitters` | No submitter goes on waiting while a push would not be full or its `Until` is met. |
/// | `wake-on-resize` | After `wake`, no taker waits whose last load returned other sizes. |
/// | `worker-runs` | After `Spawn::Started`, a worker runs `RunWorker` to its end. |
/// | `count-returned` | A failed start answers `Spawn::Refused` and changes nothing, so the core gives the count back. |
/// | `outside-locks` | A task may call into its pool. |
/// | `panic-contained` | `run_task` and `on_terminated` return even if the user's code panics. |
/// | `no-gridlock` | No thread goes on waiting in `wait_or_exceed` while `Census::wait_for_room` answers `Exceed`. |
///
/// # A pool that its own tasks use
///
/// The provided methods suit a host that submits only with [`Execute::new`](crate::Execute::new).
/// Each further feature needs some of them, and [`Census`](crate::Census) gives their answers.
///
/// | Feature | Implement |
/// |---|---|
/// | A task waits for room: [`Terms::Task`], [`Terms::Guest`] | `wait_or_exceed` |
/// | A task joins another: [`Join`](crate::Join) | `claim` |
/// | Tasks submit while the pool ends: [`Shutdown::FINISH`](crate::Shutdown::FINISH) | `close_if_idle` |
/// | Scopes: [`Terms::Awaited`] | `push_owed`, `wait_or_exceed`, `compare_exchange_guarded` |
/// | Helpers: [`Terms::Help`] | `push_owed`, `compare_exchange_guarded` |
/// | Timers: [`Defer`](crate::Defer), [`Terms::Due`] | `defer`, `end_deferral`, `push_owed`, `compare_exchange_guarded` |
/// | Hooks that termination waits for | `hold`, `end_hold`, `compare_exchange_guarded` |
///
/// A host with these features keeps their clauses too. The kit checks those that you `require`.
///
/// | Clause | The host promises |
/// |---|---|
/// | `claim-once` | `claim` takes the joined task, and no other, if it is queued, in one action. |
/// | `close-if-idle` | `close_if_idle` closes the queue exactly if `Census::has_finished`, in one action. |
/// | `owed-tasks` | `push_owed` answers as `Census::queue_for_owed` does, and a queued task holds back `Change::Tidy`. |
/// | `deferrals` | `defer` counts a task unless the queue is closed, which holds back `Change::Tidy` until `end_deferral`. |
/// | `holds` | Each `hold`, and each worker that starts, holds back `Change::Tidy` until its `end_hold`. |
///
/// A host for a scheduler with strict priorities keeps one more, which the kit checks if you `require` it.
///
/// | Clause | The host promises |
/// |---|---|
/// | `real-time` | A caller that is preempted while it holds no lock keeps no other caller's task from an idle worker. |
///
/// The kit also replays whole pools of a host that passes [`trace`](Self::trace) on to it.
///
/// | Clause | The host promises |
/// |---|---|
/// | `conformance` | What `trace` is told is a run of the transition system that `ctlpool-prove` proves correct. |
pub trait Host {
    /// Returns `ctl` and the sizes as they both were at one instant. The word begins as
    /// [`Ctl::INITIAL`].
    fn load(&mut self) -> (Ctl, Sizes);

    /// Stores `new` if the word is `current`, and says whether it did. It may fail for no reason,
    /// but not for ever. A change can end a wait for room, so it wakes those who wait.
    fn compare_exchange(&mut self, current: Ctl, new: Ctl) -> bool;

    /// Offers the submitted task to the queue, and keeps it if it is refused. A queued task wakes a
    /// taker.
    ///
    /// The proof also covers a host that keeps one slot for a submitter that has waited long, and one that
    /// answers [`Push::Full`] where it may displace no waiting task, say because all are more urgent.
    fn push(&mut self, admit: Admit) -> Push;

    /// Adds a taker. That makes room, so it wakes those who wait for room.
    ///
    /// A worker's next effect is always its take. So if a task is queued, a worker's host may take
    /// it here, and only report it in `take`. Any other caller may yet withdraw.
    fn announce(&mut self);

    /// Removes a taker.
    fn withdraw(&mut self);

    /// Looks at the queue.
    fn peek(&mut self) -> Peek;

    /// Closes the queue for good, and wakes everyone who waits.
    fn close(&mut self);

    /// Removes all queued tasks and keeps them, in order, for the caller.
    fn drain(&mut self);

    /// Wakes everyone who waits, after a change of sizes. A worker whose last load returned other
    /// sizes must not go on waiting in `take`, nor begin to.
    fn wake(&mut self);

    /// Starts a worker that runs [`RunWorker::new(start)`](crate::RunWorker::new) to its end. With
    /// [`Start::WithTask`], the submitted task becomes that worker's current task; it stays here if
    /// the worker is refused.
    fn spawn(&mut self, start: Start) -> Spawn;

    /// Runs the termination hook. It must return, also if the hook panics.
    fn on_terminated(&mut self) {}

    /// As `compare_exchange`, but answers [`Swap::Held`], in the same action, where
    /// [`Census::holds_back`](crate::Census::holds_back) says so.
    fn compare_exchange_guarded(&mut self, _change: Change, current: Ctl, new: Ctl) -> Swap {
        if self.compare_exchange(current, new) {
            Swap::Won
        } else {
            Swap::Lost
        }
    }

    /// As `push`, on [`Census::queue_for_owed`](crate::Census::queue_for_owed).
    fn push_owed(&mut self, admit: Admit) -> Push {
        self.push(admit)
    }

    /// Makes the task that this thread joins the current task, if it is queued. That makes room, so
    /// it wakes those who wait for room. Otherwise it answers [`Take::Empty`].
    fn claim(&mut self) -> Take {
        Take::Empty
    }

    /// As `close`, if [`Census::has_finished`](crate::Census::has_finished). The provided method
    /// waits only until the pool is shut down, so finishing is then a graceful shutdown.
    fn close_if_idle(&mut self) {
        // A worker can see the mark of finishing before the run state has advanced.
        if self.load().0.run_state() > RunState::Running {
            self.close();
        }
    }

    /// Adds a hold. So does a `spawn` that succeeds, for its worker.
    fn hold(&mut self) {}

    /// Runs the hook that this thread owes, outside every lock, and then removes its hold.
    fn end_hold(&mut self) {}

    /// Counts a deferred task and answers [`Push::Queued`], unless the queue is closed.
    fn defer(&mut self) -> Push {
        Push::Closed
    }

    /// Stops counting a deferred task.
    fn end_deferral(&mut self) {}

    /// The drivers call this with a machine's state before its effect, and again with the answer. A host
    /// under test passes both on to a log, which is then replayed against the proof's transition system.
    #[inline(always)]
    fn trace(&mut self, _state: &dyn Any, _answer: Option<Event>) {}
}

/// The effects that wait, for a host on threads.
pub trait BlockingHost: Host {
    /// Waits until the queue has a task or is closed, or patience ends. Then, in one action,
    /// removes a taker and makes the oldest task, if there is one, the current task. A task always
    /// wins over a timeout, a wake-up and closure.
    ///
    /// After [`Take::Empty`] or [`Take::TimedOut`], a worker's host may go on counting that worker
    /// as a taker until it announces again or gives back its permit. If a push has counted on it
    /// meanwhile, its retiring `compare_exchange_guarded` must answer [`Swap::Held`].
    fn take(&mut self, patience: Patience) -> Take;

    /// Waits until a push with [`Admit::IfRoom`] would not be full, or [`Until::is_met`]. It may
    /// return early.
    fn wait_for_room(&mut self, until: Until) -> Wait;

    /// Waits until [`Census::wait_for_room`](crate::Census::wait_for_room) has an answer. It may
    /// return early with [`Wait::Retry`]. Only an elastic queue may answer [`Wait::Exceed`] sooner, as the
    /// provided method does at once.
    fn wait_or_exceed(&mut self, _terms: Terms, _until: Until) -> Wait {
        Wait::Exceed
    }

    /// Runs the current task, outside every lock. It must return, also if the task panics.
    fn run_task(&mut self) -> Run;
}

/// The effects that wait, for a host on an async runtime. The contract is [`BlockingHost`]'s.
pub trait AsyncHost: Host {
    /// As [`BlockingHost::take`].
    fn take(&mut self, patience: Patience) -> impl Future<Output = Take>;

    /// As [`BlockingHost::wait_for_room`].
    fn wait_for_room(&mut self, until: Until) -> impl Future<Output = Wait>;

    /// As [`BlockingHost::wait_or_exceed`].
    fn wait_or_exceed(&mut self, _terms: Terms, _until: Until) -> impl Future<Output = Wait> {
        core::future::ready(Wait::Exceed)
    }

    /// As [`BlockingHost::run_task`].
    fn run_task(&mut self) -> impl Future<Output = Run>;
}

//! The loops that run a machine on a host.

use crate::{
    AsyncHost, BlockingHost, Ctl, Effect, Event, Host, Machine, Patience, Seen, Step, Swap, Terms,
    Until,
};

/// Runs `machine` to its end, blocking this thread where the protocol waits.
#[inline]
pub fn drive<M: Machine>(machine: M, host: &mut (impl BlockingHost + ?Sized)) -> M::Outcome {
    Driver::new().finish(machine, host)
}

/// [`drive`], a step at a time, for hot paths.
///
/// In a loop, each step looks up its state, its effect and its next state at run time. Given a
/// constant state, [`step`](Self::step) compiles to that one effect and its tests. So a host can
/// spell out the usual path, and leave the rest to [`finish`](Self::finish). That names inner
/// states, which are [not stable](crate#what-is-stable): pin this crate's version.
///
/// ```
/// use ctlpool_core::*;
///
/// fn execute(host: &mut impl BlockingHost) -> Executed {
///     const ENQUEUE: Execute = Execute::Enqueue(Terms::Outside(Policy::Block));
///     let mut driver = Driver::new();
///     let mut position = driver.step(Execute::new(Policy::Block), host);
///     if let Step::Next(ENQUEUE) = position {
///         position = driver.step(ENQUEUE, host);
///     }
///     match position {
///         Step::Next(state) => driver.finish(state, host),
///         Step::Done(executed) => executed,
///     }
/// }
/// ```
#[derive(Debug)]
pub struct Driver {
    /// What the next CAS expects.
    loaded: Ctl,
}

impl Driver {
    /// A driver for one machine.
    #[inline(always)]
    pub const fn new() -> Self {
        Self {
            loaded: Ctl::INITIAL,
        }
    }

    /// Takes one step from `state`: a machine's first state, or the one that the last step led to.
    #[inline(always)]
    pub fn step<M: Machine>(
        &mut self,
        state: M,
        host: &mut (impl BlockingHost + ?Sized),
    ) -> Step<M, M::Outcome> {
        host.trace(&state, None);
        let event = match perform(state.effect(), &mut self.loaded, host) {
            Performed::Now(event) => event,
            Performed::Take(patience) => Event::Took(host.take(patience)),
            Performed::WaitForRoom(until) => Event::Waited(host.wait_for_room(until)),
            Performed::WaitOrExceed(terms, until) => {
                Event::Waited(host.wait_or_exceed(terms, until))
            }
            Performed::RunTask => Event::Ran(host.run_task()),
        };
        host.trace(&state, Some(event));
        answer(state, event)
    }

    /// Takes the steps that are left, from `state`.
    #[inline(never)]
    pub fn finish<M: Machine>(
        mut self,
        mut state: M,
        host: &mut (impl BlockingHost + ?Sized),
    ) -> M::Outcome {
        loop {
            match self.step(state, host) {
                Step::Next(next) => state = next,
                Step::Done(outcome) => return outcome,
            }
        }
    }
}

impl Default for Driver {
    fn default() -> Self {
        Self::new()
    }
}

/// Runs `machine` to its end, awaiting where the protocol waits.
///
/// The future may be dropped before its first poll or while it waits for room. Anywhere else it
/// holds a permit, and the pool would never terminate.
pub async fn drive_async<M: Machine>(mut machine: M, host: &mut impl AsyncHost) -> M::Outcome {
    let mut loaded = Ctl::INITIAL;
    loop {
        host.trace(&machine, None);
        let event = match perform(machine.effect(), &mut loaded, host) {
            Performed::Now(event) => event,
            Performed::Take(patience) => Event::Took(host.take(patience).await),
            Performed::WaitForRoom(until) => Event::Waited(host.wait_for_room(until).await),
            Performed::WaitOrExceed(terms, until) => {
                Event::Waited(host.wait_or_exceed(terms, until).await)
            }
            Performed::RunTask => Event::Ran(host.run_task().await),
        };
        host.trace(&machine, Some(event));
        match answer(machine, event) {
            Step::Next(next) => machine = next,
            Step::Done(outcome) => return outcome,
        }
    }
}

/// An effect's result, or the wait that is left to the caller.
#[repr(u8)] // As for `Event`.
enum Performed {
    Now(Event),
    Take(Patience),
    WaitForRoom(Until),
    WaitOrExceed(Terms, Until),
    RunTask,
}

#[inline(always)]
fn perform(effect: Effect, loaded: &mut Ctl, host: &mut (impl Host + ?Sized)) -> Performed {
    use Performed::Now;
    match effect {
        Effect::Take(patience) => return Performed::Take(patience),
        Effect::WaitForRoom(until) => return Performed::WaitForRoom(until),
        Effect::WaitOrExceed(terms, until) => return Performed::WaitOrExceed(terms, until),
        Effect::RunTask => return Performed::RunTask,
        Effect::Load => {
            let (ctl, sizes) = host.load();
            *loaded = ctl;
            return Now(Event::Loaded(Seen::new(ctl, sizes)));
        }
        Effect::Cas(cas) => {
            let new = cas.apply(*loaded);
            let won = new.is_some_and(|new| host.compare_exchange(*loaded, new));
            return Now(Event::Swapped(if won { Swap::Won } else { Swap::Lost }));
        }
        Effect::Push(admit) => return Now(Event::Pushed(host.push(admit))),
        Effect::GuardedCas(cas) => {
            let swap = |new| host.compare_exchange_guarded(cas.change, *loaded, new);
            return Now(Event::Swapped(cas.apply(*loaded).map_or(Swap::Lost, swap)));
        }
        Effect::PushOwed(admit) => return Now(Event::Pushed(host.push_owed(admit))),
        Effect::Claim => return Now(Event::Took(host.claim())),
        Effect::Defer => return Now(Event::Pushed(host.defer())),
        Effect::Peek => return Now(Event::Peeked(host.peek())),
        Effect::Spawn(start) => return Now(Event::Spawned(host.spawn(start))),
        Effect::ReleaseCount => update(host, Ctl::with_worker_removed),
        Effect::Advance(state) => update(host, |ctl| Some(ctl.advanced_to(state))),
        Effect::Announce => host.announce(),
        Effect::Withdraw => host.withdraw(),
        Effect::Close => host.close(),
        Effect::CloseIfIdle => host.close_if_idle(),
        Effect::Hold => host.hold(),
        Effect::EndHold => host.end_hold(),
        Effect::EndDeferral => host.end_deferral(),
        Effect::Drain => host.drain(),
        Effect::Wake => host.wake(),
        Effect::OnTerminated => host.on_terminated(),
    }
    Now(Event::Done)
}

/// Applies `change` to the word in one atomic action.
fn update(host: &mut (impl Host + ?Sized), change: impl Fn(Ctl) -> Option<Ctl>) {
    loop {
        let (current, _) = host.load();
        if change(current).is_none_or(|new| host.compare_exchange(current, new)) {
            return;
        }
    }
}

#[inline(always)]
fn answer<M: Machine>(machine: M, event: Event) -> Step<M, M::Outcome> {
    // The event has the kind that the effect named, so no machine of this crate refuses it. Staying
    // in the same state keeps panic code out of embedders' binaries.
    let stepped = machine.step(event);
    debug_assert!(stepped.is_ok(), "{machine:?} refused {event:?}");
    stepped.unwrap_or(Step::Next(machine))
}

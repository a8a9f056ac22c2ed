//! The states of both protocols as one type, and the seam where a fault can be planted.

use std::any::Any;

use ctlpool_core::{
    AddWorker, Added, Defer, Event, Execute, Executed, Join, LetGo, Machine, Resize, RunWorker,
    Shutdown, Step, TryTerminate, WrongEvent,
};

use crate::Action;
use crate::jdk::{self, Machine as _};

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Outcome {
    /// The result of `execute`.
    Executed(Executed),
    /// Whether a prestart started a worker.
    Prestarted(bool),
    /// Whether a task was deferred.
    Deferred(bool),
    /// The call has no result.
    Returned,
}

impl Outcome {
    fn added(added: Added) -> Self {
        Self::Prestarted(added == Added::Started)
    }

    fn returned((): ()) -> Self {
        Self::Returned
    }
}

macro_rules! places {
    ($($(#[$doc:meta])* $variant:ident($machine:ty) => $outcome:path,)*) => {
        /// Where a thread is: the call that it is making, and its state in that call's machine.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Place {
            $($(#[$doc])* $variant($machine),)*
        }

        impl Place {
            /// The place of a machine's state, as [`Host::trace`](ctlpool_core::Host::trace) gets it.
            pub fn of(state: &dyn Any) -> Option<Self> {
                None$(.or_else(|| state.downcast_ref().copied().map(Self::$variant)))*
            }

            /// The machine's own `effect`.
            pub fn action(self) -> Action {
                match self {
                    $(Self::$variant(machine) => machine.effect().into(),)*
                }
            }

            /// The machine's own `step`.
            pub fn step(self, event: Event) -> Result<Step<Self, Outcome>, WrongEvent> {
                Ok(match self {
                    $(Self::$variant(machine) => machine
                        .step(event)?
                        .nest(Self::$variant, |outcome| Step::Done($outcome(outcome))),)*
                })
            }
        }
    };
}

places! {
    /// A submitter.
    Execute(Execute) => Outcome::Executed,
    /// A worker.
    Worker(RunWorker) => Outcome::returned,
    /// A thread that prestarts a worker.
    Prestart(AddWorker) => Outcome::added,
    /// A thread that shuts the pool down.
    Shutdown(Shutdown) => Outcome::returned,
    /// A thread that changes the sizes.
    Resize(Resize) => Outcome::returned,
    /// A thread that removes queued tasks.
    Cancel(TryTerminate) => Outcome::returned,
    /// A task that joins another.
    Join(Join) => Outcome::returned,
    /// A thread that defers a task.
    Defer(Defer) => Outcome::Deferred,
    /// A thread that ends a deferral.
    LetGo(LetGo) => Outcome::returned,
    /// A submitter in Java.
    JdkExecute(jdk::Execute) => Outcome::Executed,
    /// A worker in Java.
    JdkWorker(jdk::RunWorker) => Outcome::returned,
    /// A thread that prestarts a worker in Java.
    JdkPrestart(jdk::AddWorker) => Outcome::Prestarted,
    /// A thread that shuts the pool down in Java.
    JdkShutdown(jdk::Shutdown) => Outcome::returned,
    /// A thread that removes queued tasks in Java.
    JdkCancel(jdk::TryTerminate) => Outcome::returned,
}

/// The step functions that a [`World`](crate::World) runs. Override one to plant a fault.
///
/// ```
/// use ctlpool_core::{Event, Execute, Executed, Sizes, Step, WrongEvent};
/// use ctlpool_model::{Outcome, Place, Property, Scenario, Search, Steps};
///
/// /// A submitter that returns straight after its push.
/// struct NoRecheck;
///
/// impl Steps for NoRecheck {
///     fn step(&self, place: Place, event: Event) -> Result<Step<Place, Outcome>, WrongEvent> {
///         Ok(match place.step(event)? {
///             Step::Next(Place::Execute(Execute::Ensure(_))) => {
///                 Step::Done(Outcome::Executed(Executed::Accepted))
///             }
///             step => step,
///         })
///     }
/// }
///
/// let scenario = Scenario { tasks: 2, ..Scenario::new(Sizes::new(0, 1)?) };
/// let report = Search::new(&scenario)?.steps(&NoRecheck).run();
/// assert_eq!(report.verdict.violated(), Some(Property::NoStrandedTask));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Steps {
    /// What a thread does at `place`.
    fn action(&self, place: Place) -> Action {
        place.action()
    }

    /// Where `event` leads from `place`.
    fn step(&self, place: Place, event: Event) -> Result<Step<Place, Outcome>, WrongEvent> {
        place.step(event)
    }
}

/// The step functions as they are.
#[derive(Clone, Copy, Debug)]
pub struct Shipped;

impl Steps for Shipped {}

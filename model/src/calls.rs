//! The one list of the ways into a protocol. The explorer, the fuzzer, the prover and the generated
//! diagrams all start their threads from it.
//!
//! ```
//! use ctlpool_model::calls::{Call, Holding};
//! use ctlpool_model::Protocol;
//!
//! let from_tasks = Call::all(Protocol::Ctlpool).filter(|call| call.holding() == Holding::Permit);
//! assert_eq!(from_tasks.count(), 7);
//! ```

use ctlpool_core::shutdown::Mode;
use ctlpool_core::{
    AddWorker, Defer, Execute, Join, LetGo, Policy, Resize, RunWorker, Shutdown, Start, Terms,
    TryTerminate,
};

use crate::{Place, Protocol, jdk};

/// A call into a pool. Any number of threads may begin it at any time, if they have what it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Call {
    /// Submit a task.
    Execute(Terms),
    /// Start an idle core worker.
    Prestart,
    /// Start an idle worker, up to max.
    Surplus,
    /// Shut the pool down, or with [`Mode::Finish`] drop it.
    Shutdown(Mode),
    /// Remove queued tasks.
    Cancel,
    /// Change the sizes or the queue's bound.
    Resize,
    /// Join a task of the same pool, from a task.
    Join,
    /// Defer a task, from outside.
    Defer,
    /// Defer a task, from a task.
    DeferFromTask,
    /// End a deferral. The host is bound to make this call for each deferral, in the end.
    EndDeferral,
}

/// What a caller does before its machine takes over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Occasion {
    /// Nothing.
    Call,
    /// It brings a task.
    Submit,
    /// It removes any number of queued tasks.
    Remove,
    /// It stores any valid sizes, which keep the mark of finishing, and any bound for the queue.
    Resize,
    /// It stores the current sizes with the mark of finishing.
    Finish,
}

/// What a caller has when it begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Holding {
    /// Nothing.
    Nothing,
    /// A permit. The call is made by a task, so its thread is at `RunTask` in another machine, and
    /// goes on from there once the call has ended.
    Permit,
    /// A deferral that `Defer` accepted. Only [`Call::EndDeferral`] ends it.
    Deferral,
}

impl Call {
    /// Every call that `protocol` has.
    pub fn all(protocol: Protocol) -> impl Iterator<Item = Self> {
        let others = [
            Self::Prestart,
            Self::Surplus,
            Self::Shutdown(Mode::Graceful),
            Self::Shutdown(Mode::Now),
            Self::Shutdown(Mode::Finish),
            Self::Cancel,
            Self::Resize,
            Self::Join,
            Self::Defer,
            Self::DeferFromTask,
            Self::EndDeferral,
        ];
        let calls = Terms::ALL.map(Self::Execute).into_iter().chain(others);
        calls.filter(move |call| call.first(protocol).is_some())
    }

    /// The first state of its machine. `None` if `protocol` has no such call.
    pub fn first(self, protocol: Protocol) -> Option<Place> {
        match protocol {
            Protocol::Ctlpool => Some(self.in_ctlpool()),
            Protocol::Jdk => self.in_jdk(),
        }
    }

    /// What its caller does first.
    pub const fn occasion(self) -> Occasion {
        match self {
            Self::Execute(_) => Occasion::Submit,
            Self::Cancel => Occasion::Remove,
            Self::Resize => Occasion::Resize,
            Self::Shutdown(Mode::Finish) => Occasion::Finish,
            Self::Shutdown(Mode::Graceful | Mode::Now)
            | Self::Prestart
            | Self::Surplus
            | Self::Join
            | Self::Defer
            | Self::DeferFromTask
            | Self::EndDeferral => Occasion::Call,
        }
    }

    /// What its caller must have.
    pub const fn holding(self) -> Holding {
        match self {
            // Spelled out, since `Terms::hold_permit` is among the code that is judged.
            Self::Execute(Terms::Task(_) | Terms::Awaited | Terms::Help)
            | Self::Join
            | Self::DeferFromTask => Holding::Permit,
            Self::Execute(Terms::Due) | Self::EndDeferral => Holding::Deferral,
            Self::Execute(_)
            | Self::Prestart
            | Self::Surplus
            | Self::Shutdown(_)
            | Self::Cancel
            | Self::Resize
            | Self::Defer => Holding::Nothing,
        }
    }

    const fn in_ctlpool(self) -> Place {
        match self {
            Self::Execute(terms) => Place::Execute(Execute::on(terms)),
            Self::Prestart => Place::Prestart(AddWorker::prestart()),
            Self::Surplus => Place::Prestart(AddWorker::surplus()),
            Self::Shutdown(Mode::Graceful) => Place::Shutdown(Shutdown::GRACEFUL),
            Self::Shutdown(Mode::Now) => Place::Shutdown(Shutdown::NOW),
            Self::Shutdown(Mode::Finish) => Place::Shutdown(Shutdown::FINISH),
            Self::Cancel => Place::Cancel(TryTerminate::START),
            Self::Resize => Place::Resize(Resize::START),
            Self::Join => Place::Join(Join::START),
            Self::Defer => Place::Defer(Defer::OUTSIDE),
            Self::DeferFromTask => Place::Defer(Defer::TASK),
            Self::EndDeferral => Place::LetGo(LetGo::DEFERRAL),
        }
    }

    fn in_jdk(self) -> Option<Place> {
        let execute = |handler| Place::JdkExecute(jdk::Execute::new(handler));
        Some(match self {
            Self::Execute(Terms::Outside(Policy::Refuse)) => execute(jdk::Handler::Refuse),
            Self::Execute(Terms::Outside(Policy::DiscardOldest)) => {
                execute(jdk::Handler::DiscardOldest)
            }
            Self::Prestart => Place::JdkPrestart(jdk::AddWorker::prestart()),
            Self::Shutdown(Mode::Graceful) => Place::JdkShutdown(jdk::Shutdown::GRACEFUL),
            Self::Shutdown(Mode::Now) => Place::JdkShutdown(jdk::Shutdown::NOW),
            Self::Cancel => Place::JdkCancel(jdk::TryTerminate::START),
            Self::Execute(_)
            | Self::Surplus
            | Self::Shutdown(Mode::Finish)
            | Self::Resize
            | Self::Join
            | Self::Defer
            | Self::DeferFromTask
            | Self::EndDeferral => return None,
        })
    }
}

/// Where a new worker begins. It inherits its starter's permit, and gets a hold.
pub const fn worker(protocol: Protocol, start: Start) -> Place {
    match protocol {
        Protocol::Ctlpool => Place::Worker(RunWorker::new(start)),
        Protocol::Jdk => Place::JdkWorker(jdk::RunWorker::new(start)),
    }
}

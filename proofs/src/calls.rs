//! Where threads enter a protocol.

use ctlpool_core::{AddWorker, Execute, Policy, Resize, RunWorker, Shutdown, Start, TryTerminate};
use ctlpool_model::{Place, Protocol, jdk};

/// What a caller does before its machine takes over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Occasion {
    /// Nothing.
    Call,
    /// It brings a task.
    Submit,
    /// It removes any number of queued tasks.
    Remove,
    /// It stores any valid sizes.
    Resize,
}

/// The calls that any number of threads may begin at any time.
pub(crate) fn calls(protocol: Protocol) -> Vec<(Occasion, Place)> {
    use Occasion::{Call, Remove, Submit};
    match protocol {
        Protocol::Ctlpool => vec![
            (Submit, Place::Execute(Execute::new(Policy::Refuse))),
            (Submit, Place::Execute(Execute::new(Policy::Block))),
            (Submit, Place::Execute(Execute::new(Policy::DiscardOldest))),
            (Call, Place::Prestart(AddWorker::prestart())),
            (Call, Place::Shutdown(Shutdown::GRACEFUL)),
            (Call, Place::Shutdown(Shutdown::NOW)),
            (Remove, Place::Cancel(TryTerminate::START)),
            (Occasion::Resize, Place::Resize(Resize::START)),
        ],
        Protocol::Jdk => {
            let execute = |handler| Place::JdkExecute(jdk::Execute::new(handler));
            vec![
                (Submit, execute(jdk::Handler::Refuse)),
                (Submit, execute(jdk::Handler::DiscardOldest)),
                (Call, Place::JdkPrestart(jdk::AddWorker::prestart())),
                (Call, Place::JdkShutdown(jdk::Shutdown::GRACEFUL)),
                (Call, Place::JdkShutdown(jdk::Shutdown::NOW)),
                (Remove, Place::JdkCancel(jdk::TryTerminate::START)),
            ]
        }
    }
}

/// Where a new worker begins.
pub(crate) fn worker(protocol: Protocol, start: Start) -> Place {
    match protocol {
        Protocol::Ctlpool => Place::Worker(RunWorker::new(start)),
        Protocol::Jdk => Place::JdkWorker(jdk::RunWorker::new(start)),
    }
}

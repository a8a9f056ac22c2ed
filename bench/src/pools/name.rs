//! The pools by name, and the workloads that each can do.

use std::fmt;

use clap::ValueEnum;

use crate::plan::{ID_BYTES, Kind, Plan};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PoolName {
    Ctlpool,
    Threadpool,
    Rayon,
    Tokio,
    Blocking,
    #[value(name = "rusty_pool", alias = "rusty-pool")]
    RustyPool,
    #[value(aliases = ["qubit-thread-pool", "qubit_thread_pool"])]
    Qubit,
    #[value(aliases = ["scheduled-thread-pool", "scheduled_thread_pool"])]
    Scheduled,
    Java,
    Ring,
}

impl PoolName {
    /// Whether the pool can be the best Rust peer of a row.
    pub fn is_rust_peer(self) -> bool {
        !matches!(self, Self::Ctlpool | Self::Java | Self::Ring)
    }

    /// Whether the benchmark has this kind of measurement for the pool.
    pub fn is_set_up_for(self, kind: Kind) -> bool {
        match kind {
            Kind::Scoped(_) => matches!(self, Self::Ctlpool | Self::Rayon),
            Kind::Await => matches!(self, Self::Ctlpool | Self::Tokio),
            Kind::Timers => matches!(self, Self::Ctlpool | Self::Scheduled),
            Kind::Overload => self == Self::Ctlpool,
            Kind::RoundTripMean | Kind::MixedFlood => !matches!(self, Self::Scheduled | Self::Java),
            Kind::Flood
            | Kind::RoundTrip
            | Kind::SubmitCall
            | Kind::Batch
            | Kind::Lifecycle
            | Kind::Trickle
            | Kind::Memory => self != Self::Scheduled,
        }
    }

    /// Why the pool cannot do this workload fairly, if it cannot.
    pub fn sits_out(self, plan: &Plan) -> Option<&'static str> {
        let has_bound = matches!(self, Self::Ctlpool | Self::Qubit | Self::Java | Self::Ring);
        let grows_first = matches!(
            self,
            Self::Ctlpool | Self::Tokio | Self::Blocking | Self::RustyPool
        );
        if !self.is_set_up_for(plan.kind) {
            Some("the benchmark does not measure it there")
        } else if plan.needs_bound && !has_bound {
            Some("its queue has no bound")
        } else if plan.threads_first && !grows_first {
            Some("it cannot grow from no threads before it queues")
        } else if plan.captures > ID_BYTES && matches!(self, Self::Java | Self::Ring) {
            Some("its tasks carry only an id")
        } else if plan.kind == Kind::Lifecycle && self == Self::Blocking {
            Some("it is one global pool, which cannot be built or dropped")
        } else if plan.kind == Kind::Memory && self == Self::Java {
            Some("the counting allocator cannot see the JVM's heap")
        } else {
            None
        }
    }
}

impl fmt::Display for PoolName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

//! The pools under test, behind one trait.

mod ctl;
mod peers;
mod ring;

use std::fmt;

use anyhow::{Result, bail};
use clap::ValueEnum;

use crate::measure::sample;
use crate::work::Work;
use crate::workloads::{Kind, Plan};

/// A pool as the workloads use it. A refused or failed task panics, which fails the sample.
pub trait Pool: Sync + Sized {
    type Handle;

    fn build(plan: &Plan) -> Self;

    /// Starts a task whose result nobody wants.
    fn execute<W: Work>(&self, id: u64);

    fn submit<W: Work>(&self, id: u64) -> Self::Handle;

    fn join(handle: Self::Handle) -> u64;

    /// Runs one task and waits for its result.
    fn call<W: Work>(&self, id: u64) -> u64 {
        Self::join(self.submit::<W>(id))
    }

    /// Waits for the tasks and ends the pool.
    fn close(self) {}
}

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
    Java,
    Ring,
}

impl PoolName {
    /// Whether the pool can be the best Rust peer of a row.
    pub fn is_rust_peer(self) -> bool {
        !matches!(self, Self::Ctlpool | Self::Java | Self::Ring)
    }

    /// Why the pool cannot do this workload fairly, if it cannot.
    pub fn sits_out(self, plan: &Plan) -> Option<&'static str> {
        let has_bound = matches!(self, Self::Ctlpool | Self::Qubit | Self::Java | Self::Ring);
        let grows_first = matches!(
            self,
            Self::Ctlpool | Self::Tokio | Self::Blocking | Self::RustyPool
        );
        if plan.needs_bound && !has_bound {
            Some("its queue has no bound")
        } else if plan.threads_first && !grows_first {
            Some("it cannot grow from no threads before it queues")
        } else if plan.kind == Kind::Lifecycle && self == Self::Blocking {
            Some("it is one global pool, which cannot be built or dropped")
        } else if plan.kind == Kind::Memory && self == Self::Java {
            Some("the counting allocator cannot see the JVM's heap")
        } else {
            None
        }
    }

    /// Takes one sample in this process.
    pub fn sample(self, plan: &Plan) -> Result<Vec<f64>> {
        if let Some(reason) = self.sits_out(plan) {
            bail!("{self} sits this workload out: {reason}");
        }
        match self {
            Self::Ctlpool => sample::<ctlpool::ThreadPool>(plan),
            Self::Threadpool => sample::<threadpool::ThreadPool>(plan),
            Self::Rayon => sample::<peers::Rayon>(plan),
            Self::Tokio => sample::<tokio::runtime::Runtime>(plan),
            Self::Blocking => sample::<peers::Blocking>(plan),
            Self::RustyPool => sample::<rusty_pool::ThreadPool>(plan),
            Self::Qubit => sample::<qubit_thread_pool::FixedThreadPool>(plan),
            Self::Ring => sample::<ring::Ring>(plan),
            Self::Java => bail!("Java cannot run in this process; use `--pools java --samples 1`"),
        }
    }
}

impl fmt::Display for PoolName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

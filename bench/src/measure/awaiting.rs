//! Async clients that hand blocking work to a pool.

use anyhow::Result;
use tokio::task::JoinSet;

use super::trial::{Trial, check_result, repeat};
use crate::plan::Plan;
use crate::pools::Awaits;

impl<P: Awaits> Trial<P> {
    pub fn awaiting(&mut self, plan: &Plan) -> Result<Vec<f64>> {
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        let (pool, share) = (self.pool, plan.tasks.div_ceil(plan.producers));
        let client = move || async move {
            for id in 1..=share {
                check_result(id, pool.offload(id).await)?;
            }
            Ok(())
        };
        let round = repeat(plan.time, || {
            (0..plan.producers).for_each(|_| self.given.expect(share));
            runtime.block_on(async {
                let clients: JoinSet<Result<()>> = (0..plan.producers).map(|_| client()).collect();
                clients.join_all().await.into_iter().collect()
            })
        })?;
        self.given.settle()?;
        Ok(vec![round / (share * plan.producers) as f64])
    }
}

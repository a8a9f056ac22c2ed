//! Takes the samples, each in a fresh process.

use std::collections::BTreeMap;
use std::env;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use wait_timeout::ChildExt;

use crate::plan::{Kind, Plan, Variation, cores};
use crate::pools::PoolName;
use crate::results::{Absence, Conditions, RowResult, Samples};
use crate::workloads::Workload;

const MANIFEST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
const JAVA_SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/java/Sample.java");
/// How long Java runs a workload before it is measured, at scale 1 and above.
const JAVA_WARM_UP: Duration = Duration::from_millis(600);

/// A workload, with any changes to its plan.
#[derive(Clone, Copy)]
pub struct Case {
    pub workload: &'static Workload,
    pub variation: Variation,
}

pub struct Runner {
    this_binary: PathBuf,
    java_version: Option<String>,
    passes: u32,
    scale: f64,
    time_limit: Duration,
}

impl Runner {
    /// Builds what the chosen workloads and pools need.
    pub fn prepare(
        workloads: &[&Workload],
        pools: &[PoolName],
        passes: u32,
        scale: f64,
        time_limit: Duration,
    ) -> Result<Self> {
        ensure!(
            !cfg!(debug_assertions),
            "a debug build measures nothing; add `--release`"
        );
        let this_binary = env::current_exe()?;
        let mut runner = Self {
            this_binary,
            java_version: None,
            passes,
            scale,
            time_limit,
        };
        if workloads
            .iter()
            .any(|workload| workload.plan.kind == Kind::Memory)
        {
            runner.build_counted()?;
        }
        if pools.contains(&PoolName::Java) {
            runner.java_version = compile_java(&runner.java_classes())?;
        }
        Ok(runner)
    }

    pub fn conditions(&self, variation: Variation) -> Conditions {
        Conditions {
            cores: cores(),
            samples: self.passes,
            scale: self.scale,
            changes: variation.arguments(),
            java: self.java_version.clone(),
        }
    }

    fn java_classes(&self) -> PathBuf {
        self.this_binary.with_file_name("java-classes")
    }

    /// `cargo run` builds only the binary that it runs.
    fn build_counted(&self) -> Result<()> {
        let target = self
            .this_binary
            .ancestors()
            .nth(2)
            .context("no target directory")?;
        let status = Command::new(env!("CARGO"))
            .args(["build", "--quiet", "--release", "--bin", "counted"])
            .args(["--manifest-path", MANIFEST, "--target-dir"])
            .arg(target)
            .status()
            .context("starting cargo")?;
        ensure!(status.success(), "building the `counted` binary failed");
        Ok(())
    }

    /// The pools take turns, and a different one starts each pass, so that drift favours none.
    pub fn run(&self, case: Case, pools: &[PoolName]) -> Result<Vec<RowResult>> {
        let mut all = BTreeMap::new();
        let mut order = pools.to_vec();
        order.retain(|pool| pool.is_set_up_for(case.workload.plan.kind));
        for _ in 0..self.passes {
            for &pool in &order {
                let samples = all.entry(pool).or_insert_with(|| self.admit(case, pool));
                if let Ok(taken) = samples {
                    match self.sample(case, pool)? {
                        Ok(measurements) => taken.push(measurements),
                        // A median of only the samples that ended well would flatter the pool.
                        Err(absence) => *samples = Err(absence),
                    }
                }
            }
            if !order.is_empty() {
                order.rotate_left(1);
            }
        }
        Ok(RowResult::all(case.workload, &all))
    }

    fn plan(&self, case: Case) -> Plan {
        case.workload.plan.varied(self.scale, case.variation)
    }

    fn admit(&self, case: Case, pool: PoolName) -> Samples {
        if pool == PoolName::Java && self.java_version.is_none() {
            return Err(Absence::SatOut(
                "`java` and `javac` are not both on the PATH",
            ));
        }
        match pool.sits_out(&self.plan(case)) {
            Some(reason) => Err(Absence::SatOut(reason)),
            None => Ok(Vec::new()),
        }
    }

    fn sample(&self, case: Case, pool: PoolName) -> Result<Result<Vec<f64>, Absence>> {
        let mut command = self.command(case, pool);
        let spawned = command.stdout(Stdio::piped()).spawn();
        let mut child = spawned.with_context(|| format!("starting {command:?}"))?;
        let Some(status) = child.wait_timeout(self.time_limit)? else {
            child.kill()?;
            child.wait()?;
            return Ok(Err(Absence::TimedOut(self.time_limit.as_secs())));
        };
        if !status.success() {
            return Ok(Err(Absence::Failed(status.to_string())));
        }
        let output = io::read_to_string(child.stdout.context("no pipe from the sample")?)?;
        let measurements = serde_json::from_str::<Vec<f64>>(&output).ok();
        Ok(measurements
            .filter(|measurements| measurements.len() == case.workload.rows.len())
            .ok_or_else(|| Absence::Failed(format!("it printed {output:?}"))))
    }

    fn command(&self, case: Case, pool: PoolName) -> Command {
        let plan = self.plan(case);
        if pool == PoolName::Java {
            let warm_up = JAVA_WARM_UP.mul_f64(self.scale.min(1.0));
            let mut java = Command::new("java");
            // The throughput collector, and a heap that never has to grow.
            java.args(["-XX:+UseParallelGC", "-Xms256m", "-Xmx256m", "-cp"])
                .arg(self.java_classes())
                .arg(format!("-Dkind={:?}", plan.kind))
                .arg(format!("-Dsteps={}", plan.steps()))
                .arg(format!("-Dproducers={}", plan.producers))
                .arg(format!("-Dworkers={}", plan.workers))
                .arg(format!("-Dcapacity={}", plan.capacity))
                .arg(format!("-Dneighbours={}", plan.neighbours.count()))
                .arg(format!("-Dtasks={}", plan.tasks))
                .arg(format!("-Dnanos={}", plan.time.as_nanos()))
                .arg(format!("-DwarmUpNanos={}", warm_up.as_nanos()))
                .arg("Sample");
            return java;
        }
        let mut rust = Command::new(if plan.kind == Kind::Memory {
            self.this_binary.with_file_name("counted")
        } else {
            self.this_binary.clone()
        });
        rust.args(["sample", case.workload.name, &pool.to_string()]);
        rust.args(["--scale", &self.scale.to_string()]);
        rust.args(case.variation.arguments());
        rust
    }
}

/// Returns Java's version, or `None` if there is no JDK.
fn compile_java(classes: &Path) -> Result<Option<String>> {
    let outputs = Command::new("java")
        .arg("--version")
        .output()
        .and_then(|version| {
            let compiled = Command::new("javac")
                .arg("-d")
                .arg(classes)
                .arg(JAVA_SOURCE)
                .status()?;
            Ok((version, compiled))
        });
    match outputs {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outputs => {
            let (version, compiled) = outputs.context("starting Java")?;
            ensure!(
                compiled.success(),
                "compiling {JAVA_SOURCE} failed; it needs JDK 17 or later"
            );
            let version = String::from_utf8_lossy(&version.stdout);
            Ok(Some(version.lines().next().unwrap_or("Java").to_owned()))
        }
    }
}

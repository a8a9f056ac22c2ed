//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Parser;
use ctlpool_core::{Growth, Policy, Sizes};
use ctlpool_model::suite::{self, Depth, Group};
use ctlpool_model::{Budget, Limits, Protocol, Scenario, Shutdowns};

/// Checks the thread pool's protocol under every schedule.
///
/// With no scenario flag it checks the built-in suite.
#[derive(Debug, Parser)]
#[command(
    name = "ctlpool-check",
    version,
    allow_negative_numbers = true,
    after_help = "Exit status: 0 holds, 1 violated, 2 bad arguments, 3 a limit was reached."
)]
pub struct Args {
    /// Whose steps to check: ctlpool, or jdk for Java's own
    #[arg(long, value_name = "P", default_value = "ctlpool", value_parser = protocol)]
    pub protocol: Protocol,

    #[command(flatten, next_help_heading = "One scenario")]
    scenario: Option<ScenarioArgs>,

    /// Which suite: quick, standard or deep [default: standard]
    #[arg(long, value_name = "S", value_parser = depth, conflicts_with = "ScenarioArgs", help_heading = "The suite")]
    suite: Option<Depth>,
    /// Check only the Ith of N parts, counting from 1
    #[arg(long, value_name = "I/N", value_parser = shard, conflicts_with = "ScenarioArgs", help_heading = "The suite")]
    shard: Option<(usize, usize)>,
    /// Print each scenario's flags, and check nothing
    #[arg(long, conflicts_with_all = ["json", "junit", "mermaid"], help_heading = "The suite")]
    pub list: bool,

    /// How many threads search [default: one for each core]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    pub jobs: Option<NonZeroUsize>,
    /// Take every step in every order: the same verdict, much more slowly
    #[arg(long, help_heading = "Limits")]
    pub no_reduction: bool,
    /// The most states for one search
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_states: Option<NonZeroUsize>,
    /// The most memory for one search, in MiB
    #[arg(
        long,
        value_name = "MIB",
        default_value = "2048",
        help_heading = "Limits"
    )]
    max_memory: NonZeroUsize,

    /// Print one JSON object
    #[arg(long, help_heading = "Output")]
    pub json: bool,
    /// Print a trace as a Mermaid sequence diagram, not as a table
    #[arg(long, conflicts_with = "json", help_heading = "Output")]
    pub mermaid: bool,
    /// Also write a JUnit report
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub junit: Option<PathBuf>,
    /// Print the state graph of one machine, or of all, in Mermaid, and check nothing
    #[arg(
        long,
        value_name = "MACHINE",
        conflicts_with_all = ["ScenarioArgs", "suite", "shard", "list", "json", "junit"],
        help_heading = "Output"
    )]
    pub graph: Option<Option<String>>,
    /// Run the fuzzer's inputs in this folder, and print which of the machines' transitions they take
    #[arg(
        long,
        value_name = "DIR",
        conflicts_with_all = ["ScenarioArgs", "protocol", "suite", "shard", "list", "json", "junit", "graph"],
        help_heading = "Output"
    )]
    pub replay: Option<PathBuf>,
}

#[derive(Debug, clap::Args)]
struct ScenarioArgs {
    /// Core workers [default: as --max, or 1]
    #[arg(long, value_name = "N")]
    core: Option<u32>,
    /// The most workers [default: as --core, at least 1]
    #[arg(long, value_name = "N")]
    max: Option<u32>,
    /// Core workers may time out too; surplus workers always may
    #[arg(long)]
    core_timeout: bool,
    /// A capacity, unbounded or handoff
    #[arg(long, value_name = "Q", default_value = "unbounded", value_parser = capacity)]
    queue: usize,
    /// queue-first or threads-first
    #[arg(long, value_name = "G", default_value = "queue-first", value_parser = growth)]
    growth: Growth,
    /// abort, caller-runs, discard, discard-oldest or block
    #[arg(long, value_name = "P", default_value = "abort", value_parser = policy)]
    policy: Policy,
    /// Submitting threads
    #[arg(long, value_name = "N", default_value_t = 1)]
    submitters: u8,
    /// Tasks for each submitter
    #[arg(long, value_name = "N", default_value_t = 1)]
    tasks: u8,
    /// Racing shutdowns: none, graceful, now or both
    #[arg(long, value_name = "S", default_value = "none", value_parser = shutdowns)]
    shutdown: Shutdowns,
    /// A thread that sets these sizes; add ,core-timeout or ,no-core-timeout to change that too.
    /// May be repeated
    #[arg(long, value_name = "CORE,MAX", value_parser = resize)]
    resize: Vec<(Sizes, Option<bool>)>,
    /// Threads that each prestart a core worker
    #[arg(long, value_name = "N", default_value_t = 0)]
    prestarts: u8,
    /// Threads that each remove one queued task, or all
    #[arg(long, value_name = "N", default_value_t = 0)]
    cancels: u8,
    /// Spawns that may be refused: a number, or unlimited
    #[arg(long, value_name = "N", default_value = "0", value_parser = budget)]
    spawn_failures: Budget,
    /// Tasks that may panic: a number, or unlimited
    #[arg(long, value_name = "N", default_value = "0", value_parser = budget)]
    panics: Budget,
    /// A thread that sets the queue to this capacity, unbounded or handoff. May be repeated
    #[arg(long, value_name = "Q", value_parser = capacity)]
    resize_queue: Vec<usize>,
    /// A thread drops the pool, which then lets its own tasks finish
    #[arg(long)]
    drop: bool,
    /// Tasks that running tasks may submit to their own pool, under --policy
    #[arg(long, value_name = "N", default_value_t = 0)]
    nested: u8,
    /// Tasks that running tasks may submit for a scope or a batch
    #[arg(long, value_name = "N", default_value_t = 0)]
    scoped: u8,
    /// Joins that running tasks may make on their own pool
    #[arg(long, value_name = "N", default_value_t = 0)]
    joins: u8,
    /// Threads that each submit one task to an elastic queue
    #[arg(long, value_name = "N", default_value_t = 0)]
    guests: u8,
    /// Threads that each submit one helper of a scope; running tasks may submit as many
    #[arg(long, value_name = "N", default_value_t = 0)]
    helpers: u8,
    /// Threads that each start one idle worker, up to max
    #[arg(long, value_name = "N", default_value_t = 0)]
    surplus: u8,
    /// Threads that each schedule one task for later
    #[arg(long, value_name = "N", default_value_t = 0)]
    timers: u8,
    /// Tasks that running tasks may schedule for later
    #[arg(long, value_name = "N", default_value_t = 0)]
    nested_timers: u8,
    /// The host has only the methods that the core requires
    #[arg(long)]
    plain_host: bool,
    /// The host still counts a worker as a taker after a take that found nothing
    #[arg(long)]
    lasting_takers: bool,
}

impl Args {
    pub fn limits(&self) -> Limits {
        Limits {
            states: self
                .max_states
                .map_or(Limits::default().states, NonZeroUsize::get),
            bytes: self.max_memory.get().saturating_mul(1 << 20),
        }
    }

    pub fn is_one_scenario(&self) -> bool {
        self.scenario.is_some()
    }

    /// The scenarios to check, each with its group's name.
    pub fn scenarios(&self) -> Result<Vec<(&'static str, Scenario)>, String> {
        if let Some(flags) = &self.scenario {
            return Ok(vec![("scenario", flags.scenario(self.protocol)?)]);
        }
        let groups = match (self.protocol, self.suite) {
            (Protocol::Ctlpool, depth) => suite::groups(depth.unwrap_or(Depth::Standard)),
            (Protocol::Jdk, None) => vec![suite::java_faults(Protocol::Jdk)],
            (Protocol::Jdk, Some(_)) => return Err("--protocol jdk has only one --suite".into()),
        };
        let named = |Group { name, scenarios }| scenarios.into_iter().map(move |each| (name, each));
        let (part, parts) = self.shard.unwrap_or((1, 1));
        let all = groups.into_iter().flat_map(named);
        let chosen: Vec<_> = all.skip(part - 1).step_by(parts).collect();
        if chosen.is_empty() {
            return Err(format!(
                "--shard {part}/{parts} has no scenario; use fewer parts"
            ));
        }
        Ok(chosen)
    }
}

impl ScenarioArgs {
    fn scenario(&self, protocol: Protocol) -> Result<Scenario, String> {
        let core = self.core.or(self.max).unwrap_or(1);
        let max = self.max.unwrap_or(core.max(1));
        let sizes =
            Sizes::new(core, max).map_err(|why| format!("--core {core} --max {max}: {why}"))?;
        let complete = |(sizes, timeout): (Sizes, Option<bool>)| {
            sizes
                .with_growth(self.growth)
                .with_core_timeout(timeout.unwrap_or(self.core_timeout))
        };
        let scenario = Scenario {
            protocol,
            sizes: complete((sizes, None)),
            capacity: self.queue,
            policy: self.policy,
            submitters: self.submitters,
            tasks: self.tasks,
            shutdown: self.shutdown,
            resizes: self.resize.iter().copied().map(complete).collect(),
            prestarts: self.prestarts,
            cancels: self.cancels,
            spawn_failures: self.spawn_failures,
            panics: self.panics,
            nested: self.nested,
            scoped: self.scoped,
            joins: self.joins,
            guests: self.guests,
            helpers: self.helpers,
            surplus: self.surplus,
            timers: self.timers,
            nested_timers: self.nested_timers,
            drop: self.drop,
            queue_resizes: self.resize_queue.clone(),
            plain_host: self.plain_host,
            lasting_takers: self.lasting_takers,
        };
        scenario.validate().map_err(|why| why.to_string())?;
        Ok(scenario)
    }
}

/// Whether two words are the same but for letter case, spaces, `-` and `_`.
pub fn same_word(one: &str, other: &str) -> bool {
    let bare = |word: &str| word.replace(['-', '_', ' '], "").to_lowercase();
    bare(one) == bare(other)
}

fn one_of<T: Copy>(text: &str, words: &[(&str, T)]) -> Result<T, String> {
    let found = words.iter().find(|(word, _)| same_word(word, text));
    found.map(|&(_, value)| value).ok_or_else(|| {
        let words: Vec<&str> = words.iter().map(|&(word, _)| word).collect();
        format!("expected one of {}", words.join(", "))
    })
}

fn protocol(text: &str) -> Result<Protocol, String> {
    one_of(
        text,
        &[("ctlpool", Protocol::Ctlpool), ("jdk", Protocol::Jdk)],
    )
}

fn depth(text: &str) -> Result<Depth, String> {
    one_of(
        text,
        &[
            ("quick", Depth::Quick),
            ("standard", Depth::Standard),
            ("deep", Depth::Deep),
        ],
    )
}

fn growth(text: &str) -> Result<Growth, String> {
    one_of(
        text,
        &[
            ("queue-first", Growth::QueueFirst),
            ("threads-first", Growth::ThreadsFirst),
        ],
    )
}

fn policy(text: &str) -> Result<Policy, String> {
    // The first three differ only in what the caller does with a task that the pool has refused.
    let policies = [
        ("abort", Policy::Refuse),
        ("caller-runs", Policy::Refuse),
        ("discard", Policy::Refuse),
        ("discard-oldest", Policy::DiscardOldest),
        ("block", Policy::Block),
    ];
    one_of(text, &policies)
}

fn shutdowns(text: &str) -> Result<Shutdowns, String> {
    use Shutdowns::{Both, Graceful, None, Now};
    one_of(
        text,
        &[
            ("none", None),
            ("graceful", Graceful),
            ("now", Now),
            ("both", Both),
        ],
    )
}

fn capacity(text: &str) -> Result<usize, String> {
    let named = [
        ("unbounded", Scenario::UNBOUNDED),
        ("handoff", Scenario::HANDOFF),
    ];
    let bound = text.trim().parse().map(NonZeroUsize::get);
    bound.or_else(|_| one_of(text, &named).map_err(|why| why + ", or a capacity of at least 1"))
}

fn budget(text: &str) -> Result<Budget, String> {
    if same_word(text, "unlimited") {
        return Ok(Budget::Unlimited);
    }
    let times = text
        .trim()
        .parse()
        .map_err(|_| "expected 0 to 255, or unlimited")?;
    Ok(Budget::UpTo(times))
}

fn resize(text: &str) -> Result<(Sizes, Option<bool>), String> {
    let mut parts = text.splitn(3, ',');
    let mut number = || parts.next()?.trim().parse().ok();
    let (core, max) = number()
        .zip(number())
        .ok_or("expected CORE,MAX, such as 2,4")?;
    let sizes = Sizes::new(core, max).map_err(|why| why.to_string())?;
    let timeout = |word| one_of(word, &[("core-timeout", true), ("no-core-timeout", false)]);
    Ok((sizes, parts.next().map(timeout).transpose()?))
}

fn shard(text: &str) -> Result<(usize, usize), String> {
    let number = |text: &str| text.trim().parse().ok();
    text.split_once('/')
        .and_then(|(part, parts)| number(part).zip(number(parts)))
        .filter(|&(part, parts)| (1..=parts).contains(&part))
        .ok_or_else(|| "expected I/N with I from 1 to N, such as 2/4".to_owned())
}

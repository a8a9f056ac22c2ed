//! Prints the tables of README.md: `ctlpool-sim` beside shuttle and loom.

mod tools;

use std::process::{Command, ExitCode};

use clap::{Parser, ValueEnum};
use tools::Tool;
use tools::on_sim::programs::ALL;

/// The most threads that loom runs beside the main one.
const LOOMS_THREADS: usize = 4;

pub struct Program {
    name: &'static str,
    threads: usize,
    /// Takes whether to have the bug.
    run: fn(bool),
}

#[derive(Parser)]
struct Arguments {
    /// Seeds for each random search.
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// The executions at which a search is cut.
    #[arg(long, default_value_t = 100_000)]
    most: u64,
    /// Only programs whose names contain this.
    #[arg(default_value = "")]
    filter: String,
    #[arg(long, hide = true, requires = "program")]
    tool: Option<Tool>,
    #[arg(long, hide = true)]
    program: Option<usize>,
    #[arg(long, hide = true)]
    buggy: bool,
    #[arg(long, hide = true, default_value_t = 0)]
    seed: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Passed,
    Failed,
    Cut,
}

struct Sample {
    verdict: Verdict,
    executions: u64,
    seconds: f64,
}

impl Arguments {
    fn programs(&self) -> impl Iterator<Item = (usize, &Program)> {
        ALL.iter()
            .enumerate()
            .filter(|(_, program)| program.name.contains(&self.filter))
    }

    /// `None` if the tool cannot run the program.
    fn sample(&self, tool: Tool, program: usize, buggy: bool, seed: u64) -> Option<Sample> {
        if matches!(tool, Tool::Loom | Tool::LoomTwo) && ALL[program].threads > LOOMS_THREADS {
            return None;
        }
        let mut command = Command::new(std::env::current_exe().expect("the benchmark has a path"));
        command.args(["--tool", tool.to_possible_value()?.get_name()]);
        command.args([
            format!("--program={program}"),
            format!("--seed={seed}"),
            format!("--most={}", self.most),
        ]);
        let output = command
            .args(buggy.then_some("--buggy"))
            .output()
            .expect("the benchmark can run itself");
        let text = String::from_utf8_lossy(&output.stdout);
        let [verdict, executions, seconds] = text
            .lines()
            .last()
            .unwrap_or("")
            .split(' ')
            .collect::<Vec<_>>()[..]
        else {
            panic!("{tool:?} crashed on {}: {output:?}", ALL[program].name);
        };
        Some(Sample {
            verdict: match verdict {
                "passed" => Verdict::Passed,
                "failed" => Verdict::Failed,
                _ => Verdict::Cut,
            },
            executions: executions.parse().ok()?,
            seconds: seconds.parse().ok()?,
        })
    }

    /// Returns whether the default search missed nothing that one of shuttle's found.
    fn bugs(&self) -> bool {
        let tools = [Tool::Sim, Tool::Random, Tool::Pct, Tool::Urw, Tool::Loom];
        header(
            "Executions to the bug",
            &[
                "ctlpool-sim",
                "shuttle random",
                "shuttle PCT",
                "shuttle URW",
                "loom",
            ],
        );
        let (mut always_found, mut is_best) = ([0; 5], true);
        for (number, program) in self.programs() {
            let (mut cells, mut finds) = (Vec::new(), Vec::new());
            for (tool, always_found) in tools.into_iter().zip(&mut always_found) {
                let seeds = if tool == Tool::Loom { 1 } else { self.seeds };
                let samples: Vec<_> = (0..seeds)
                    .filter_map(|seed| self.sample(tool, number, true, seed))
                    .collect();
                let found = samples
                    .iter()
                    .filter(|sample| sample.verdict == Verdict::Failed);
                let mut found: Vec<_> = found.map(|sample| sample.executions).collect();
                found.sort_unstable();
                *always_found += usize::from(found.len() as u64 == seeds);
                finds.push(found.len());
                cells.push(match found.get(found.len() / 2) {
                    None if samples.is_empty() => "-".to_owned(),
                    None => "missed".to_owned(),
                    Some(median) if found.len() == samples.len() => median.to_string(),
                    Some(median) => format!("{median} ({} of {seeds})", found.len()),
                });
            }
            is_best &= finds.iter().all(|&peer| peer <= finds[0]);
            row(program.name, &cells);
        }
        row(
            "**Found on every seed**",
            &always_found.map(|count| count.to_string()),
        );
        is_best
    }

    /// Returns whether the simulator passed every repaired program.
    fn whole_searches(&self) -> bool {
        let tools = [
            Tool::SimAll,
            Tool::Loom,
            Tool::Dfs,
            Tool::SimTwo,
            Tool::LoomTwo,
        ];
        let titles = [
            "ctlpool-sim",
            "loom",
            "shuttle DFS",
            "ctlpool-sim, 2 preemptions",
            "loom, 2 preemptions",
        ];
        header("Executions in a whole search", &titles);
        let (mut ratios, mut is_right) = ([Vec::new(), Vec::new()], true);
        for (number, program) in self
            .programs()
            .filter(|(_, program)| program.threads <= LOOMS_THREADS)
        {
            let samples = tools.map(|tool| {
                self.sample(tool, number, false, 0)
                    .expect("every tool can run it")
            });
            for (ratios, [ours, looms]) in ratios
                .iter_mut()
                .zip([[0, 1], [3, 4]].map(|pair| pair.map(|at| &samples[at])))
            {
                is_right &= ours.verdict != Verdict::Failed;
                // A search of loom's that was cut counts with the size at which it was.
                if looms.verdict != Verdict::Failed {
                    ratios.push(ours.executions as f64 / looms.executions as f64);
                }
            }
            let cell = |sample: Sample| match sample.verdict {
                Verdict::Passed => sample.executions.to_string(),
                Verdict::Failed => "gives up".to_owned(),
                Verdict::Cut => format!("over {}", sample.executions),
            };
            row(program.name, &samples.map(cell));
        }
        let [all, two] = ratios.map(|ratios| format!("{:.2}", geometric_mean(&ratios)));
        row(
            "**Share of loom's, geometric mean**",
            &[all, String::new(), String::new(), two, String::new()],
        );
        is_right
    }

    fn speeds(&self) {
        header(
            "Executions a CPU second",
            &["ctlpool-sim", "shuttle random", "loom"],
        );
        for (number, program) in self.programs() {
            let cell = |tool| {
                let sample = self.sample(tool, number, false, 0);
                // A short search measures the start of its process.
                let sample = sample.filter(|sample| sample.executions >= 200);
                sample.map_or("-".to_owned(), |sample| {
                    format!("{:.0}", sample.executions as f64 / sample.seconds)
                })
            };
            row(
                program.name,
                &[Tool::Sim, Tool::Random, Tool::Loom].map(cell),
            );
        }
    }
}

fn geometric_mean(numbers: &[f64]) -> f64 {
    (numbers.iter().map(|number| number.ln()).sum::<f64>() / numbers.len() as f64).exp()
}

fn header(title: &str, columns: &[&str]) {
    println!(
        "\n| {title} | {} |\n|---|{}",
        columns.join(" | "),
        "--:|".repeat(columns.len())
    );
}

fn row(name: &str, cells: &[String]) {
    println!("| {name} | {} |", cells.join(" | "));
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    if let (Some(tool), Some(program)) = (arguments.tool, arguments.program) {
        tools::search(
            tool,
            program,
            arguments.buggy,
            arguments.seed,
            arguments.most,
        );
    }
    let is_sound = arguments.bugs() & arguments.whole_searches();
    arguments.speeds();
    if is_sound {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

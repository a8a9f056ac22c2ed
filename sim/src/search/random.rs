//! Random walks, in turn with PCT (Burckhardt et al., ASPLOS 2010).
//!
//! A walk finds races between nearby steps. PCT finds those in which one thread stands still for
//! long, which a walk almost never does.

use fastrand::Rng;

use super::{Choice, Options, Plan, Strategy, Summary};

#[derive(Clone, Copy)]
enum Style {
    /// Considers a preemption at one step in this many.
    Walk(u64),
    /// Runs the thread of the highest priority, and demotes it this many times.
    Pct(usize),
}

const STYLES: [Style; 8] = [
    Style::Walk(1),
    Style::Pct(1),
    Style::Walk(4),
    Style::Pct(2),
    Style::Pct(0),
    Style::Walk(16),
    Style::Pct(1),
    Style::Pct(3),
];

pub(crate) struct Random {
    rng: Rng,
    executions: usize,
    style: Style,
    /// A fault is injected at one chance in this many.
    fault_odds: u64,
    /// By thread. They start positive, and each demotion is lower than all before it.
    priorities: Vec<i64>,
    lowest: i64,
    /// The choices of a thread so far, and at which of them PCT demotes.
    choices: u64,
    demotions: Vec<u64>,
}

impl Random {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed),
            executions: 0,
            style: STYLES[0],
            fault_odds: 2,
            priorities: Vec::new(),
            lowest: 0,
            choices: 0,
            demotions: Vec::new(),
        }
    }

    /// Draws a `u64`, since a `usize` would give other schedules on other machines.
    fn below(&mut self, count: usize) -> usize {
        self.rng.u64(..count as u64) as usize
    }

    fn priority(&mut self, thread: usize) -> &mut i64 {
        while self.priorities.len() <= thread {
            self.priorities.push(self.rng.i64(1..));
        }
        &mut self.priorities[thread]
    }

    fn highest(&mut self, threads: &[usize]) -> usize {
        (0..threads.len())
            .max_by_key(|&option| *self.priority(threads[option]))
            .unwrap_or(0)
    }
}

impl Strategy for Random {
    fn prepare(&mut self, _previous: Option<Summary>) -> Plan {
        self.style = STYLES[self.executions % STYLES.len()];
        self.executions += 1;
        self.fault_odds = 2 << self.rng.u32(..3);
        self.priorities.clear();
        self.demotions.clear();
        if let Style::Pct(demotions) = self.style {
            // The last execution's length stands in for this one's.
            let length = self.choices + self.choices / 4;
            for _ in 0..demotions {
                self.demotions.push(self.rng.u64(..=length));
            }
        }
        self.choices = 0;
        Plan::Run
    }

    fn choose(&mut self, choice: &Choice<'_>) -> usize {
        let (threads, preemption) = match choice.options {
            Options::Threads(threads, preemption) => (threads, preemption),
            Options::Values(count) => return self.below(count),
            Options::Fault => return usize::from(self.rng.u64(..self.fault_odds) == 0),
        };
        if self.demotions.contains(&self.choices) {
            let highest = self.highest(threads);
            self.demote(threads[highest]);
        }
        self.choices += 1;
        match self.style {
            Style::Walk(odds) if preemption.is_some() && self.rng.u64(..odds) != 0 => 0,
            Style::Walk(_) => self.below(threads.len()),
            Style::Pct(_) => self.highest(threads),
        }
    }

    fn demote(&mut self, thread: usize) {
        self.lowest -= 1;
        *self.priority(thread) = self.lowest;
    }
}

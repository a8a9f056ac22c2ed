//! Samples schedules in five ways, in turn, since each finds bugs that the others almost never do.
//!
//! | Style | Finds |
//! |---|---|
//! | Random walk | Races between nearby steps |
//! | PCT (Burckhardt et al., ASPLOS 2010) | One thread standing still for long |
//! | Uniform walk (Zhao et al., ASPLOS 2025) | A short thread's step late in a long thread's run |
//! | Partial-order sampling (Yuan et al., CAV 2018) | Many conflicts in one order, among unrelated steps |
//! | Holding | A whole crowd of like threads standing still at one step |

use std::collections::BTreeMap;

use fastrand::Rng;

use super::{Choice, Options};
use crate::{Kind, Step, Thread};

plain_data! {
    #[derive(Clone, Copy, Debug)]
    enum Style {
        /// Considers a preemption at one step in this many.
        Walk(u64),
        /// Runs the thread of the highest priority, and demotes it this many times.
        Pct(usize),
        /// Weighs each thread by the steps that it has left.
        Uniform,
        /// Runs the step of the highest priority. A step gets a new one when it loses a conflict.
        PartialOrder,
        /// Holds back every thread that comes to one of a few steps, until no other can run. With
        /// `true`, it tells steps at one site apart by how many their threads have taken.
        Hold(bool),
    }

    /// How long an execution was, which stands in for the next one. Each pair counts all steps, and
    /// those that are not remote.
    #[derive(Clone, Debug, Default)]
    pub(crate) struct Lengths {
        pub choices: [u64; 2],
        /// Each thread's parent and steps.
        pub threads: Vec<(usize, [u64; 2])>,
    }

    /// Makes the choices of one execution.
    #[derive(Clone, Debug)]
    pub(crate) struct Sampler {
        /// The state of the generator.
        state: u64,
        style: Style,
        skips_remote: bool,
        /// Whether a thread that seems to spin goes on for as long as it may.
        persists: bool,
        /// A fault is injected at one chance in this many, and likewise a rare value.
        fault_odds: u64,
        rare_odds: u64,
        /// By thread. They start positive, and each demotion is lower than all before it.
        priorities: Vec<i64>,
        lowest: i64,
        /// The choices of a thread so far, and at which of them PCT demotes.
        choices: u64,
        demotions: Vec<u64>,
        /// By thread, the steps expected of it and of the descendants that it has yet to start.
        expected: Vec<u64>,
        /// The threads whose steps are no longer expected of their parents.
        started: usize,
        /// Whether a step is held, by its site and its thread's count of steps.
        held: BTreeMap<(u64, u64), bool>,
    }
}

/// One step in this many is held. A thread's later steps than `HELD_STEPS` differ only by site.
const HOLD_ODDS: u64 = 4;
const HELD_STEPS: u64 = 8;
const SHORT_LEEWAY: u64 = 200;
const LONG_LEEWAY: u64 = 20_000;

/// The styles of one round. The first needs no [`Lengths`], so rounds are independent.
const ROUND: [Style; 16] = [
    Style::Walk(1),
    Style::Pct(1),
    Style::Uniform,
    Style::PartialOrder,
    Style::Walk(4),
    Style::Pct(2),
    Style::Uniform,
    Style::Pct(0),
    Style::Hold(true),
    Style::Hold(false),
    Style::Uniform,
    Style::PartialOrder,
    Style::Walk(16),
    Style::Pct(3),
    Style::Uniform,
    Style::Pct(2),
];

/// The number in the whole search of the execution that a part runs after `done` others.
pub(super) fn number(done: u64, (part, parts): (u64, u64)) -> u64 {
    let round = ROUND.len() as u64;
    (done / round * parts + part) * round + done % round
}

impl Sampler {
    /// The sampler of an execution, and its [leeway](crate::Rules::leeway).
    pub fn new(seed: u64, number: u64, previous: &Lengths) -> (Self, u64) {
        let mut rng =
            Rng::with_seed(Rng::with_seed(seed).u64(..) ^ Rng::with_seed(!number).u64(..));
        let position = (number % ROUND.len() as u64) as usize;
        let (style, skips_remote) = (ROUND[position], rng.bool());
        let length = match position {
            0 => 0,
            _ => previous.choices[usize::from(skips_remote)],
        };
        // A real spin loop uses up all the leeway there is, so long leeway is rare.
        let persists = rng.u32(
            ..if matches!(style, Style::Pct(0)) {
                2
            } else {
                32
            },
        ) == 0;
        let mut sampler = Self {
            state: rng.u64(..),
            style,
            skips_remote,
            persists,
            fault_odds: 2 << rng.u32(..3),
            rare_odds: match rng.u32(..4) {
                0 => u64::MAX,
                _ => 2 << rng.u32(..=(length + 4).ilog2()),
            },
            priorities: Vec::new(),
            lowest: 0,
            choices: 0,
            demotions: Vec::new(),
            expected: Vec::new(),
            started: 1,
            held: BTreeMap::new(),
        };
        match style {
            Style::Pct(demotions) => {
                let points = (0..demotions).map(|_| rng.u64(..=length + length / 4));
                sampler.demotions = points.collect();
            }
            Style::Uniform => sampler.expect(previous),
            Style::Walk(_) | Style::PartialOrder | Style::Hold(_) => {}
        }
        let leeway = match rng.u32(..4) {
            _ if persists => LONG_LEEWAY,
            0 => SHORT_LEEWAY,
            _ => 0,
        };
        (sampler, leeway)
    }

    fn expect(&mut self, previous: &Lengths) {
        let steps = |thread: &(usize, [u64; 2])| thread.1[usize::from(self.skips_remote)];
        self.expected = previous.threads.iter().map(steps).collect();
        for (child, &(parent, _)) in previous.threads.iter().enumerate().skip(1).rev() {
            self.expected[parent] += self.expected[child];
        }
    }

    /// Draws a `u64`, since a `usize` would give other schedules on other machines.
    fn below(&mut self, count: u64) -> u64 {
        let mut rng = Rng::with_seed(self.state);
        let number = rng.u64(..count);
        self.state = rng.get_seed();
        number
    }

    fn fresh_priority(&mut self) -> i64 {
        1 + self.below(1 << 62) as i64
    }

    fn priority(&mut self, thread: usize) -> &mut i64 {
        while self.priorities.len() <= thread {
            let priority = self.fresh_priority();
            self.priorities.push(priority);
        }
        &mut self.priorities[thread]
    }

    fn highest(&mut self, ready: &[usize]) -> usize {
        let options = 0..ready.len();
        options
            .max_by_key(|&option| *self.priority(ready[option]))
            .unwrap_or(0)
    }

    pub fn demote(&mut self, thread: usize) {
        self.lowest -= 1;
        *self.priority(thread) = self.lowest;
    }

    pub fn choose(&mut self, choice: &Choice<'_>) -> usize {
        let skips = self.skips_remote && choice.threads[choice.thread].step.remote;
        let (ready, goes_on) = match choice.options {
            Options::Threads(_, true) | Options::Rare(_) if skips => return 0,
            Options::Threads(_, true) if self.persists && choice.is_unfair => return 0,
            Options::Threads(ready, goes_on) => (ready, goes_on),
            Options::Values(count) => return self.below(count as u64) as usize,
            Options::Rare(_) if self.below(self.rare_odds) != 0 => return 0,
            Options::Rare(count) => return 1 + self.below(count as u64 - 1) as usize,
            Options::Fault => return usize::from(self.below(self.fault_odds) == 0),
        };
        if self.demotions.contains(&self.choices) {
            let highest = self.highest(ready);
            self.demote(ready[highest]);
        }
        self.choices += 1;
        let style = self.style;
        match style {
            Style::Walk(odds) if goes_on && self.below(odds) != 0 => 0,
            Style::Walk(_) => self.below(ready.len() as u64) as usize,
            Style::Pct(_) => self.highest(ready),
            Style::Uniform => self.by_steps_left(ready, choice.threads),
            Style::PartialOrder => self.by_partial_order(ready, choice.threads),
            Style::Hold(counts) => self.any_not_held(ready, choice.threads, counts),
        }
    }

    fn any_not_held(&mut self, ready: &[usize], threads: &[Thread], counts: bool) -> usize {
        let mut is_free = |&option: &usize| {
            let Thread { step, steps, .. } = &threads[ready[option]];
            let name = (
                step.at.map_or(0, |at| at.0),
                if counts { steps[0].min(HELD_STEPS) } else { 0 },
            );
            let has_a_name = step.object.is_some_and(|object| !object.is_the_engines());
            if has_a_name && !self.held.contains_key(&name) {
                let is_held = self.below(HOLD_ODDS) == 0;
                self.held.insert(name, is_held);
            }
            !has_a_name || !self.held[&name]
        };
        let free: Vec<usize> = (0..ready.len()).filter(&mut is_free).collect();
        match free.len() {
            0 => self.below(ready.len() as u64) as usize,
            count => free[self.below(count as u64) as usize],
        }
    }

    fn by_steps_left(&mut self, ready: &[usize], threads: &[Thread]) -> usize {
        self.expected
            .resize(self.expected.len().max(threads.len()), 0);
        for (child, thread) in threads.iter().enumerate().skip(self.started) {
            let left = self.expected[thread.parent].saturating_sub(self.expected[child]);
            self.expected[thread.parent] = left;
        }
        self.started = threads.len();
        let weight = |sampler: &Self, thread: usize| {
            let taken = threads[thread].steps[usize::from(sampler.skips_remote)];
            sampler.expected[thread].saturating_sub(taken).max(1)
        };
        let mut point = self.below(ready.iter().map(|&thread| weight(self, thread)).sum());
        let holds_point = |&thread: &usize| {
            let is_past;
            (point, is_past) = point.overflowing_sub(weight(self, thread));
            is_past
        };
        ready.iter().position(holds_point).unwrap_or(0)
    }

    fn by_partial_order(&mut self, ready: &[usize], threads: &[Thread]) -> usize {
        let option = self.highest(ready);
        let winner = &threads[ready[option]].step;
        for &thread in ready {
            if thread == ready[option] || conflict(winner, &threads[thread].step) {
                self.priorities[thread] = self.fresh_priority();
            }
        }
        option
    }
}

fn conflict(one: &Step, other: &Step) -> bool {
    let same_object = one
        .object
        .zip(other.object)
        .is_some_and(|(a, b)| a.id == b.id);
    same_object && (one.kind, other.kind) != (Kind::Read, Kind::Read)
}

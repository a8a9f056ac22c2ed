//! One schedule of a large scenario, both chosen by bytes. The fuzz target is a call of [`run`].

use ctlpool_core::{Growth, Policy, Sizes};

use crate::machines::Coverage;
use crate::{Act, Budget, Move, Need, Property, Scenario, Shutdowns, Stage, Steps, Trace, World};

/// How many bytes choose the scenario. Missing ones count as 0.
const HEADER: usize = 20;

const CAPACITIES: [usize; 8] = [0, 1, 2, 3, 5, 8, 32, Scenario::UNBOUNDED];

/// The scenario that `bytes` begin with: up to 32 submitters with 8 tasks each, max 32, 15 nested
/// and 15 scoped tasks, and 3 of every other kind of call.
pub fn scenario(bytes: &[u8]) -> Scenario {
    let byte = |index: usize| bytes.get(index).copied().unwrap_or(0);
    // The `nth` two bits of a byte.
    let few = |index: usize, nth: u8| byte(index) >> (2 * nth) & 3;
    let growth = [Growth::QueueFirst, Growth::ThreadsFirst][usize::from(byte(0) % 2)];
    let sizes = |index| {
        // Most faults need a small pool, so the high bits scale the size down.
        let max = 1 + (u32::from(byte(index) % 32) >> (byte(index) / 64 * 2).min(5));
        let core = u32::from(byte(index + 1) % 128) % (max + 1);
        let sizes = Sizes::new(core, max).expect("max is at least 1 and at least core");
        sizes
            .with_growth(growth)
            .with_core_timeout(byte(index + 1) >= 128)
    };
    let budget = |byte| match byte % 8 {
        7 => Budget::Unlimited,
        times => Budget::UpTo(times),
    };
    let shutdowns = [
        Shutdowns::None,
        Shutdowns::Graceful,
        Shutdowns::Now,
        Shutdowns::Both,
    ];
    let from_outside = Scenario {
        capacity: CAPACITIES[usize::from(byte(1) % 8)],
        policy: [Policy::Refuse, Policy::Block, Policy::DiscardOldest][usize::from(byte(2) % 3)],
        submitters: 1 + byte(3) % 32,
        tasks: 1 + byte(3) / 32,
        shutdown: shutdowns[usize::from(few(4, 0))],
        drop: few(4, 1) >= 2,
        prestarts: few(5, 0),
        cancels: few(5, 1),
        spawn_failures: budget(byte(6)),
        panics: budget(byte(6) / 8),
        resizes: (0..usize::from(few(7, 0)))
            .map(|index| sizes(10 + 2 * index))
            .collect(),
        queue_resizes: (0..few(7, 1))
            .map(|nth| CAPACITIES[usize::from(few(16, nth))])
            .collect(),
        ..Scenario::new(sizes(8))
    };
    if byte(17) % 8 == 7 {
        return Scenario {
            plain_host: true,
            ..from_outside
        };
    }
    Scenario {
        lasting_takers: byte(17) % 2 == 1,
        nested: byte(18) % 16,
        scoped: byte(18) / 16,
        joins: few(19, 0),
        guests: few(19, 1),
        timers: few(19, 2),
        nested_timers: few(19, 3),
        ..from_outside
    }
}

/// Runs the schedule that follows the [`scenario`] in `bytes`, one byte for each step. Then it
/// takes only the steps that are bound to happen, so that the invariants at rest are checked too.
///
/// A byte below 128 picks among the steps of the thread that stepped last, and any other byte
/// picks a thread first. Returns how many steps were taken.
pub fn run(bytes: &[u8], steps: &dyn Steps) -> Result<usize, Box<Trace>> {
    run_watched(bytes, steps, |_| {})
}

/// As [`run`], and adds the steps to `coverage`.
pub fn run_covering(
    bytes: &[u8],
    steps: &dyn Steps,
    coverage: &mut Coverage,
) -> Result<usize, Box<Trace>> {
    run_watched(bytes, steps, |act| coverage.add(act))
}

fn run_watched(
    bytes: &[u8],
    steps: &dyn Steps,
    mut watch: impl FnMut(Act),
) -> Result<usize, Box<Trace>> {
    let scenario = scenario(bytes);
    let mut run = Run::new(World::begin(&scenario, steps, true));
    let mut picks = bytes.iter().skip(HEADER).copied();
    let mut settling = Settling::default();
    let (violation, loop_start) = loop {
        let required = run.required();
        if required.is_none() {
            run.world.moves(&mut run.moves);
            if let Err(violation) = run.world.check_rest(&run.moves) {
                break (violation, None);
            }
        }
        let step = match picks.next() {
            Some(byte) => run.pick(byte),
            None => {
                if let Some(since) = settling.repeats(&run.world, run.schedule.len()) {
                    break (Property::LIVELOCK, Some(since));
                }
                // Tasks end last, so that the pool is also seen with all of them blocked.
                required.or_else(|| {
                    run.moves
                        .iter()
                        .copied()
                        .find(|step| step.need == Need::TaskEnds)
                })
            }
        };
        let Some(step) = step else {
            return Ok(run.schedule.len());
        };
        run.schedule.push(step);
        let known = run.world.threads.len();
        let transition = run.world.apply(step);
        watch(transition.act);
        if let Some(violation) = transition.violation {
            break (violation, None);
        }
        run.live.extend(known..run.world.threads.len());
        if run.world.threads[step.thread].stage == Stage::Ended {
            run.live.retain(|&index| index != step.thread);
        }
    };
    let start = World::begin(&scenario, steps, true);
    Err(Box::new(Trace::new(
        start,
        &run.schedule,
        violation,
        loop_start,
    )))
}

/// A schedule under way. It asks few threads for their moves, so a step's cost does not grow with
/// the scenario.
struct Run<'a> {
    world: World<'a>,
    schedule: Vec<Move>,
    /// The threads that have not ended.
    live: Vec<usize>,
    /// The thread that last had a required step, and is likely to have one again.
    busy: usize,
    moves: Vec<Move>,
}

impl<'a> Run<'a> {
    fn new(world: World<'a>) -> Self {
        Self {
            live: (0..world.threads.len()).collect(),
            world,
            schedule: Vec::new(),
            busy: 0,
            moves: Vec::new(),
        }
    }

    /// Some step that is required, if there is one.
    fn required(&mut self) -> Option<Move> {
        let threads = std::iter::once(&self.busy).chain(self.live.iter().rev());
        let mut calling =
            threads.filter(|&&index| self.world.threads[index].stage == Stage::Calling);
        let step = calling.find_map(|&index| {
            self.moves.clear();
            self.world.add_moves_of(index, &mut self.moves);
            self.moves
                .iter()
                .copied()
                .find(|step| step.need == Need::Required)
        })?;
        self.busy = step.thread;
        Some(step)
    }

    fn pick(&mut self, byte: u8) -> Option<Move> {
        let (byte, threads) = (usize::from(byte), self.live.len());
        let last = self
            .schedule
            .last()
            .filter(|_| byte < 128)
            .map(|last| last.thread);
        let others = (0..threads).map(|offset| self.live[(byte + offset) % threads]);
        last.into_iter().chain(others).find_map(|index| {
            self.moves.clear();
            self.world.add_moves_of(index, &mut self.moves);
            let choice = if Some(index) == last {
                byte
            } else {
                byte / threads
            };
            Some(self.moves[choice.checked_rem(self.moves.len())?])
        })
    }
}

/// Brent's cycle detection, for the steps after the last byte, which the world alone decides.
#[derive(Default)]
struct Settling<'a> {
    steps: usize,
    mark: Option<(World<'a>, usize)>,
}

impl<'a> Settling<'a> {
    /// The earlier step at which the world was as it is at step `now`.
    fn repeats(&mut self, world: &World<'a>, now: usize) -> Option<usize> {
        if let Some((mark, since)) = &self.mark
            && (&mark.shared, &mark.threads) == (&world.shared, &world.threads)
        {
            return Some(*since);
        }
        self.steps += 1;
        if self.steps.is_power_of_two() {
            self.mark = Some((world.clone(), now));
        }
        None
    }
}

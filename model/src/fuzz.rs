//! One schedule of a large scenario, both chosen by bytes. The fuzz target is a call of [`run`].

use ctlpool_core::{Growth, Policy, Sizes};

use crate::{Budget, Move, Need, Property, Scenario, Shutdowns, Steps, Trace, World};

/// How many bytes choose the scenario. Missing ones count as 0.
const HEADER: usize = 16;

/// The scenario that `bytes` begin with: up to 32 submitters with 8 tasks each, max 32, 3 resizes,
/// 3 prestarts and 3 cancels.
pub fn scenario(bytes: &[u8]) -> Scenario {
    let byte = |index: usize| bytes.get(index).copied().unwrap_or(0);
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
    Scenario {
        capacity: [0, 1, 2, 3, 5, 8, 32, Scenario::UNBOUNDED][usize::from(byte(1) % 8)],
        policy: [Policy::Refuse, Policy::Block, Policy::DiscardOldest][usize::from(byte(2) % 3)],
        submitters: 1 + byte(3) % 32,
        tasks: 1 + byte(3) / 32,
        shutdown: shutdowns[usize::from(byte(4) % 4)],
        prestarts: byte(5) % 4,
        cancels: byte(5) / 4 % 4,
        spawn_failures: budget(byte(6)),
        panics: budget(byte(6) / 8),
        resizes: (0..usize::from(byte(7) % 4))
            .map(|index| sizes(10 + 2 * index))
            .collect(),
        ..Scenario::new(sizes(8))
    }
}

/// Runs the schedule that follows the [`scenario`] in `bytes`, one byte for each step. Then it
/// takes only the steps that are bound to happen, so that the invariants at rest are checked too.
///
/// A byte below 128 picks among the steps of the thread that stepped last, if it has any, and any
/// other byte among all steps. Returns how many steps were taken.
pub fn run(bytes: &[u8], steps: &dyn Steps) -> Result<usize, Box<Trace>> {
    let scenario = scenario(bytes);
    let start = World::begin(&scenario, steps, true);
    let mut picks = bytes.iter().skip(HEADER).copied();
    let (mut world, mut moves) = (start.clone(), Vec::new());
    let mut schedule: Vec<Move> = Vec::new();
    let mut settling = Settling::default();
    let (violation, loop_start) = loop {
        world.moves(&mut moves);
        if let Err(violation) = world.check_rest(&moves) {
            break (violation, None);
        }
        let step = match picks.next() {
            Some(byte) => pick(&mut moves, schedule.last(), byte),
            None => {
                if let Some(since) = settling.repeats(&world, schedule.len()) {
                    let livelock = Property::NoLivelock.broken("these steps can repeat for ever");
                    break (livelock, Some(since));
                }
                // Tasks end last, so that the pool is also seen with all of them blocked.
                let bound = moves.iter().filter(|step| step.need >= Need::TaskEnds);
                bound.max_by_key(|step| step.need).copied()
            }
        };
        let Some(step) = step else {
            return Ok(schedule.len());
        };
        schedule.push(step);
        if let Some(violation) = world.apply(step).violation {
            break (violation, None);
        }
    };
    Err(Box::new(Trace::new(
        start, &schedule, violation, loop_start,
    )))
}

fn pick(moves: &mut Vec<Move>, last: Option<&Move>, byte: u8) -> Option<Move> {
    let goes_on = |step: &Move| last.is_some_and(|last| last.thread == step.thread);
    if byte < 128 && moves.iter().any(goes_on) {
        moves.retain(goes_on);
    }
    moves
        .get(usize::from(byte).checked_rem(moves.len())?)
        .copied()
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

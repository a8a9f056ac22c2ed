//! Runs random programs on the pool and on the ready executor, under schedules that switch threads inside
//! their calls, and replays each execution against the transition system of the proof.

mod ambush;
mod pool;
mod program;
mod ready;
mod seam;
mod stage;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ctlpool_core::Event;
use ctlpool_model::Place;
use ctlpool_sim::Sim;

use ambush::Ambush;
use program::Program;

/// How many times a program on the pool runs again, each time with an ambush at a step of its first run.
const AMBUSHES: usize = 3;
/// How many random schedules a program on the ready executor gets, which has no seam for an ambush.
const READY_SCHEDULES: u64 = 16;
/// How many bytes choose the ambushes and the program.
pub const PROGRAM_BYTES: usize = 256;

/// The machines' steps that some executions have taken.
pub type Steps = BTreeSet<(Place, Event)>;

/// Runs the program that `bytes` choose, under the schedules of `sim`. Any bytes are valid.
///
/// # Errors
///
/// With a report, if an execution is no run of the system, or gets stuck.
pub fn check(bytes: &[u8], sim: impl Fn() -> Sim) -> Result<Steps, String> {
    let (ambushes, bytes) = bytes.split_at(bytes.len().min(2 * AMBUSHES));
    let program = Program::from_bytes(bytes);
    if program.on_ready_executor {
        return run(program, sim().executions(READY_SCHEDULES));
    }
    let mut steps = run(program.clone(), sim().executions(1))?;
    let visited = steps.iter().map(|&(place, _)| place).collect();
    for &choice in ambushes.as_chunks().0 {
        let mut program = program.clone();
        program.ambush = Ambush::choose(&visited, choice);
        steps.extend(run(program, sim().executions(1))?);
    }
    Ok(steps)
}

fn run(program: Program, sim: Sim) -> Result<Steps, String> {
    let shared = Arc::new((program, Mutex::new(Steps::new())));
    let for_execution = Arc::clone(&shared);
    let execution = move || {
        let (program, steps) = &*for_execution;
        let run = if program.on_ready_executor {
            ready::run
        } else {
            pool::run
        };
        let log = run(program);
        steps
            .lock()
            .expect("nothing panics under it")
            .extend(log.steps());
        if let Err(mismatch) = log.replay() {
            panic!("{mismatch}");
        }
    };
    // A stalled thread would look blocked to `settle`.
    let ran = sim
        .stalls(Duration::ZERO)
        .spurious_wakeups(1)
        .run(execution);
    let (program, steps) = &*shared;
    ran.map_err(|failure| format!("{program:?}\n\n{failure}"))?;
    Ok(std::mem::take(
        &mut steps.lock().expect("nothing panics under it"),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_choose_a_program_and_a_schedule() {
        for bytes in [
            &[][..],
            &[1],
            &[0xff; 300],
            &Vec::from_iter((0..=255).rev()),
        ] {
            check(bytes, || Sim::new().bytes(bytes)).unwrap();
        }
    }
}

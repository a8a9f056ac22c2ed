//! Replays the scripts of `Orders.java` in virtual time: delays, periods and priorities.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{env, fs};

use ctlpool::{Periodic, Priority, Task, ThreadPool};
use ctlpool_sim::{Sim, control, sync, thread};
use ctlpool_tests::{Counter, Log, sized};

const UNIT: Duration = Duration::from_secs(1);
/// As in `Orders.java`.
const LONGEST: u32 = 3;
const RUNS: usize = 3;
/// So many starts follow Java's order before a level that was passed over gets one.
const STRICT_STARTS: usize = 31;

#[derive(Clone)]
struct Script {
    line: String,
    /// Each with its argument.
    steps: Vec<(String, String)>,
    ending: String,
    java: Outcome,
}

#[derive(Clone, Debug, PartialEq)]
struct Outcome {
    returned: Vec<usize>,
    started: Vec<usize>,
    state: String,
}

/// The committed recording, or the file that `JDK_ORDERS` names.
fn scripts() -> Vec<Script> {
    let committed = concat!(env!("CARGO_MANIFEST_DIR"), "/java/orders.txt");
    let path = env::var("JDK_ORDERS").unwrap_or(committed.into());
    let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"));
    text.lines().map(parse).collect()
}

fn parse(line: &str) -> Script {
    let [_seed, steps, ending, returned, started, state] = Vec::from_iter(line.split('|'))[..]
    else {
        panic!("not a script: {line:?}");
    };
    let ids = |ids: &str| Vec::from_iter(ids.split_whitespace().map(|id| id.parse().unwrap()));
    let steps = steps.split(' ').map(|step| step.split_once(':').unwrap());
    Script {
        line: line.into(),
        steps: steps
            .map(|(verb, rest)| (verb.into(), rest.into()))
            .collect(),
        ending: ending.into(),
        java: Outcome {
            returned: ids(returned),
            started: ids(started),
            state: state.into(),
        },
    }
}

impl Script {
    /// The step that made a task.
    fn task(&self, id: usize) -> (&str, &str) {
        let mut tasks = self.steps.iter().filter(|(verb, _)| verb != "cancel");
        tasks
            .nth(id)
            .map(|(verb, rest)| (&**verb, &**rest))
            .unwrap()
    }

    /// Java's outcome, but for three promised differences.
    fn promised(&self) -> Outcome {
        let mut outcome = self.java.clone();
        // `shutdown_now` hands back no periodic task.
        outcome
            .returned
            .retain(|&id| !matches!(self.task(id).0, "rate" | "delay"));
        // Missed ticks are skipped, so the later runs follow all that was due.
        let mut seen = BTreeSet::new();
        outcome.started.sort_by_cached_key(|&id| !seen.insert(id));
        // By the end only tasks that are never due can be left, and a shutdown cancels those.
        if self.ending != "none" {
            outcome.state = "0 terminated".into();
        }
        outcome
    }

    /// The fourth difference: no level starves. This keeps what must agree all the same, which is the
    /// first starts and the order inside each level.
    fn without_aging(&self, mut outcome: Outcome) -> Outcome {
        for order in [&mut outcome.returned, &mut outcome.started] {
            let rest = order.get_mut(STRICT_STARTS..).unwrap_or_default();
            rest.sort_by_key(|&id| self.task(id).1);
        }
        outcome
    }

    fn replay(&self) -> Outcome {
        let cancels = self.ending == "shutdown-cancelling";
        let pool = sized(1, 1)
            .cancel_delayed_on_shutdown(cancels)
            .build()
            .unwrap();
        let (open, gate) = sync::mpsc::channel::<()>();
        pool.execute(move || _ = gate.recv()).unwrap();
        control::settle();

        let (log, mut tasks) = (Log::new(), Vec::<Box<dyn Fn()>>::new());
        for (verb, argument) in &self.steps {
            match &**verb {
                "cancel" => tasks[argument.parse::<usize>().unwrap()](),
                _ => tasks.push(offer(&pool, verb, argument, log.note(tasks.len()))),
            }
        }
        match &*self.ending {
            "none" => {}
            "shutdown-now" => pool.shutdown_now().into_iter().for_each(Task::run),
            _ => pool.shutdown(),
        }
        let returned = log.take();
        thread::sleep(UNIT * LONGEST + UNIT / 2);
        drop(open);
        thread::sleep(UNIT * 100);

        let life = if pool.is_terminated() {
            "terminated"
        } else {
            "alive"
        };
        let state = format!("{} {life}", pool.stats().scheduled);
        drop(pool.shutdown_now());
        let started = log.take();
        Outcome {
            returned,
            started,
            state,
        }
    }
}

/// Returns the means to cancel the task.
fn offer(
    pool: &ThreadPool,
    verb: &str,
    argument: &str,
    task: impl Fn() + Send + 'static,
) -> Box<dyn Fn()> {
    let delay = argument
        .parse()
        .map_or(Duration::MAX, |units: u32| UNIT * units);
    let handle = match (verb, argument) {
        ("execute", "high") => pool.with_priority(Priority::High).submit(task),
        ("execute", "normal") => pool.submit(task),
        ("execute", "low") => pool.with_priority(Priority::Low).submit(task),
        ("once", _) => pool.schedule(delay, task),
        _ => {
            let (slot, runs) = (Arc::new(OnceLock::<Periodic>::new()), Counter::new());
            let own = Arc::clone(&slot);
            let task = move || {
                task();
                if runs.next() + 1 == RUNS {
                    own.get().unwrap().cancel();
                }
            };
            let periodic = match verb {
                "rate" => pool.schedule_at_fixed_rate(delay, UNIT, task),
                "delay" => pool.schedule_with_fixed_delay(delay, UNIT, task),
                other => panic!("no step {other:?}"),
            };
            slot.set(periodic.unwrap()).unwrap();
            return Box::new(move || slot.get().unwrap().cancel());
        }
    };
    let handle = handle.unwrap();
    Box::new(move || assert!(handle.cancel()))
}

#[test]
fn tasks_start_in_javas_order_but_for_the_promised_differences() {
    let cases = Log::new();
    for script in scripts() {
        let cases = cases.clone();
        Sim::new().executions(5).check(move || {
            let (ours, promised, java) = (script.replay(), script.promised(), &script.java);
            let reached = [
                ("a level is saved from starving", ours != promised),
                ("missed ticks are skipped", promised.started != java.started),
                (
                    "a periodic task is kept back",
                    promised.returned != java.returned,
                ),
                (
                    "what is never due holds up nothing",
                    promised.state != java.state,
                ),
            ];
            (reached.into_iter().filter(|(_, is)| *is)).for_each(|(case, _)| cases.push(case));
            let [ours, promised] = [ours, promised].map(|outcome| script.without_aging(outcome));
            assert_eq!(ours, promised, "{}", script.line);
        });
    }
    let reached = BTreeSet::from_iter(cases.take());
    assert_eq!(reached.len(), 4, "the scripts reach only {reached:?}");
}

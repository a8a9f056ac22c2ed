//! A real pool whose tasks wait at gates: the twin of `Rig.java`.

use std::collections::{BTreeMap, HashMap};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use ctlpool::{ConfigError, Queue, RejectReason, Saturation, Task, TaskHandle, ThreadPool};

use super::recording::{Script, View, value};
use super::workers::Workers;
use crate::PATIENCE;

pub struct Rig {
    pool: ThreadPool,
    gates: HashMap<u32, Sender<Ending>>,
    handles: HashMap<u32, TaskHandle<()>>,
    notes: Arc<Mutex<Notes>>,
    workers: Arc<Workers>,
}

/// What the tasks and the custom handler have seen.
#[derive(Default)]
struct Notes {
    offered: u32,
    /// What became of the offered task, if the caller ran it or the custom handler saw it.
    fate: Option<&'static str>,
    /// For each task that has started, whether it is still running.
    started: BTreeMap<u32, bool>,
    /// Tasks dropped unstarted during this step, in order.
    dropped: Vec<u32>,
    /// Of the task that ended last.
    interrupted: bool,
}

#[derive(PartialEq)]
enum Ending {
    Return,
    Panic,
}

/// A task's identity, which notes if it is dropped without having run.
struct Job {
    id: u32,
    notes: Arc<Mutex<Notes>>,
}

impl Drop for Job {
    fn drop(&mut self) {
        let mut notes = self.notes.lock().unwrap();
        match notes.started.get_mut(&self.id) {
            Some(running) => *running = false,
            None => notes.dropped.push(self.id),
        }
    }
}

impl Rig {
    pub fn new(script: &Script) -> Self {
        let notes = Arc::default();
        let workers = Arc::new(Workers::default());
        let (entering, leaving) = (Arc::clone(&workers), Arc::clone(&workers));
        let pool = ThreadPool::builder()
            .core_threads(script.core)
            .max_threads(script.max)
            .keep_alive(Duration::MAX)
            .queue(match script.queue {
                "handoff" => Queue::Handoff,
                "unbounded" => Queue::Unbounded,
                capacity => Queue::Bounded(value(capacity)),
            })
            .on_saturation(match script.policy {
                "abort" => Saturation::Abort,
                "caller-runs" => Saturation::CallerRuns,
                "discard" => Saturation::Discard,
                "discard-oldest" => Saturation::DiscardOldest,
                "custom" => handle_even_tasks(Arc::clone(&notes)),
                other => panic!("no policy {other:?}"),
            })
            .on_thread_start(move || entering.enter())
            .on_thread_stop(move || leaving.leave());
        Self {
            pool: pool.build().unwrap(),
            gates: HashMap::new(),
            handles: HashMap::new(),
            notes,
            workers,
        }
    }

    /// Makes one call, and returns the answer in the recording's words.
    pub fn call(&mut self, verb: &str, argument: &str) -> String {
        self.notes.lock().unwrap().dropped.clear();
        let pool = &self.pool;
        match verb {
            "execute" => self.offer(value(argument), false),
            "submit" => self.offer(value(argument), true),
            "finish" => self.finish(value(argument), Ending::Return),
            "fail" => self.finish(value(argument), Ending::Panic),
            "cancel" => self.handles[&value(argument)].cancel().to_string(),
            "join" => self.join(value(argument)).into(),
            "core" => verdict(pool.set_core_threads(value(argument))),
            "max" => verdict(pool.set_max_threads(value(argument))),
            "core-timeout" => verdict(pool.set_allow_core_timeout(value(argument))),
            "keep-alive" => verdict(pool.set_keep_alive(match argument {
                "never" => Duration::MAX,
                nanos => Duration::from_nanos(value(nanos)),
            })),
            "prestart" => pool.prestart_core_threads().to_string(),
            "shutdown" => {
                pool.shutdown();
                "ok".into()
            }
            "shutdown-now" => {
                let drained = pool.shutdown_now();
                assert_eq!(self.dropped(), "", "shutdown_now kept a task back");
                drained.into_iter().for_each(drop::<Task>);
                format!("drained{}", self.dropped())
            }
            other => panic!("no step {other:?}"),
        }
    }

    fn offer(&mut self, id: u32, with_handle: bool) -> String {
        self.notes.lock().unwrap().offered = id;
        let task = self.task(id);
        let result = match with_handle {
            true => (self.pool.submit(task)).map(|handle| drop(self.handles.insert(id, handle))),
            false => self.pool.execute(task),
        };
        let fate = self.notes.lock().unwrap().fate.take();
        let dropped = self.dropped();
        match (result.map_err(|rejected| rejected.reason()), fate) {
            (Ok(()), None) if dropped.is_empty() => "ok".into(),
            (Ok(()), None) => format!("dropped{dropped}"),
            (Ok(()), Some(fate @ ("caller-ran" | "handled"))) => fate.into(),
            (Err(RejectReason::Saturated), Some("declined")) => "declined".into(),
            (Err(RejectReason::Saturated), None) => "saturated".into(),
            (Err(RejectReason::ShutDown), None) => "shut-down".into(),
            unlike_java => format!("{unlike_java:?}"),
        }
    }

    fn task(&mut self, id: u32) -> impl FnOnce() + Send + use<> {
        let (opener, gate) = mpsc::channel();
        self.gates.insert(id, opener);
        let caller = thread::current().id();
        let notes = Arc::clone(&self.notes);
        let job = Job { id, notes };
        move || {
            // Mentioning only its fields would leave the job itself out of the closure.
            let job = job;
            job.notes.lock().unwrap().started.insert(id, true);
            if thread::current().id() == caller {
                job.notes.lock().unwrap().fate = Some("caller-ran");
                return;
            }
            let ending = gate.recv();
            job.notes.lock().unwrap().interrupted = ctlpool::interrupted();
            if ending == Ok(Ending::Panic) {
                // Unlike `panic!`, this prints nothing.
                std::panic::resume_unwind(Box::new(()));
            }
        }
    }

    fn finish(&mut self, id: u32, ending: Ending) -> String {
        self.gates[&id].send(ending).unwrap();
        self.settle(|view| !view.running.contains(&id));
        match self.notes.lock().unwrap().interrupted {
            true => "interrupted".into(),
            false => "ok".into(),
        }
    }

    fn join(&mut self, id: u32) -> &'static str {
        let handle = self.handles.remove(&id).unwrap();
        match handle.is_finished().then(|| handle.join()) {
            Some(Ok(())) => "returned",
            Some(Err(error)) if error.is_cancelled() => "cancelled",
            Some(Err(error)) if error.is_panic() => "threw",
            Some(Err(_)) => "failed otherwise",
            None => "never",
        }
    }

    fn dropped(&self) -> String {
        let dropped = &self.notes.lock().unwrap().dropped;
        dropped.iter().map(|id| format!(" {id}")).collect()
    }

    /// Waits until the pool is at rest as `expected`, or else returns it as it is at the deadline.
    /// Rest alone is not enough, as a worker whose timer is about to fire is asleep too.
    pub fn settle(&self, expected: impl Fn(&View) -> bool) -> View {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let asleep = self.workers.asleep();
            let view = self.view();
            if asleep == Some(view.threads) && expected(&view) {
                return view;
            }
            if Instant::now() > deadline {
                assert_eq!(asleep, Some(view.threads), "sleeping threads in {view:?}");
                return view;
            }
            thread::park_timeout(Duration::from_micros(50));
        }
    }

    fn view(&self) -> View {
        let stats = self.pool.stats();
        let started = self.notes.lock().unwrap().started.clone();
        let running = started.into_iter().filter(|&(_, running)| running);
        View {
            shut_down: self.pool.is_shutdown(),
            terminated: self.pool.is_terminated(),
            threads: stats.threads,
            active: stats.active,
            queued: stats.queued,
            largest: stats.largest,
            completed: stats.completed,
            running: running.map(|(id, _)| id).collect(),
        }
    }
}

fn handle_even_tasks(notes: Arc<Mutex<Notes>>) -> Saturation {
    Saturation::custom(move |task, _| {
        let handled = notes.lock().unwrap().offered.is_multiple_of(2);
        notes.lock().unwrap().fate = Some(if handled { "handled" } else { "declined" });
        if handled { Ok(()) } else { Err(task) }
    })
}

fn verdict(result: Result<(), ConfigError>) -> String {
    result.map_or("refused", |()| "ok").into()
}

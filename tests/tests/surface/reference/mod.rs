//! Random commands on a real pool, against a sequential reference.
//!
//! After each command the pool comes to rest, and its answer, its figures and the fate of every
//! task must be the reference's. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` choose other cases.

mod model;

use std::collections::BTreeMap;
use std::sync::mpsc::{self, Sender};

use proptest::test_runner::{Config, RngSeed, TestRunner, contextualize_config};
use proptest_state_machine::{ReferenceStateMachine, StateMachineTest};

use self::model::{Answer, Command, Fate, Model, Policy};
use crate::prelude::os::OsThread;
use crate::prelude::*;

struct Submitted {
    handle: Result<TaskHandle<()>, RejectReason>,
    /// What the task says of itself.
    fate: Arc<Mutex<Fate>>,
    /// Ends it, with or without a panic. So does a drop.
    finish: Sender<bool>,
}

impl Submitted {
    fn handle(&self) -> &TaskHandle<()> {
        self.handle.as_ref().unwrap()
    }

    fn fate(&self) -> Fate {
        let finished = self.handle.as_ref().map(TaskHandle::is_finished);
        match (finished, *self.fate.lock().unwrap()) {
            (Err(&reason), _) => Fate::Rejected(reason),
            (Ok(true), Fate::Queued) => Fate::Cancelled,
            (Ok(true), fate) | (Ok(false), fate @ Fate::Queued) => fate,
            (Ok(false), _) => Fate::Running,
        }
    }
}

struct Real {
    // Before the pool, whose drop waits for them.
    tasks: Vec<Submitted>,
    pool: ThreadPool,
    factory: Factory,
    /// The workers that have not returned from `run`, by name.
    workers: Arc<Mutex<BTreeMap<String, OsThread>>>,
    ran_on_caller: Log<usize>,
}

impl Real {
    fn submit(&mut self, by_policy: bool) {
        let (fate, (finish, finished)) = (Arc::new(Mutex::new(Fate::Queued)), mpsc::channel());
        let (report, caller) = (Arc::clone(&fate), here());
        let ran_on_caller = self.ran_on_caller.note(self.tasks.len());
        let task = move || {
            let report = |fate| *report.lock().unwrap() = fate;
            if here() == caller {
                ran_on_caller();
                return report(Fate::RanOnCaller);
            }
            report(Fate::Running);
            if finished.recv() == Ok(true) {
                report(Fate::Panicked);
                explode();
            }
            report(Fate::Returned {
                interrupted: interrupted(),
            });
        };
        let handle = if by_policy {
            self.pool.submit(task)
        } else {
            self.pool.try_submit(task)
        };
        let handle = handle.map_err(|rejected| rejected.reason());
        self.tasks.push(Submitted {
            handle,
            fate,
            finish,
        });
    }

    fn obey(&mut self, command: Command, model: &Model) -> Answer {
        let pool = &self.pool;
        match command {
            Command::Submit { by_policy } => self.submit(by_policy),
            Command::Finish { task, panics } => self.tasks[task].finish.send(panics).unwrap(),
            Command::Cancel(task) => return Answer::Succeeded(self.tasks[task].handle().cancel()),
            Command::Interrupt(task) => self.tasks[task].handle().interrupt(),
            Command::Resize { core, max } => {
                return Answer::Succeeded(pool.resize(core, max).is_ok());
            }
            Command::Prestart => return Answer::Started(pool.prestart_core_threads()),
            Command::Expire { core_too } => {
                pool.set_keep_alive(INSTANT).unwrap();
                pool.set_allow_core_timeout(core_too).unwrap();
                Self::check_invariants(self, model);
                pool.set_allow_core_timeout(false).unwrap();
                pool.set_keep_alive(FOREVER).unwrap();
            }
            Command::RefuseThreads(refuse) => self.factory.refuse(refuse),
            Command::Shutdown => pool.shutdown(),
            Command::ShutdownNow => {
                self.ran_on_caller.take();
                pool.shutdown_now().into_iter().for_each(Task::run);
                return Answer::Drained(self.ran_on_caller.take());
            }
        }
        Answer::Nothing
    }

    fn is_at_rest(&self) -> bool {
        let workers = Vec::from_iter(self.workers.lock().unwrap().values().cloned());
        workers.len() == self.pool.stats().threads && workers.iter().all(OsThread::is_at_rest)
    }
}

/// Panics with the last difference, if `actual` never comes to be `expected`.
#[track_caller]
fn converge<T: PartialEq + std::fmt::Debug>(actual: impl Fn() -> T, expected: &T) {
    let last_word = OnDrop::new(|| {
        if thread::panicking() {
            eprintln!("expected {expected:?}\n   found {:?}", actual());
        }
    });
    until("the pool agrees with the reference", || {
        actual() == *expected
    });
    drop(last_word);
}

impl StateMachineTest for Real {
    type SystemUnderTest = Self;
    type Reference = Model;

    fn init_test(model: &Model) -> Self {
        let (factory, workers) = (Factory::default(), Arc::new(Mutex::new(BTreeMap::new())));
        let (refuser, register) = (factory.clone(), Arc::clone(&workers));
        let spawner = move |worker: Worker| {
            let (name, register) = (worker.name().to_owned(), Arc::clone(&register));
            // It returns only once the worker is listed.
            let (listed, wait) = mpsc::channel();
            refuser.start(move || {
                register
                    .lock()
                    .unwrap()
                    .insert(name.clone(), OsThread::current());
                listed.send(()).unwrap();
                worker.run();
                register.lock().unwrap().remove(&name);
            })?;
            wait.recv().map_err(io::Error::other)
        };
        let builder = sized(model.core, model.max)
            .queue(model.kind)
            .growth(model.growth);
        let builder =
            builder
                .keep_alive(FOREVER)
                .spawner(spawner)
                .on_saturation(match model.policy {
                    Policy::Abort => Saturation::Abort,
                    Policy::CallerRuns => Saturation::CallerRuns,
                    Policy::Discard => Saturation::Discard,
                    Policy::DiscardOldest => Saturation::DiscardOldest,
                });
        Self {
            tasks: Vec::new(),
            pool: builder.build().unwrap(),
            factory,
            workers,
            ran_on_caller: Log::new(),
        }
    }

    fn apply(mut real: Self, model: &Model, command: Command) -> Self {
        still_alive(format!("{command:?}"));
        assert_eq!(real.obey(command, model), model.answer);
        real
    }

    fn check_invariants(real: &Self, model: &Model) {
        let count = |wanted: fn(Fate) -> bool| model.tasks(wanted).len() as u64;
        let expected = (
            model.run_state(),
            [
                model.core,
                model.max,
                model.threads,
                model.active(),
                model.largest,
                model.queue.len(),
            ],
            [
                count(|fate| matches!(fate, Fate::Returned { .. } | Fate::Panicked)),
                count(|fate| fate == Fate::Panicked),
                count(|fate| matches!(fate, Fate::Rejected(_))),
                model.discarded,
            ],
            model.fates.clone(),
        );
        let actual = || {
            let s = real.pool.stats();
            (
                s.run_state,
                [
                    s.core_threads,
                    s.max_threads,
                    s.threads,
                    s.active,
                    s.largest,
                    s.queued,
                ],
                [s.completed, s.panicked, s.rejected, s.discarded],
                Vec::from_iter(real.tasks.iter().map(Submitted::fate)),
            )
        };
        converge(actual, &expected);
        // A worker on its way to sleep could still act on the next command as on this one.
        until("the workers rest", || real.is_at_rest());
        converge(actual, &expected);
    }

    fn teardown(real: Self, model: Model) {
        let handles = Vec::from_iter(real.tasks.into_iter().map(|task| task.handle));
        drop(real.pool);
        for (handle, fate) in handles.into_iter().zip(model.fates) {
            let error = handle.ok().and_then(|handle| handle.join().err());
            let error = error.map(|error| (error.is_cancelled(), error.is_panic()));
            let expected = (fate == Fate::Cancelled, fate == Fate::Panicked);
            assert_eq!(error.unwrap_or_default(), expected, "{fate:?}");
        }
    }
}

fn compare(cases: u32) {
    let config = contextualize_config(Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        // Each step of shrinking that fails waits out the time limit.
        max_shrink_time: 2 * LIMIT.as_millis() as u32,
        ..Config::default()
    });
    let result = TestRunner::new(config.clone()).run(&Model::sequential_strategy(1..50), |case| {
        let (model, commands, seen) = case;
        Real::test_sequential(config.clone(), model, commands, seen);
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
}

#[apply(watched!)]
fn the_pool_agrees_with_the_reference() {
    compare(scaled(500, 4));
}

#[apply(watched!)]
#[ignore = "long"]
fn the_pool_agrees_with_the_reference_at_length() {
    compare(10_000);
}

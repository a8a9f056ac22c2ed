//! Programs on the ready executor, on a platform of simulated threads.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use ctlpool_core::{Growth, Priority, Run, Sizes};
use ctlpool_embed::{Config, Local, Platform, Pool, Task, Worker};
use ctlpool_model::conformance::{Deed, Features, Label, Log, Setup, expect, record};
use ctlpool_sim::{sync::Mutex, thread, time::Instant};

use crate::program::{Act, KEEP_ALIVE, Offer, Pattern, Program, Queue};
use crate::stage::{User, labelled, perform};

struct Simulated {
    began: Instant,
    refusals: std::sync::Mutex<Cell<Pattern>>,
}

ctlpool_sim::thread_local! {
    static LOCAL: Cell<Local> = Cell::new(Local::EMPTY);
}

impl Platform for Simulated {
    type Mutex<T: Send> = Mutex<T>;
    type Thread = thread::Thread;

    fn mutex<T: Send>(&self, value: T) -> Mutex<T> {
        Mutex::new(value)
    }

    fn lock<T: Send, R>(&self, mutex: &Mutex<T>, body: impl FnOnce(&mut T) -> R) -> R {
        body(&mut mutex.lock().expect("no task runs under the lock"))
    }

    fn current(&self) -> thread::Thread {
        thread::current()
    }

    fn park(&self, timeout: Option<Duration>) {
        timeout.map_or_else(thread::park, thread::park_timeout);
    }

    fn unpark(&self, thread: thread::Thread) {
        thread.unpark();
    }

    fn now(&self) -> Duration {
        self.began.elapsed()
    }

    fn spawn(&self, worker: Worker) -> bool {
        let is_refused = Pattern::next(&self.refusals.lock().expect("nothing panics under it"));
        !is_refused && thread::Builder::new().spawn(|| worker.run()).is_ok()
    }

    fn swap_local(&self, value: Local) -> Local {
        LOCAL.with(|local| local.replace(value))
    }

    fn run(&self, task: impl Task) -> Run {
        catch_unwind(AssertUnwindSafe(|| task.run())).map_or(Run::Panicked, |()| Run::Completed)
    }
}

#[derive(Clone)]
struct Embedder {
    pool: Arc<Pool<Box<dyn FnOnce() + Send>, Simulated>>,
    first_sizes: Sizes,
}

impl User for Embedder {
    fn act(&self, act: &Act) {
        let pool = &self.pool;
        match *act {
            Act::Submit(offer, ref job, _) => {
                let task = Box::new(self.task(job));
                let label = Label {
                    number: job.number,
                    priority: Priority::Normal,
                };
                let _ = labelled(label, || match offer {
                    Offer::ByPolicy | Offer::Async | Offer::Awaited => pool.execute(task),
                    Offer::Try => pool.execute_with(task, ctlpool_core::Policy::Refuse),
                    Offer::Within(timeout) => pool.execute_timeout(task, timeout),
                });
            }
            Act::Prestart => _ = pool.prestart(),
            Act::Resize(core, max) => {
                let sizes = Sizes::new(core, max).expect("they are valid");
                let sizes = sizes.with_growth(self.first_sizes.growth());
                expect(Deed::Resize(sizes));
                pool.resize(sizes).expect("the heap has room");
            }
            Act::Shutdown => pool.shutdown(),
            Act::ShutdownNow => drop(pool.shutdown_now()),
            _ => {}
        }
    }
}

pub(crate) fn run(program: &Program) -> Log {
    let mut config = match program.queue {
        Queue::Chosen(capacity) => Config::new(program.sizes, capacity),
        Queue::Elastic(capacity) => {
            let mut config = Config::elastic(program.sizes.with_growth(Growth::ThreadsFirst));
            config.capacity = capacity;
            config
        }
    };
    config = config
        .with_keep_alive(KEEP_ALIVE)
        .with_policy(program.policy);
    let mut setup = Setup::new(config.sizes, config.capacity);
    setup.is_elastic = config.is_elastic;
    setup.features = Some(Features {
        awaits_idle: true,
        ..Features::default()
    });
    record(setup, || {
        let platform = Simulated {
            began: Instant::now(),
            refusals: Cell::new(program.refusals).into(),
        };
        let pool = Arc::new(Pool::new(platform, config));
        let user = Embedder {
            pool: Arc::clone(&pool),
            first_sizes: config.sizes,
        };
        let owner = move || {
            expect(Deed::Finish);
            pool.finish();
        };
        perform(program, &user, owner, || None);
    })
}

//! Programs on the pool, through its public calls.

use ctlpool::{Handle, Saturation, TaskHandle, ThreadPool};
use ctlpool_core::{Execute, Policy, Priority, Terms, drive};
use ctlpool_model::conformance::{Features, Label, Log, Setup, record};
use ctlpool_sim::block_on;

use crate::program::{Act, Job, KEEP_ALIVE, Offer, Program, Queue, Then};
use crate::stage::{User, labelled, perform};
use crate::{ambush, seam};

#[derive(Clone)]
struct Client {
    pool: Handle,
    refuses_workers: bool,
}

impl Client {
    /// For a timer, a scope or a fork, whose place in the queue the replay does not follow.
    fn unlabelled(&self, job: &Job) -> impl FnOnce() + Send + 'static + use<> {
        let (user, acts) = (self.clone(), job.acts.clone());
        move || user.run(&acts)
    }

    fn submit(&self, offer: Offer, job: &Job) -> Option<TaskHandle<()>> {
        let (pool, task) = (self.pool.with_priority(job.priority), self.task(job));
        let label = Label {
            number: job.number,
            priority: job.priority,
        };
        match offer {
            Offer::ByPolicy => labelled(label, || pool.submit(task).ok()),
            Offer::Try => labelled(label, || pool.try_submit(task).ok()),
            Offer::Within(timeout) => labelled(label, || pool.submit_timeout(task, timeout).ok()),
            Offer::Async => labelled(label, || block_on(pool.submit_async(task)).ok()),
            // No public call has these terms, but an embedder's may, so the pool's host performs them.
            Offer::Awaited if Handle::current().is_some() => {
                let mut host = pool.bare_host(false);
                host.submit(task);
                let label = Label {
                    priority: Priority::Normal,
                    ..label
                };
                labelled(label, || drive(Execute::on(Terms::Awaited), host.effects()));
                None
            }
            Offer::Awaited => self.submit(Offer::ByPolicy, job),
        }
    }
}

fn follow(handle: Option<TaskHandle<()>>, then: Then) {
    match (handle, then) {
        (Some(handle), Then::Join) => _ = handle.join(),
        (Some(handle), Then::Cancel) => _ = handle.cancel(),
        (None, _) | (_, Then::Forget) => {}
    }
}

impl User for Client {
    fn act(&self, act: &Act) {
        let pool = &self.pool;
        match *act {
            Act::Submit(offer, ref job, then) => follow(self.submit(offer, job), then),
            Act::Schedule(delay, ref job, then) => {
                let scheduled = pool
                    .with_priority(job.priority)
                    .schedule(delay, self.unlabelled(job));
                // If no worker starts, the timers' own thread runs tasks, and one that waits for a timer hangs.
                let may_hang = self.refuses_workers
                    && Handle::current().is_some()
                    && matches!(then, Then::Join);
                follow(scheduled.ok(), if may_hang { Then::Forget } else { then });
            }
            Act::Repeat => _ = pool.schedule_with_fixed_delay(KEEP_ALIVE / 4, KEEP_ALIVE, || ()),
            Act::Scope(ref jobs) => {
                let _ = pool.try_scope(|scope| {
                    jobs.iter()
                        .for_each(|job| _ = scope.execute(self.unlabelled(job)));
                });
            }
            Act::Fork(ref a, ref b) => {
                let fork = || pool.join(self.unlabelled(a), self.unlabelled(b));
                let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(fork));
            }
            Act::Prestart => _ = pool.prestart_core_threads(),
            Act::Resize(core, max) => pool
                .resize(core as usize, max as usize)
                .expect("they are valid"),
            Act::Rebound(bound) => pool.set_queue(chosen(bound)).expect("it is valid"),
            Act::Shutdown => pool.shutdown(),
            Act::ShutdownNow => drop(pool.shutdown_now()),
            Act::Pause(_) | Act::Panic => unreachable!("`run` performs them"),
        }
    }
}

fn chosen(bound: usize) -> ctlpool::Queue {
    match bound {
        0 => ctlpool::Queue::Handoff,
        usize::MAX => ctlpool::Queue::Unbounded,
        bound => ctlpool::Queue::Bounded(bound),
    }
}

pub(crate) fn run(program: &Program) -> Log {
    seam::install(program.refusals, program.weak_failures);
    let sizes = program.sizes;
    let builder = ThreadPool::builder()
        .core_threads(sizes.core() as usize)
        .max_threads(sizes.max() as usize)
        .allow_core_timeout(sizes.core_timeout())
        .growth(sizes.growth())
        .keep_alive(KEEP_ALIVE)
        .on_saturation(match program.policy {
            Policy::Refuse => Saturation::Abort,
            Policy::Block => Saturation::Block,
            Policy::DiscardOldest => Saturation::DiscardOldest,
        });
    let (builder, capacity) = match program.queue {
        Queue::Chosen(bound) => (builder.queue(chosen(bound)), bound),
        Queue::Elastic(brake) => (builder.brake(brake), brake),
    };
    let pool = builder.build().expect("the settings are valid");
    let mut setup = Setup::new(sizes, capacity);
    setup.is_elastic = matches!(program.queue, Queue::Elastic(_));
    setup.features = Some(Features {
        guards: true,
        holds: true,
        awaits_idle: true,
        exempts: true,
    });
    let (user, probe) = (
        Client {
            pool: pool.handle(),
            refuses_workers: program.refusals.0 != 0,
        },
        seam::probe(),
    );
    ambush::lay(program.ambush.clone(), user.clone());
    record(setup, || {
        perform(
            program,
            &user,
            || drop(pool),
            || probe().map(|(census, _)| census),
        );
    })
}

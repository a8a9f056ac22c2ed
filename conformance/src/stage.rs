//! What both executors' programs have in common: the threads, the labels and the looks at a quiet pool.

use std::panic::resume_unwind;

use ctlpool_core::Census;
use ctlpool_model::conformance::{Deed, Label, report};
use ctlpool_sim::{control, thread};

use crate::ambush;
use crate::program::{Act, Job, KEEP_ALIVE, Program};

/// A user of one executor.
pub(crate) trait User: Clone + Send + 'static {
    fn act(&self, act: &Act);

    fn run(&self, acts: &[Act]) {
        for act in acts {
            match act {
                Act::Pause(pause) => thread::sleep(*pause),
                // Unlike `panic!`, this prints nothing.
                Act::Panic => resume_unwind(Box::new("the program's own panic")),
                act => self.act(act),
            }
        }
    }

    /// The closure for a task that is submitted under [`labelled`].
    fn task(&self, job: &Job) -> impl FnOnce() + Send + 'static + use<Self> {
        let (user, job) = (self.clone(), job.clone());
        move || {
            report(Deed::Starts(job.number));
            user.run(&job.acts);
        }
    }
}

/// Tells the replay which task `submit` brings.
pub(crate) fn labelled<R>(label: Label, submit: impl FnOnce() -> R) -> R {
    report(Deed::Submits(Some(label)));
    let result = submit();
    report(Deed::Submits(None));
    result
}

/// Runs the program's threads and its `owner`. Whenever all are blocked, it reports the pool's `census`.
pub(crate) fn perform(
    program: &Program,
    user: &impl User,
    owner: impl FnOnce() + Send + 'static,
    census: impl Fn() -> Option<Census>,
) {
    let threads = program.threads.iter().cloned().map(|acts| {
        let user = user.clone();
        thread::spawn(move || user.run(&acts))
    });
    let mut threads = Vec::from_iter(threads);
    let lifetime = program.lifetime;
    threads.push(thread::spawn(move || {
        thread::sleep(lifetime);
        owner();
    }));
    let look = || {
        control::settle();
        if !ambush::is_holding() {
            report(Deed::Quiet(census()));
        }
    };
    for _ in 0..16 {
        look();
        thread::sleep(KEEP_ALIVE / 4);
    }
    threads
        .into_iter()
        .for_each(|it| it.join().expect("only tasks panic"));
    ambush::lift();
    thread::sleep(100 * KEEP_ALIVE);
    look();
}

//! What all threads of a pool share, and how they sleep and wake.
//!
//! A thread joins a wait list in the same action in which it finds that it must wait, and parks
//! afterwards. Whoever ends that reason finds it on the list, and an unpark that comes before the
//! park is kept. Threads are unparked outside the lock, or they would wake only to block on it.

#[cfg(feature = "alloc")]
use alloc::sync::Arc;
use core::{ops::Deref, ptr, time::Duration};

use ctlpool_core::Run;

use crate::state::{Awaits, State};
use crate::{Config, Memory, Platform, Task};

/// How often a thread looks again if fixed memory has no slot for it in a wait list.
const POLL: Duration = Duration::from_millis(1);

/// Keeps a pool alive, for its owner or for a worker that may outlive the owner.
pub(crate) enum Ref<S: ?Sized + 'static> {
    Static(&'static S),
    #[cfg(feature = "alloc")]
    Counted(Arc<S>),
}

impl<S: ?Sized> Clone for Ref<S> {
    fn clone(&self) -> Self {
        match self {
            Self::Static(shared) => Self::Static(shared),
            #[cfg(feature = "alloc")]
            Self::Counted(shared) => Self::Counted(Arc::clone(shared)),
        }
    }
}

impl<S: ?Sized> Deref for Ref<S> {
    type Target = S;

    fn deref(&self) -> &S {
        match self {
            Self::Static(shared) => shared,
            #[cfg(feature = "alloc")]
            Self::Counted(shared) => shared,
        }
    }
}

pub(crate) struct Shared<T: Task, P: Platform, M: Memory> {
    pub platform: P,
    /// As the pool was made. The current sizes are in the state.
    pub config: Config,
    state: P::Mutex<State<T, P::Thread, M>>,
}

impl<T: Task, P: Platform, M: Memory> Shared<T, P, M> {
    pub fn new(platform: P, config: Config) -> Self {
        Self {
            state: platform.mutex(State::new(config)),
            platform,
            config,
        }
    }

    /// One action that neither queues a task, nor makes room, nor ends a search.
    pub fn lock<R>(&self, body: impl FnOnce(&mut State<T, P::Thread, M>) -> R) -> R {
        self.platform.lock(&self.state, body)
    }

    /// One action, and the wake-ups that it calls for.
    pub fn change<R>(&self, body: impl FnOnce(&mut State<T, P::Thread, M>) -> R) -> R {
        let (result, due) = self.lock(|state| (body(state), state.due_to_wake()));
        for thread in due.into_iter().flatten() {
            self.platform.unpark(thread);
        }
        result
    }

    /// One action, after which every thread wakes that sleeps for a reason that `body` returns.
    pub fn broadcast(&self, body: impl FnOnce(&mut State<T, P::Thread, M>) -> [Option<Awaits>; 2]) {
        let due = self.lock(|state| {
            body(state).map(|it| it.map(|it| (it, state.waiting_for(it).sleepers().asleep)))
        });
        // Threads that fall asleep meanwhile are newer, so they neither take another's wake-up nor
        // keep this loop going.
        for (awaits, asleep) in due.into_iter().flatten() {
            (0..asleep)
                .map_while(|_| self.lock(|state| state.waiting_for(awaits).wake_oldest()))
                .for_each(|thread| self.platform.unpark(thread));
        }
    }

    /// Sleeps until `look` has an answer. It is told whether `timeout` has run out.
    pub fn wait<R>(
        &self,
        awaits: Awaits,
        timeout: Option<Duration>,
        mut look: impl FnMut(&mut State<T, P::Thread, M>, bool) -> Option<R>,
    ) -> R {
        let began = timeout.map(|_| self.platform.now());
        let (mut left, mut turn) = (timeout, None);
        loop {
            let answer = self.change(|state| {
                if let Some(turn) = turn.take() {
                    state.waiting_for(awaits).leave(turn);
                }
                let answer = look(state, left == Some(Duration::ZERO));
                if answer.is_none() {
                    turn = state.waiting_for(awaits).join(self.platform.current());
                }
                answer
            });
            if let Some(answer) = answer {
                return answer;
            }
            self.platform.park(match turn {
                Some(_) => left,
                None => Some(left.map_or(POLL, |left| left.min(POLL))),
            });
            left = timeout
                .zip(began)
                .map(|(timeout, began)| minus(timeout, minus(self.platform.now(), began)));
        }
    }

    pub fn run(&self, task: T) -> Run {
        let outer = self.platform.swap_local(self.address());
        let run = self.platform.run(task);
        self.platform.swap_local(outer);
        run
    }

    /// Whether this thread is running one of this pool's tasks, and so holds a permit.
    pub fn is_inside_task(&self) -> bool {
        let running = self.platform.swap_local(0);
        self.platform.swap_local(running);
        running == self.address()
    }

    fn address(&self) -> usize {
        ptr::from_ref(self).addr()
    }
}

/// As `Duration::saturating_sub`, up to 584 years. That one would link the panic handler.
fn minus(longer: Duration, shorter: Duration) -> Duration {
    let nanos = longer.as_nanos().saturating_sub(shorter.as_nanos());
    Duration::from_nanos(nanos.try_into().unwrap_or(u64::MAX))
}

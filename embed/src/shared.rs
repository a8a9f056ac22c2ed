//! What all threads of a pool share, and how they sleep and wake.
//!
//! A thread joins a wait list in the same action in which it finds that it must wait, and parks
//! afterwards. Whoever ends that reason finds it on the list, and an unpark that comes before the
//! park is kept. Threads are unparked outside the lock, or they would wake only to block on it.

#[cfg(feature = "alloc")]
use alloc::sync::Arc;
use core::{ops::Deref, ptr, time::Duration};

use ctlpool_core::{Policy, Terms};

use crate::platform::Work;
use crate::state::{Awaits, State};
use crate::time::minus;
use crate::{Config, Local, Memory, Platform, Task};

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

    /// Sleeps until `look` has an answer. It is told whether `timeout` has run out. With no answer,
    /// it may name a time after which to look again unwoken.
    pub fn wait<R>(
        &self,
        awaits: Awaits,
        timeout: Option<Duration>,
        mut look: impl FnMut(&mut State<T, P::Thread, M>, bool) -> Result<R, Option<Duration>>,
    ) -> R {
        let began = timeout.map(|_| self.platform.now());
        let (mut left, mut turn) = (timeout, None);
        loop {
            let answer = self.change(|state| {
                let answer = look(state, left == Some(Duration::ZERO));
                // A thread that only looked again keeps its turn, or a long line would starve it.
                let list = state.waiting_for(awaits);
                if let Some(turn) = turn.take_if(|turn| answer.is_ok() || !list.is_asleep(*turn)) {
                    list.leave(turn);
                }
                if answer.is_err() && turn.is_none() {
                    turn = list.join(self.platform.current());
                }
                answer
            });
            let limits = match answer {
                Ok(answer) => return answer,
                Err(next_look) => [left, next_look, turn.is_none().then_some(POLL)],
            };
            self.platform.park(limits.into_iter().flatten().min());
            left = timeout
                .zip(began)
                .map(|(timeout, began)| minus(timeout, minus(self.platform.now(), began)));
        }
    }

    /// Looks at the pool whose task this thread is running.
    pub fn with_own_pool<R>(&self, look: impl FnOnce(Option<&Ref<dyn Work>>) -> R) -> R {
        let local = self.platform.swap_local(Local::EMPTY);
        let result = look(local.0.as_ref());
        self.platform.swap_local(local);
        result
    }

    /// The terms on which this thread submits.
    pub fn terms(&self, policy: Policy) -> Terms {
        self.with_own_pool(|own_pool| match own_pool {
            Some(own_pool) if ptr::addr_eq(&raw const **own_pool, self) => Terms::Task(policy),
            Some(_) if policy == Policy::Block => Terms::Guest,
            Some(_) | None => Terms::Outside(policy),
        })
    }
}

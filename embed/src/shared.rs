//! What all threads of a pool share, and how they sleep and wake.
//!
//! A thread joins a wait list in the same action in which it finds that it must wait, and parks
//! afterwards. Whoever ends that reason finds it on the list, and an unpark that comes before the
//! park is kept. Threads are unparked outside the lock, or they would wake only to block on it.
//!
//! A waker may be preempted between unlocking and unparking, so no action relies on a wake-up that
//! may be unfinished. A sleeper stays on its list until it has the lock again, and each action wakes one
//! thread of each list that could go on.

use core::{ptr, time::Duration};

use crate::config::Config;
use crate::memory::Memory;
use crate::platform::{Local, Platform, Task};
use crate::state::{Awaits, State};
use crate::time::minus;

/// How soon a thread looks again if it found no slot in a wait list, or has woken a caller.
/// That one may not get to run, and the next look wakes the next in turn.
const POLL: Duration = Duration::from_millis(1);

#[repr(C, align(64))]
pub(crate) struct Shared<T: Task, P: Platform, M: Memory> {
    state: P::Mutex<State<T, P::Thread, M>>,
    pub platform: P,
    /// As the pool was made. The current sizes are in the state.
    pub config: Config,
}

impl<T: Task, P: Platform, M: Memory> Shared<T, P, M> {
    pub fn new(platform: P, config: Config) -> Self {
        Self {
            state: platform.mutex(State::new(config)),
            platform,
            config,
        }
    }

    /// One action that ends nobody's wait.
    #[inline(always)]
    pub fn lock<R>(&self, body: impl FnOnce(&mut State<T, P::Thread, M>) -> R) -> R {
        self.platform.lock(&self.state, body)
    }

    /// One action, and the wake-ups that it calls for. Also says whether it woke a caller.
    #[inline(always)]
    pub fn change<R>(&self, body: impl FnOnce(&mut State<T, P::Thread, M>) -> R) -> (R, bool) {
        let (result, [worker, room, extra_room, idleness], looks) =
            self.lock(|state| (body(state), state.due_to_wake(), state.looks));
        let unpark = |thread: Option<_>| thread.map(|it| self.platform.unpark(it)).is_some();
        if unpark(worker) {
            self.lock(|state| state.is_worker_roused |= state.looks == looks);
        }
        (result, unpark(room) | unpark(extra_room) | unpark(idleness))
    }

    /// One action. If `body` returns true, every thread wakes that sleeps for one of `reasons`.
    pub fn broadcast<const N: usize>(
        &self,
        reasons: [Awaits; N],
        body: impl FnOnce(&mut State<T, P::Thread, M>) -> bool,
    ) {
        let due = self
            .lock(|state| body(state).then(|| reasons.map(|it| (it, state.waiting_for(it).len()))));
        // Threads that fall asleep meanwhile are newer, so they neither take another's wake-up nor
        // keep this loop going.
        for (awaits, asleep) in due.into_iter().flatten() {
            (0..asleep)
                .map_while(|_| self.lock(|state| state.waiting_for(awaits).next_in_turn()))
                .for_each(|thread| self.platform.unpark(thread));
        }
    }

    /// Sleeps until `look` has an answer. It is told whether `timeout` has run out.
    #[inline(never)]
    pub fn wait<R>(
        &self,
        awaits: Awaits,
        timeout: Option<Duration>,
        mut look: impl FnMut(&mut State<T, P::Thread, M>, bool) -> Option<R>,
    ) -> R {
        let began = timeout.map(|_| self.platform.now());
        let (mut left, mut place) = (timeout, None);
        loop {
            let (answer, has_woken) = self.change(|state| {
                let answer = look(state, left == Some(Duration::ZERO));
                (state.looks, state.is_worker_roused) = (state.looks.wrapping_add(1), false);
                let list = state.waiting_for(awaits);
                match (&answer, place) {
                    (None, None) => place = list.join(self.platform.current()),
                    (Some(_), Some(place)) => list.leave(place),
                    (None, Some(_)) | (Some(_), None) => {}
                }
                answer
            });
            if let Some(answer) = answer {
                return answer;
            }
            let poll = (has_woken || place.is_none()).then_some(POLL);
            self.platform.park(left.into_iter().chain(poll).min());
            left = timeout
                .zip(began)
                .map(|(timeout, began)| minus(timeout, minus(self.platform.now(), began)));
        }
    }

    /// What a thread's variable holds while it runs a task of this pool.
    pub fn local(&self) -> Local {
        Local(ptr::from_ref(self).addr())
    }

    pub fn is_inside_task(&self) -> bool {
        let local = self.platform.swap_local(Local::EMPTY);
        self.platform.swap_local(local);
        local == self.local()
    }
}

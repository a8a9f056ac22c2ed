//! Threads that borrow.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::{fmt, io};

use super::spawn::{Child, Handle, join_handle, keeping_result};
use super::{Builder, Inner, Result, Thread};
use crate::runtime::{self, CoroutineScope, Key, Kind, Step, Wait};

/// As [`std::thread::Scope`].
// A struct around std's scope or the simulator's could not be borrowed for all of `'scope` without
// `unsafe`. A trait object is the same reference under another type.
pub type Scope<'scope, 'env> = dyn Spawner<'scope, 'env> + 'scope;

/// The scope that a [`Scope`] is.
pub trait Spawner<'scope, 'env: 'scope>: Sync {
    #[doc(hidden)]
    fn backend(&'scope self) -> Backend<'scope, 'env>;
}

#[derive(Debug)]
pub enum Backend<'scope, 'env> {
    Real(&'scope std::thread::Scope<'scope, 'env>),
    Simulated(&'scope CoroutineScope<'scope, 'env>),
}

impl<'scope, 'env> Spawner<'scope, 'env> for std::thread::Scope<'scope, 'env> {
    fn backend(&'scope self) -> Backend<'scope, 'env> {
        Backend::Real(self)
    }
}

impl<'scope, 'env> Spawner<'scope, 'env> for CoroutineScope<'scope, 'env> {
    fn backend(&'scope self) -> Backend<'scope, 'env> {
        Backend::Simulated(self)
    }
}

/// Runs `f`, and waits for the threads that it spawns in the scope.
///
/// # Panics
///
/// If one of them panicked and was not joined.
#[track_caller]
pub fn scope<'env, F, T>(f: F) -> T
where
    F: for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> T,
{
    if !runtime::active() {
        return std::thread::scope(|scope| f(scope));
    }
    let step = Step::new("scope", Kind::Sync);
    let (result, unjoined) = runtime::coroutine_scope(|scope| {
        let key = Key::of(scope);
        let result = catch_unwind(AssertUnwindSafe(|| f(scope)));
        if let Err(payload) = &result {
            runtime::with(|execution| {
                execution.me().held_panic = Some(execution.catch(&**payload))
            });
        }
        runtime::block(step, Wait::Scope(key), None);
        let unjoined = runtime::with(|execution| {
            execution.me().held_panic = None;
            let threads = execution
                .threads
                .iter_mut()
                .filter(|t| t.scope == Some(key));
            threads
                .filter_map(|thread| thread.unjoined_panic.take())
                .count()
        });
        (result, unjoined)
    });
    match result {
        Err(payload) => resume_unwind(payload),
        Ok(_) if unjoined > 0 => panic!("a scoped thread panicked"),
        Ok(value) => value,
    }
}

impl<'scope> Scope<'scope, '_> {
    /// Starts a thread that may borrow what outlives the scope.
    ///
    /// # Panics
    ///
    /// Outside a simulation, if the system refuses the thread.
    #[track_caller]
    pub fn spawn<F, T>(&'scope self, f: F) -> ScopedJoinHandle<'scope, T>
    where
        F: FnOnce() -> T + Send + 'scope,
        T: Send + 'scope,
    {
        Builder::new()
            .spawn_scoped(self, f)
            .expect("failed to spawn thread")
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

impl Builder {
    /// Starts the thread in `scope`.
    #[track_caller]
    pub fn spawn_scoped<'scope, 'env, F, T>(
        self,
        scope: &'scope Scope<'scope, 'env>,
        f: F,
    ) -> io::Result<ScopedJoinHandle<'scope, T>>
    where
        F: FnOnce() -> T + Send + 'scope,
        T: Send + 'scope,
    {
        Ok(ScopedJoinHandle(match scope.backend() {
            Backend::Real(scope) => {
                let handle = self.real().spawn_scoped(scope, f)?;
                let thread = Thread(Inner::Real(handle.thread().clone()));
                Handle::Real(handle, thread)
            }
            Backend::Simulated(scope) => {
                let mut thread = self.simulated();
                thread.scope = Some(Key::of(scope));
                let (result, body) = keeping_result(f);
                Handle::Simulated(Child::new(runtime::spawn_in(scope, thread, body), result))
            }
        }))
    }
}

/// As [`std::thread::ScopedJoinHandle`].
pub struct ScopedJoinHandle<'scope, T>(Handle<std::thread::ScopedJoinHandle<'scope, T>, T>);

join_handle!(ScopedJoinHandle<'_>);

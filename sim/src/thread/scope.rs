//! Threads that borrow.

use std::panic::resume_unwind;
use std::{fmt, io};

use super::spawn::{Child, Handle, join_handle, keeping_result};
use super::{Builder, Inner, Result, Thread};
use crate::runtime::{self, Kind, step_here};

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
    Simulated(&'scope runtime::Scope<'scope, 'env>),
}

impl<'scope, 'env> Spawner<'scope, 'env> for std::thread::Scope<'scope, 'env> {
    fn backend(&'scope self) -> Backend<'scope, 'env> {
        Backend::Real(self)
    }
}

impl<'scope, 'env> Spawner<'scope, 'env> for runtime::Scope<'scope, 'env> {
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
    let hold_panic = |result: &Result<T>| {
        if let Err(payload) = result {
            runtime::with(|run| run.me().held_panic = Some(run.catch(&**payload)));
        }
    };
    let (result, scope) =
        runtime::Scope::run(step_here("scope", Kind::Sync), |scope| f(scope), hold_panic);
    let unjoined = runtime::with(|run| {
        run.me().held_panic = None;
        let threads = run.extras.iter_mut().filter(|t| t.scope == Some(scope));
        threads
            .filter_map(|thread| thread.unjoined_panic.take())
            .count()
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
                let (result, body) = keeping_result(f);
                Handle::Simulated(Child::new(scope.spawn(self.simulated(), body), result))
            }
        }))
    }
}

/// As [`std::thread::ScopedJoinHandle`].
pub struct ScopedJoinHandle<'scope, T>(Handle<std::thread::ScopedJoinHandle<'scope, T>, T>);

join_handle!(ScopedJoinHandle<'_>);

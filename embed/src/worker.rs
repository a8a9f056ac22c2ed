//! A worker's life as one pointer, which is all that a thread's entry point takes in C.
//!
//! The pointer leads to a [`Ticket`]. A pool in fixed memory has one for each thread slot in its
//! storage. Any other pool allocates one for each worker.

#![allow(unsafe_code, reason = "one pointer stands for a reference or a box")]

#[cfg(feature = "alloc")]
use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::{ffi::c_void, mem::ManuallyDrop, ops::Deref, ptr::NonNull};

/// Keeps a pool alive, for its owner or for a worker that may outlive the owner.
pub(crate) enum Ref<S: ?Sized + 'static> {
    Static(&'static S),
    #[cfg(feature = "alloc")]
    Counted(Arc<S>),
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

/// A pool of any task, platform and memory, as its workers see it.
pub(crate) trait Work: Send + Sync {
    /// Runs a worker. The pool keeps its first task under `launch`, so a failed start cannot lose it.
    fn work(&self, launch: usize);
}

/// What a new thread needs to find its pool and its first task.
#[allow(missing_debug_implementations, reason = "other crates cannot name it")]
pub struct Ticket {
    pool: Ref<dyn Work>,
    launch: usize,
    #[cfg(feature = "alloc")]
    is_boxed: bool,
}

/// Makes the [`Worker`]s of one pool.
pub(crate) struct Launcher {
    #[cfg(feature = "alloc")]
    pool: Ref<dyn Work>,
    tickets: &'static [Option<Ticket>],
}

impl Launcher {
    pub fn new_in(pool: &'static dyn Work, tickets: &'static mut [Option<Ticket>]) -> Self {
        for (launch, ticket) in tickets.iter_mut().enumerate() {
            *ticket = Some(Ticket {
                pool: Ref::Static(pool),
                launch,
                #[cfg(feature = "alloc")]
                is_boxed: false,
            });
        }
        Self {
            #[cfg(feature = "alloc")]
            pool: Ref::Static(pool),
            tickets,
        }
    }

    #[cfg(feature = "alloc")]
    pub fn new(pool: Arc<dyn Work>) -> Self {
        let pool = Ref::Counted(pool);
        Self { pool, tickets: &[] }
    }

    /// `None` if there is no memory for the worker's ticket.
    pub fn worker(&self, launch: usize) -> Option<Worker> {
        #[cfg(feature = "alloc")]
        if self.tickets.is_empty() {
            // A `Vec`, because `Box::new` would abort when memory runs out.
            let mut ticket = Vec::new();
            ticket.try_reserve_exact(1).ok()?;
            ticket.push(Ticket {
                pool: match &self.pool {
                    Ref::Static(pool) => Ref::Static(*pool),
                    Ref::Counted(pool) => Ref::Counted(Arc::clone(pool)),
                },
                launch,
                is_boxed: true,
            });
            let ticket = Box::leak(ticket.into_boxed_slice());
            return Some(Worker(NonNull::from(ticket).cast()));
        }
        Some(Worker(self.tickets.get(launch)?.as_ref()?.into()))
    }
}

/// The life of one worker, for a thread to run. It is one pointer, and holds no task.
#[must_use = "the pool counts on a worker that `spawn` has accepted"]
#[derive(Debug)]
pub struct Worker(NonNull<Ticket>);

// SAFETY: a `Worker` is a `&'static Ticket` or a `Box<Ticket>`, and `Ticket` is `Send` and `Sync`.
unsafe impl Send for Worker {}
// SAFETY: as above.
unsafe impl Sync for Worker {}

impl Worker {
    /// Runs tasks until this worker is surplus or the pool has ended.
    pub fn run(self) {
        self.ticket().pool.work(self.ticket().launch);
    }

    /// The worker as a pointer, for a thread's argument or an RTOS's queue.
    pub fn into_raw(self) -> *mut c_void {
        ManuallyDrop::new(self).0.as_ptr().cast()
    }

    /// Undoes [`into_raw`](Self::into_raw).
    ///
    /// # Safety
    ///
    /// `raw` comes from `into_raw`, and is passed here only once.
    pub unsafe fn from_raw(raw: *mut c_void) -> Self {
        // SAFETY: `into_raw` never returns null.
        Self(unsafe { NonNull::new_unchecked(raw.cast()) })
    }

    fn ticket(&self) -> &Ticket {
        // SAFETY: the ticket is static, or this worker owns it. Nobody changes a ticket.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        #[cfg(feature = "alloc")]
        if self.ticket().is_boxed {
            // SAFETY: `Launcher::worker` leaked a box of one ticket, which has a ticket's layout.
            drop(unsafe { Box::from_raw(self.0.as_ptr()) });
        }
    }
}

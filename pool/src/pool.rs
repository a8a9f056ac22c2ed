//! The owner of a pool.

use std::ops::Deref;
use std::time::Duration;

use ctlpool_core::Growth;

use crate::builder::Builder;
use crate::config::Saturation;
use crate::error::ConfigError;
use crate::handle::Handle;

/// A pool of threads. It derefs to [`Handle`], which has the methods.
///
/// Dropping it shuts the pool down, waits for the accepted tasks, and joins the threads that it
/// spawned. From one of the pool's own tasks or hooks, it only shuts down.
#[derive(Debug)]
pub struct ThreadPool {
    pub(crate) handle: Handle,
}

impl ThreadPool {
    /// A builder with the default settings.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Up to `threads` workers, which stay. A submitter waits when 65,536 tasks are queued.
    pub fn fixed(threads: usize) -> Result<Self, ConfigError> {
        Self::blocking().max_threads(threads).build()
    }

    /// One worker, which runs the tasks in order. A submitter waits when 65,536 are queued.
    pub fn single() -> Self {
        Self::preset(Self::blocking().max_threads(1))
    }

    /// A new worker for each task that finds none idle, up to 512, and none left after an idle
    /// minute. A submitter waits when 65,536 tasks are queued.
    pub fn cached() -> Self {
        let elastic = Self::blocking().core_threads(0).max_threads(512);
        Self::preset(elastic.growth(Growth::ThreadsFirst))
    }

    /// A reference to the pool that can be cloned and sent, and does not keep it running.
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    fn blocking() -> Builder {
        Self::builder().on_saturation(Saturation::Block)
    }

    fn preset(builder: Builder) -> Self {
        builder.build().expect("the presets are valid")
    }
}

impl Default for ThreadPool {
    /// A pool with the [`Builder`]'s defaults.
    fn default() -> Self {
        Self::preset(Self::builder())
    }
}

impl Deref for ThreadPool {
    type Target = Handle;

    #[inline]
    fn deref(&self) -> &Handle {
        &self.handle
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        self.shutdown();
        if self.await_termination(Duration::MAX) {
            self.shared.threads.join_all();
        }
    }
}

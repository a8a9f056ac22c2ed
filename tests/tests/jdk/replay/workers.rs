//! Knowing that no worker can move.
//!
//! A pool's figures can be right while a worker is still on its way: one that has timed out and not
//! yet looked at the count could look during the next step. So the replay asks the kernel.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread::{self, ThreadId};

/// The `/proc` status file of each thread between `on_thread_start` and `on_thread_stop`.
#[derive(Default)]
pub struct Workers(Mutex<HashMap<ThreadId, PathBuf>>);

impl Workers {
    pub fn enter(&self) {
        let status = fs::canonicalize("/proc/thread-self/status").unwrap();
        (self.0.lock().unwrap()).insert(thread::current().id(), status);
    }

    pub fn leave(&self) {
        self.0.lock().unwrap().remove(&thread::current().id());
    }

    /// How many workers there are, if at one instant all of them slept.
    ///
    /// The threads are read one by one. Two equal passes show that none woke in between.
    pub fn asleep(&self) -> Option<usize> {
        let first = self.sleeps()?;
        (self.sleeps()? == first).then_some(first.len())
    }

    fn sleeps(&self) -> Option<HashMap<ThreadId, String>> {
        // Reading under the lock would put a worker to sleep on it.
        let threads = self.0.lock().unwrap().clone();
        (threads.into_iter())
            .map(|(thread, status)| Some((thread, current_sleep(&status)?)))
            .collect()
    }
}

/// If the thread is asleep, how often it has gone to sleep.
fn current_sleep(status: &Path) -> Option<String> {
    let status = fs::read_to_string(status).ok()?;
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name));
    let sleeps = field("voluntary_ctxt_switches:")?.to_owned();
    field("State:")?.trim().starts_with('S').then_some(sleeps)
}

//! What Linux says about this process's threads.

use std::fs;
use std::path::{Path, PathBuf};

/// A thread, as `/proc` shows it.
#[derive(Clone, Debug)]
pub struct OsThread(PathBuf);

impl OsThread {
    /// The calling thread. Without `/proc`, it counts as ended.
    pub fn current() -> Self {
        Self(fs::canonicalize("/proc/thread-self").unwrap_or_default())
    }

    /// The workers of the pool `name`. It must be short: Linux keeps 15 bytes of a name.
    pub fn of_pool(name: &str) -> Vec<Self> {
        Self::named(&format!("{name}-thread-"))
    }

    /// The threads whose names begin with `prefix`.
    pub fn named(prefix: &str) -> Vec<Self> {
        let all = fs::read_dir(Path::new("/proc/self/task")).unwrap();
        all.filter_map(|entry| Some(Self(entry.ok()?.path())))
            .filter(|thread| thread.name().is_some_and(|name| name.starts_with(prefix)))
            .collect()
    }

    /// The name that `top` shows, unless it has ended.
    pub fn name(&self) -> Option<String> {
        self.field("Name:")
    }

    /// Whether it waits for something other than a processor, or has ended.
    pub fn is_at_rest(&self) -> bool {
        // Under `cargo ctlpool test` Linux cannot tell, but time passes only once all threads are at rest.
        if cfg!(ctlpool) {
            std::thread::sleep(crate::BRIEF / 10);
            return true;
        }
        self.field("State:")
            .is_none_or(|state| state.starts_with('S'))
    }

    /// A number that changes whenever the thread has run and stopped again.
    pub fn context_switches(&self) -> u64 {
        let count = |name| self.field(name).unwrap().parse::<u64>().unwrap();
        count("voluntary_ctxt_switches:") + count("nonvoluntary_ctxt_switches:")
    }

    fn field(&self, name: &str) -> Option<String> {
        field(&self.0.join("status"), name)
    }
}

/// The size of this process's address space, in bytes.
pub fn address_space() -> u64 {
    let size = field(Path::new("/proc/self/status"), "VmSize:").unwrap();
    size.trim_end_matches(" kB").parse::<u64>().unwrap() * 1024
}

fn field(status: &Path, name: &str) -> Option<String> {
    let status = fs::read_to_string(status).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(name))?;
    Some(value.trim().to_owned())
}

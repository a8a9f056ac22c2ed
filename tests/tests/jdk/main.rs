//! ctlpool beside Java's `ThreadPoolExecutor`. `tests/java/README.md` describes the Java side.

mod faults;
#[cfg(feature = "checker")]
mod orders;
mod stepped;

// The replay asks `/proc` whether the workers are asleep.
#[cfg(target_os = "linux")]
mod replay;

/// How long a test waits for something that must happen. Only a failing test waits that long.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);

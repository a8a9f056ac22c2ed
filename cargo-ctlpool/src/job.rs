//! What the command asks of the runtime in a test's process, and what it hears back.

use std::io::{self, Read, Write};
use std::path::PathBuf;

use ctlpool_engine::{Failure, FailureKind, Settings};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The variable that names the file with the [`Job`]. Without it, a program runs uncontrolled.
pub const JOB: &str = "CTLPOOL_JOB";
/// The variable with a number that picks the core for a search.
pub const CORE: &str = "CTLPOOL_CORE";
pub const OUT_OF_TIME: &str = "no execution ends within --time-limit";

/// The bits of `Rules::front_end`, which a schedule carries. The bits above them seed `getrandom`.
pub mod flags {
    pub const NO_RACES: u64 = 1;
    pub const NO_WEAK_MEMORY: u64 = 2;
    pub const EXHAUSTIVE: u64 = 4;
    /// The schedule is of a closure that the test gave to `ctlpool_sim`.
    pub const CLOSURE: u64 = 8;
    pub const NO_REPORTS: u64 = 16;
    /// A step counts as near if it is near a dependency's code, and not only if near the user's.
    pub const NEAR_DEPENDENCIES: u64 = 32;
    pub const BITS: u32 = 6;
}

/// One part of one test's search.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub test: String,
    /// Part 0 is given the most parts there may be, and answers with [`Message::Parts`].
    pub settings: Settings,
    /// The file with the executable's `code::Map`.
    pub map: PathBuf,
    pub workspace: PathBuf,
    /// What comes before and after the schedule in the command that replays it.
    pub replay: [String; 2],
    pub is_debugged: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Message {
    /// The search is in this many parts, which can run at the same time.
    Parts(u64),
    /// This many more executions have ended.
    Progress(u64),
    Verdict(Verdict),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Verdict {
    /// `remark` says what the executions cover, if they are more or less than a full sample.
    Ok {
        executions: u64,
        remark: Option<String>,
    },
    Failed(Found),
    Unchecked {
        cause: String,
        details: Option<String>,
    },
    /// The runtime cannot work here.
    Broken(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Found {
    pub kind: FailureKind,
    pub schedule: String,
    pub executions: u64,
    pub report: String,
}

impl From<&Failure> for Found {
    fn from(failure: &Failure) -> Self {
        Self {
            kind: failure.kind(),
            schedule: failure.schedule().to_owned(),
            executions: failure.executions(),
            report: failure.to_string(),
        }
    }
}

impl Verdict {
    pub fn unchecked(cause: impl Into<String>) -> Self {
        Self::Unchecked {
            cause: cause.into(),
            details: None,
        }
    }
}

pub fn send(mut to: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut bytes = postcard::to_extend(message, vec![0; 8]).map_err(io::Error::other)?;
    let length = bytes.len() as u64 - 8;
    bytes[..8].copy_from_slice(&length.to_le_bytes());
    to.write_all(&bytes)
}

pub fn receive<T: DeserializeOwned>(mut from: impl Read) -> io::Result<T> {
    let (mut length, mut bytes) = ([0; 8], Vec::new());
    from.read_exact(&mut length)?;
    from.take(u64::from_le_bytes(length))
        .read_to_end(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}

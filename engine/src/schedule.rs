//! The string that replays an execution.
//!
//! It is a list of numbers: the format's version, the rules, the path, and three for each turn. A
//! number is written in base 16, low digit first. Its last digit comes from the first half of
//! [`DIGITS`] and the others from the second, so numbers need no separator. Nothing in it depends on
//! addresses, line numbers or a random generator.

use std::fmt;
use std::time::Duration;

use crate::Rules;

const VERSION: u64 = 2;
const DIGITS: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";

/// A choice at which an execution left the default.
///
/// It is located by the thread's own count of steps, so it keeps its meaning when shrinking removes
/// an earlier turn of another thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Turn {
    pub thread: usize,
    pub index: u64,
    pub pick: usize,
}

/// A fingerprint of the steps that an execution took, which tells whether a replay took the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Path {
    pub steps: u64,
    hash: u32,
}

impl Path {
    /// Mixes `word` into the fingerprint.
    pub fn mix(&mut self, word: usize) {
        self.hash = (self.hash.rotate_left(5) ^ word as u32).wrapping_mul(0x9e37_79b1);
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Schedule {
    pub rules: Rules,
    pub path: Path,
    pub turns: Vec<Turn>,
}

impl Schedule {
    pub fn parse(text: &str) -> Option<Self> {
        let numbers = numbers(text)?;
        let (head, turns) = numbers.split_first_chunk()?;
        let &[
            VERSION,
            spawn_failures,
            spurious_wakeups,
            step_limit,
            stalls,
            leeway,
            leeway_to_starve,
            front_end,
            steps,
            hash,
        ] = head
        else {
            return None;
        };
        let turn = |numbers: &[u64]| match *numbers {
            [thread, index, pick] => Some(Turn {
                thread: thread.try_into().ok()?,
                index,
                pick: pick.try_into().ok()?,
            }),
            _ => None,
        };
        Some(Self {
            rules: Rules {
                spawn_failures,
                spurious_wakeups,
                step_limit: step_limit ^ Rules::default().step_limit,
                stalls: Duration::from_nanos(stalls ^ nanos(Rules::default().stalls)),
                leeway,
                leeway_to_starve,
                front_end,
            },
            path: Path {
                steps,
                hash: hash.try_into().ok()?,
            },
            turns: turns.chunks(3).map(turn).collect::<Option<_>>()?,
        })
    }
}

/// Virtual time ends long before this saturates.
fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

fn numbers(text: &str) -> Option<Vec<u64>> {
    let mut numbers = Vec::new();
    let (mut number, mut shift) = (0, 0);
    // A terminal may wrap the string, and a person may copy its quotes.
    for letter in text
        .bytes()
        .filter(|byte| !byte.is_ascii_whitespace() && *byte != b'"')
    {
        let digit = DIGITS
            .iter()
            .position(|digit| digit.eq_ignore_ascii_case(&letter))? as u64;
        number |= (digit % 16).checked_shl(shift)?;
        shift += 4;
        if digit < 16 {
            numbers.push(number);
            (number, shift) = (0, 0);
        }
    }
    (shift == 0).then_some(numbers)
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let head = [
            VERSION,
            self.rules.spawn_failures,
            self.rules.spurious_wakeups,
            // A default takes one digit.
            self.rules.step_limit ^ Rules::default().step_limit,
            nanos(self.rules.stalls) ^ nanos(Rules::default().stalls),
            self.rules.leeway,
            self.rules.leeway_to_starve,
            self.rules.front_end,
            self.path.steps,
            self.path.hash.into(),
        ];
        let turns = self.turns.iter();
        let turns = turns.flat_map(|turn| [turn.thread as u64, turn.index, turn.pick as u64]);
        for mut number in head.into_iter().chain(turns) {
            while number >= 16 {
                write!(f, "{}", char::from(DIGITS[16 + (number % 16) as usize]))?;
                number /= 16;
            }
            write!(f, "{}", char::from(DIGITS[number as usize]))?;
        }
        Ok(())
    }
}

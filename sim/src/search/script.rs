//! Strategies that run one given execution.

use std::collections::BTreeMap;

use super::{Choice, Plan, Strategy, Summary, Turn};

fn once(previous: Option<Summary>) -> Plan {
    match previous {
        None => Plan::Run,
        Some(_) => Plan::Done,
    }
}

/// Takes the given turns where it can, and the default everywhere else.
pub(crate) struct Script(BTreeMap<(usize, u64), usize>);

impl Script {
    pub fn new(turns: &[Turn]) -> Self {
        let entry = |turn: &Turn| ((turn.thread, turn.index), turn.pick);
        Self(turns.iter().map(entry).collect())
    }
}

impl Strategy for Script {
    fn prepare(&mut self, previous: Option<Summary>) -> Plan {
        once(previous)
    }

    fn choose(&mut self, choice: &Choice<'_>) -> usize {
        let pick = self.0.get(&(choice.thread, choice.index));
        pick.and_then(|&name| choice.options.find(name))
            .unwrap_or(0)
    }
}

/// Spends a byte on each choice, or more on a large one, and takes the default once they run out.
pub(crate) struct Bytes(std::vec::IntoIter<u8>);

impl Bytes {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self(bytes.into_iter())
    }
}

impl Strategy for Bytes {
    fn prepare(&mut self, previous: Option<Summary>) -> Plan {
        once(previous)
    }

    fn choose(&mut self, choice: &Choice<'_>) -> usize {
        let count = choice.options.count();
        let width = (count - 1).ilog2() as usize / 8 + 1;
        let bytes = self.0.by_ref().take(width);
        bytes.fold(0, |number, byte| number << 8 | usize::from(byte)) % count
    }
}

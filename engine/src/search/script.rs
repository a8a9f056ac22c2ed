//! Guides that run one given execution.

use std::collections::BTreeMap;

use super::Choice;
use crate::schedule::Turn;

plain_data! {
    /// Takes the given turns where it can, and the default everywhere else.
    #[derive(Clone, Debug)]
    pub(crate) struct Script(BTreeMap<(usize, u64), usize>);

    /// Spends a byte on each choice, or more on a large one, and takes the default once they run
    /// out. They are kept last first.
    #[derive(Clone, Debug)]
    pub(crate) struct Bytes(Vec<u8>);
}

impl Script {
    pub fn new(turns: &[Turn]) -> Self {
        let entry = |turn: &Turn| ((turn.thread, turn.index), turn.pick);
        Self(turns.iter().map(entry).collect())
    }

    pub fn choose(&self, choice: &Choice<'_>) -> usize {
        let pick = self.0.get(&(choice.thread, choice.index));
        pick.and_then(|&name| choice.options.find(name))
            .unwrap_or(0)
    }
}

impl Bytes {
    pub fn new(bytes: &[u8]) -> Self {
        Self(bytes.iter().rev().copied().collect())
    }

    pub fn choose(&mut self, choice: &Choice<'_>) -> usize {
        let count = choice.options.count();
        let width = (count - 1).ilog2() as usize / 8 + 1;
        let bytes = std::iter::from_fn(|| self.0.pop()).take(width);
        bytes.fold(0, |number, byte| number << 8 | usize::from(byte)) % count
    }
}

//! The effects of both protocols, as one type.

use ctlpool_core::{Effect, Event};

use crate::jdk;

/// One action on shared state. Both protocols are answered with the core's [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Action {
    /// An effect of the core. Java's protocol shares those on `ctl`, and `Drain`, `RunTask` and
    /// `OnTerminated`.
    Core(Effect),
    /// An effect that only Java's protocol needs.
    Jdk(jdk::Effect),
}

impl Action {
    /// Every answer that is possible in some state. As in [`Effect::events`], it is empty for a
    /// load.
    pub const fn events(self) -> &'static [Event] {
        match self {
            Self::Core(effect) => effect.events(),
            Self::Jdk(effect) => effect.events(),
        }
    }
}

impl From<Effect> for Action {
    fn from(effect: Effect) -> Self {
        Self::Core(effect)
    }
}

impl From<jdk::Effect> for Action {
    fn from(effect: jdk::Effect) -> Self {
        Self::Jdk(effect)
    }
}

//! What a search can come across, so that a verdict can say what it does not cover.

use std::fmt;

use ctlpool_core::{Admit, Change, Effect, Event, Executed, Policy, Push, Step, Swap, Take};

use super::{Act, Choice, Move, Role, World};
use crate::calls::Call;
use crate::{Action, Budget, Outcome, Scenario, jdk};

macro_rules! situations {
    ($($variant:ident $name:literal $words:literal,)*) => {
        /// Something that happens in some scenarios and not in others. A verdict says nothing about
        /// a situation that its scenario never reaches.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Situation {
            $(#[doc = $words] $variant,)*
        }

        impl Situation {
            /// Every situation.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Its name in reports.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// What it is.
            pub const fn description(self) -> &'static str {
                match self {
                    $(Self::$variant => $words,)*
                }
            }
        }
    };
}

situations! {
    FullQueue "full-queue" "A push finds the queue full.",
    Saturation "saturation" "The pool has no room for a task, so the policy applies.",
    Timeout "timeout" "An idle worker's keep-alive time runs out.",
    GrowthPastCore "growth-past-core" "The pool grows past its core size.",
    LastResort "last-resort" "A caller runs a queued task because no worker would start.",
    Gridlock "gridlock" "Every thread that holds a permit waits for room.",
    BeyondBound "beyond-bound" "A task is queued beyond the bound.",
    Claim "claim" "A join takes its task out of the queue.",
}

impl Situation {
    /// Whether the scenario has the calls or faults that this situation is about.
    pub fn concerns(self, scenario: &Scenario) -> bool {
        let tasks_wait =
            scenario.scoped > 0 || scenario.nested > 0 && scenario.policy == Policy::Block;
        match self {
            Self::FullQueue | Self::Saturation | Self::Timeout | Self::GrowthPastCore => true,
            Self::LastResort => {
                scenario.spawn_failures != Budget::NONE && scenario.protocol != crate::Protocol::Jdk
            }
            Self::Gridlock => tasks_wait,
            Self::BeyondBound => tasks_wait || scenario.guests > 0 || scenario.has_timers(),
            Self::Claim => scenario.joins > 0,
        }
    }
}

impl fmt::Display for Situation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A set of situations.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reached(u16);

impl Reached {
    /// Those that concern `scenario` and are not in the set.
    pub(crate) fn missing(self, scenario: &Scenario) -> Vec<Situation> {
        let all = Situation::ALL.iter().copied();
        all.filter(|&each| self.0 & 1 << each as u16 == 0 && each.concerns(scenario))
            .collect()
    }

    /// Adds those of the step that has just been taken from `before` to `after`.
    pub(crate) fn note(
        &mut self,
        before: &World<'_>,
        Move { thread, choice, .. }: Move,
        act: Act,
        after: &World<'_>,
    ) {
        let Act::Effect {
            action,
            event,
            next,
            ..
        } = act
        else {
            return;
        };
        let thread = &before.threads[thread];
        let mut add = |situation: Situation, reached: bool| {
            self.0 |= u16::from(reached) << situation as u16;
        };
        let saturated = next == Some(Step::Done(Outcome::Executed(Executed::Saturated)));
        // Java also calls its handler after a shutdown.
        add(
            Situation::Saturation,
            saturated && !(after.is_java() && after.is_shut_down()),
        );
        add(Situation::Timeout, event == Event::Took(Take::TimedOut));
        let full = event == Event::Pushed(Push::Full);
        match action {
            Action::Jdk(jdk::Effect::Offer) => add(Situation::FullQueue, full),
            Action::Jdk(effect) => add(Situation::Saturation, effect == jdk::Effect::DiscardHead),
            Action::Core(Effect::Push(admit) | Effect::PushOwed(admit)) => {
                add(Situation::FullQueue, full && admit != Admit::IfIdle);
                add(Situation::Saturation, admit == Admit::Displacing);
                add(
                    Situation::BeyondBound,
                    admit == Admit::Beyond && after.room().is_none(),
                );
            }
            Action::Core(Effect::WaitForRoom(_)) => add(Situation::Saturation, true),
            Action::Core(Effect::WaitOrExceed(..)) => {
                add(Situation::Saturation, true);
                add(Situation::Gridlock, choice == Choice::Proceed);
            }
            Action::Core(Effect::Cas(cas)) => add(
                Situation::GrowthPastCore,
                (cas.change, event) == (Change::AddWorker, Event::Swapped(Swap::Won))
                    && after.ctl().worker_count() > before.sizes_loaded_by(thread).core(),
            ),
            Action::Core(Effect::RunTask) => add(
                Situation::LastResort,
                thread.role != Role::Worker && thread.call != Some(Call::Join),
            ),
            Action::Core(Effect::Claim) => add(Situation::Claim, event == Event::Took(Take::Task)),
            Action::Core(_) => {}
        }
    }
}

//! The names of the invariants, which the checker, the prover and the docs share.

use std::fmt;

macro_rules! properties {
    ($($variant:ident $name:literal $statement:literal,)*) => {
        /// An invariant of the protocol. *At rest*, no thread has a step that it must take.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Property {
            $(#[doc = $statement] $variant,)*
        }

        impl Property {
            /// Every property.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Its name in reports.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// What it says.
            pub const fn statement(self) -> &'static str {
                match self {
                    $(Self::$variant => $statement,)*
                }
            }
        }
    };
}

properties! {
    WithinMax "within-max"
    "A permit is taken only below the max that its thread loaded, and at rest the count is at most max.",
    CoreKept "core-kept"
    "A worker leaves a running or finishing pool only above the core size that it loaded, unless core workers time out.",
    CountHeld "count-held"
    "The count is the number of permits, and only threads that hold one start workers or take and run tasks.",
    TakersCounted "takers-counted"
    "The queue's takers are the threads that have announced and not yet taken.",
    StateAdvances "state-advances"
    "The run state never goes back.",
    OneFate "one-fate"
    "Each task is run, refused, displaced, cancelled or handed back: exactly one, and only as the user chose.",
    TrueAnswer "true-answer"
    "A call refuses only for a reason that holds, and a call from outside refuses if it begins after a shutdown or a drop.",
    LastResort "last-resort"
    "A caller runs a queued task only if it joins that task, or found no worker and its spawn was refused.",
    QueueBound "queue-bound"
    "A push succeeds if and only if the queue is open and has room. Timers and helpers aside, a chosen bound is exceeded only in a gridlock. No submitter waits for ever on an elastic queue.",
    QuietAfterTidying "quiet-after-tidying"
    "From TIDYING on, no accepted task is queued, running or deferred, no other hook is left to run, and the count is 0.",
    TerminatedOnce "terminated-once"
    "The termination hook runs once, during TIDYING.",
    InOrder "in-order"
    "While max has never been above 1, a task that is submitted after another of its priority was accepted starts after it.",
    CasFacts "cas-facts"
    "The facts that a CAS carries are true of the word and sizes that its thread loaded.",
    EventsListed "events-listed"
    "Each answer is among those that its effect lists, and the machine accepts it.",
    NoStrandedTask "no-stranded-task"
    "At rest the queue is empty.",
    NoStall "no-stall"
    "If running tasks block, none waits beside an idle worker, nor in a running or finishing pool below its target unless a spawn was refused.",
    NoBlockedCaller "no-blocked-caller"
    "At rest every call has returned. If running tasks block, a submitter waits only on a full pool that would accept its task.",
    SurplusLeaves "surplus-leaves"
    "At rest, only core workers wait without a timeout.",
    Terminates "terminates"
    "At rest, a pool that was shut down or dropped has terminated.",
    NoLivelock "no-livelock"
    "No schedule, fair or not, goes on for ever without spurious wake-ups or spurious CAS failures.",
    NoGridlock "no-gridlock"
    "No thread waits for room for ever while all that hold permits wait for room or for a task, and none waits for a task that it could take out of the queue.",
    OwnTasksAccepted "own-tasks-accepted"
    "A dropped pool accepts its own tasks' tasks until all are done. Tasks of a scope or a timer are accepted until STOP.",
    StaysShut "stays-shut"
    "Once `shutdown` has returned, only tasks of a scope or a timer are accepted, also after a drop.",
    NoLostWakeUp "no-lost-wake-up"
    "If every taker and submitter that waits is asleep, none of their waits has an answer.",
    TimersKept "timers-kept"
    "A deferred task is submitted and accepted, unless it is cancelled or the pool stops.",
    NoStarvedLevel "no-starved-level"
    "The highest priority that has a task goes first, except that none is passed over more than 32 times in a row.",
}

/// The names that `ctlpool-prove` first gave to the same claims.
const ALIASES: [(&str, &[Property]); 8] = [
    ("swap-facts", &[Property::CasFacts]),
    (
        "accounting",
        &[Property::CountHeld, Property::TakersCounted],
    ),
    ("within-max-resized", &[Property::WithinMax]),
    ("keeps-core", &[Property::CoreKept]),
    ("shrinks-to-core", &[Property::SurplusLeaves]),
    (
        "terminates-once",
        &[Property::TerminatedOnce, Property::QuietAfterTidying],
    ),
    ("no-blocked-submitter", &[Property::NoBlockedCaller]),
    ("no-stuck-shutdown", &[Property::Terminates]),
];

/// The same names, as `ctlpool_proofs::Property` first had them.
#[doc(hidden)]
#[allow(non_upper_case_globals, reason = "they were variants")]
impl Property {
    pub const SwapFacts: Self = Self::CasFacts;
    pub const Accounting: Self = Self::CountHeld;
    pub const WithinMaxResized: Self = Self::WithinMax;
    pub const KeepsCore: Self = Self::CoreKept;
    pub const ShrinksToCore: Self = Self::SurplusLeaves;
    pub const TerminatesOnce: Self = Self::TerminatedOnce;
    pub const NoBlockedSubmitter: Self = Self::NoBlockedCaller;
    pub const NoStuckShutdown: Self = Self::Terminates;
}

impl Property {
    /// The properties that `name` stands for: one for its own name, and one or two for an alias.
    /// Letter case, spaces, hyphens and underscores are ignored.
    ///
    /// ```
    /// use ctlpool_model::Property;
    ///
    /// assert_eq!(Property::named("NoStuckShutdown"), Some(&[Property::Terminates][..]));
    /// assert_eq!(Property::named("no-such-thing"), None);
    /// ```
    pub fn named(name: &str) -> Option<&'static [Self]> {
        let plain = |name: &str| name.replace(['-', '_', ' '], "").to_lowercase();
        let own = Self::ALL
            .iter()
            .map(|property| (property.name(), std::slice::from_ref(property)));
        let found = own
            .chain(ALIASES)
            .find(|(known, _)| plain(known) == plain(name));
        found.map(|(_, properties)| properties)
    }

    /// The other names that [`named`](Self::named) takes for it.
    pub fn aliases(self) -> impl Iterator<Item = &'static str> {
        let aliases = ALIASES.into_iter();
        aliases.filter_map(move |(alias, properties)| properties.contains(&self).then_some(alias))
    }

    pub(crate) const LIVELOCK: Violation =
        Self::NoLivelock.broken("these steps can repeat for ever");

    /// `Ok` if `holds`, else a violation of this property.
    pub(crate) fn require(self, holds: bool, detail: &'static str) -> Result<(), Violation> {
        if holds {
            Ok(())
        } else {
            Err(self.broken(detail))
        }
    }

    pub(crate) const fn broken(self, detail: &'static str) -> Violation {
        Violation {
            property: self,
            detail,
        }
    }
}

impl fmt::Display for Property {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A broken invariant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Violation {
    /// Which one.
    pub property: Property,
    /// What went wrong.
    pub detail: &'static str,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.property, self.detail)
    }
}

impl std::error::Error for Violation {}

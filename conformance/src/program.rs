//! A program on one pool, made from bytes.

use std::cell::Cell;
use std::time::Duration;

use ctlpool_core::{Growth, Policy, Priority, Sizes};

use crate::ambush::Ambush;

/// An idle worker waits for this long. Pauses are shorter, as long, and longer.
pub(crate) const KEEP_ALIVE: Duration = Duration::from_millis(20);

#[derive(Clone, Debug)]
pub(crate) struct Program {
    pub on_ready_executor: bool,
    pub sizes: Sizes,
    pub queue: Queue,
    pub policy: Policy,
    /// Which of the pool's workers are refused.
    pub refusals: Pattern,
    /// Which of its weak CASes fail.
    pub weak_failures: Pattern,
    pub threads: Vec<Vec<Act>>,
    /// When the owner lets go of the pool, while the threads may still use it.
    pub lifetime: Duration,
    pub ambush: Option<Ambush>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Queue {
    /// With this bound, where 0 is a handoff.
    Chosen(usize),
    /// With this brake.
    Elastic(usize),
}

/// What a thread or a task does. An executor skips what it does not offer.
#[derive(Clone, Debug)]
pub(crate) enum Act {
    Submit(Offer, Job, Then),
    Schedule(Duration, Job, Then),
    Repeat,
    Scope(Vec<Job>),
    Fork(Job, Job),
    Pause(Duration),
    Prestart,
    Resize(u32, u32),
    Rebound(usize),
    Shutdown,
    ShutdownNow,
    Panic,
}

/// What a submitter does on a full pool.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Offer {
    ByPolicy,
    Try,
    Within(Duration),
    Async,
    Awaited,
}

/// What becomes of a task's handle.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Then {
    Forget,
    Join,
    Cancel,
}

#[derive(Clone, Debug)]
pub(crate) struct Job {
    pub number: u32,
    pub priority: Priority,
    pub acts: Vec<Act>,
}

/// Picks by one byte after another, and as by zeros once they run out.
struct Picks<'a> {
    bytes: std::slice::Iter<'a, u8>,
    jobs: u32,
    /// Acts that this program makes often, so that it meets their rare races.
    favourites: [u8; 2],
}

const SIZES: [(u32, u32); 8] = [
    (1, 1),
    (0, 1),
    (1, 2),
    (2, 2),
    (0, 2),
    (1, 3),
    (2, 3),
    (3, 3),
];

impl Program {
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let mut picks = Picks {
            bytes: bytes.iter(),
            jobs: 0,
            favourites: [0; 2],
        };
        picks.favourites = [picks.byte(), picks.byte()];
        let (core, max) = picks.among(&SIZES);
        let sizes = Sizes::new(core, max).expect("they are valid");
        let queues = [0, 0, 0, 1, 1, 2, usize::MAX].map(Queue::Chosen);
        Self {
            on_ready_executor: picks.byte() % 8 == 7,
            sizes: sizes
                .with_growth(picks.among(&[Growth::QueueFirst, Growth::ThreadsFirst]))
                .with_core_timeout(picks.among(&[false, false, true])),
            queue: picks.among(&[&queues[..], &[Queue::Elastic(1); 3]].concat()),
            policy: picks.among(&[
                Policy::Block,
                Policy::Block,
                Policy::Refuse,
                Policy::DiscardOldest,
            ]),
            refusals: Pattern(picks.among(&[0, 0, 0xff, 0xfe, 0xfe, 0xaa, 0x55, 0xee, 0x06])),
            weak_failures: Pattern(picks.among(&[0, 0, 0x11, 0x52])),
            lifetime: picks.pause(),
            ambush: None,
            threads: (0..picks.among(&[2, 3, 4]))
                .map(|_| picks.acts(0))
                .collect(),
        }
    }
}

impl Picks<'_> {
    fn byte(&mut self) -> u8 {
        self.bytes.next().copied().unwrap_or(0)
    }

    fn among<T: Copy>(&mut self, options: &[T]) -> T {
        options[usize::from(self.byte()) % options.len()]
    }

    fn pause(&mut self) -> Duration {
        self.among(&[Duration::ZERO, KEEP_ALIVE / 4, KEEP_ALIVE, 3 * KEEP_ALIVE])
    }

    fn acts(&mut self, depth: usize) -> Vec<Act> {
        let counts: [&[usize]; 3] = [&[1, 2, 3, 4], &[0, 1, 2, 3], &[0, 0, 1]];
        (0..self.among(counts[depth]))
            .map(|_| self.act(depth))
            .collect()
    }

    fn job(&mut self, depth: usize) -> Job {
        self.jobs += 1;
        Job {
            number: self.jobs,
            priority: self.among(&[
                Priority::Normal,
                Priority::Normal,
                Priority::High,
                Priority::Low,
            ]),
            acts: self.acts(depth + 1),
        }
    }

    fn act(&mut self, depth: usize) -> Act {
        let byte = self.byte();
        let kind = self.favourites.get(usize::from(byte / 32)).unwrap_or(&byte) % 32;
        let then =
            |picks: &mut Self| picks.among(&[Then::Forget, Then::Forget, Then::Join, Then::Cancel]);
        match kind {
            0..4 => Act::Pause(self.pause()),
            4 => Act::Prestart,
            5 | 6 => {
                let (core, max) = self.among(&SIZES);
                Act::Resize(core, max)
            }
            7 => Act::Rebound(self.among(&[0, 1, 2])),
            8 | 9 => Act::Shutdown,
            10 => Act::ShutdownNow,
            11 if depth > 0 => Act::Panic,
            _ if depth == 2 => Act::Pause(self.pause()),
            11..15 => Act::Schedule(self.pause(), self.job(depth), then(self)),
            15 => Act::Repeat,
            16..19 => Act::Scope(
                (0..self.among(&[1, 2, 4]))
                    .map(|_| self.job(depth))
                    .collect(),
            ),
            19 => Act::Fork(self.job(depth), self.job(depth)),
            _ => {
                let rare = [
                    Offer::Try,
                    Offer::Within(KEEP_ALIVE / 2),
                    Offer::Async,
                    Offer::Awaited,
                    Offer::Awaited,
                ];
                let offer = self.among(&[&[Offer::ByPolicy; 6][..], &rare].concat());
                Act::Submit(offer, self.job(depth), then(self))
            }
        }
    }
}

/// Eight answers that repeat, lowest bit first.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pattern(pub u8);

impl Pattern {
    pub fn next(pattern: &Cell<Self>) -> bool {
        let Self(bits) = pattern.get();
        pattern.set(Self(bits.rotate_right(1)));
        bits & 1 == 1
    }
}

//! Packs this crate's lines and objects into the engine's words, and unpacks them for a report.

#![allow(unsafe_code)]

use std::panic::Location;

use ctlpool_engine::{Kind, Object, Site, Step};

/// A line of the program.
pub(crate) type Line = &'static Location<'static>;

/// An object's family has its noun above this bit, and below it the line that made it, if known.
const NOUN_SHIFT: u32 = 56;

macro_rules! nouns {
    ($($noun:ident),*) => {
        /// What sort of thing an object is. Reports use these names.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Noun { $($noun),* }

        const NOUNS: &[Noun] = &[$(Noun::$noun),*];
    };
}

nouns!(
    Hidden,
    Mutex,
    RwLock,
    Condvar,
    Once,
    OnceLock,
    LazyLock,
    Channel,
    Barrier,
    AtomicBool,
    AtomicPtr,
    AtomicU8,
    AtomicU16,
    AtomicU32,
    AtomicU64,
    AtomicUsize,
    AtomicI8,
    AtomicI16,
    AtomicI32,
    AtomicI64,
    AtomicIsize
);

pub(crate) fn site(line: Line) -> Site {
    Site(std::ptr::from_ref(line).expose_provenance() as u64)
}

/// Reverses [`site`].
pub(crate) fn line(site: Site) -> Line {
    // SAFETY: the engine makes up no site, and this crate makes each with `site`, from a `Line`.
    unsafe { &*std::ptr::with_exposed_provenance(site.0 as usize) }
}

/// A step at the caller's line.
#[inline]
#[track_caller]
pub(crate) fn step_here(verb: &'static str, kind: Kind) -> Step {
    Step {
        at: Some(site(Location::caller())),
        ..Step::new(verb, kind)
    }
}

impl Noun {
    /// The object at that address. Threads borrow what they wait on or hold, so it cannot move
    /// meanwhile. The address differs between executions, so it is no part of the family.
    #[inline]
    pub fn at<T: ?Sized>(self, place: &T, made: Option<Line>) -> Object {
        let made = made.map(site).filter(|made| made.0 >> NOUN_SHIFT == 0);
        Object {
            id: std::ptr::from_ref(place).addr() as u64,
            family: (self as u64) << NOUN_SHIFT | made.map_or(0, |made| made.0),
        }
    }

    /// Reverses [`at`](Self::at). The objects below and the engine's have no noun.
    pub fn of(object: Object) -> Option<(Self, Option<Line>)> {
        let noun = *NOUNS.get((object.family >> NOUN_SHIFT) as usize)?;
        let made = Some(Site(object.family % (1 << NOUN_SHIFT))).filter(|made| made.0 != 0);
        Some((noun, made.map(line)))
    }
}

const fn numbered(sort: u64, number: usize) -> Object {
    Object::at(1 << 63 | sort << 32 | number as u64)
}

/// All pools together. Their insides are not simulated, so any two uses of them may conflict.
pub(crate) const POOLS: Object = numbered(0, 0);

/// The token of a thread's `park`.
pub(crate) const fn token(thread: usize) -> Object {
    numbered(1, thread)
}

/// The token with which pools park a thread.
pub(crate) const fn pools_token(thread: usize) -> Object {
    numbered(2, thread)
}

/// Whether a thread's closure has returned.
pub(crate) const fn finished(thread: usize) -> Object {
    numbered(3, thread)
}

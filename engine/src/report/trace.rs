//! An execution's steps, and which of them matter to a reader.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::{Kind, Object, Site, Step};

/// A trace of at most this many lines is shown whole.
const SHORT: usize = 24;
/// Of a longer one, this many lines before a mark and at the end, and this many of each other sort.
const LEAD_UP: usize = 4;
const EACH_SORT: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Values {
    Unknown,
    Saw(u64),
    Wrote(u64, u64),
    TimedOut,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Taken {
    pub verb: &'static str,
    pub at: Site,
    pub object: Option<Object>,
    pub values: Values,
    looks: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Entry {
    Step(usize, Taken),
    /// About a thread, or about all.
    Mark(Option<usize>, String),
    Preemption(usize),
}

#[derive(Debug, Default)]
pub(crate) struct Trace {
    entries: Vec<Entry>,
    /// The entry of the step that is being taken, if it has one.
    current: Option<usize>,
}

/// An entry, and how often it came in a row.
pub(super) type Line<'a> = (&'a Entry, usize);

impl Taken {
    fn changes(&self) -> bool {
        match self.values {
            Values::Wrote(..) => true,
            Values::Saw(_) | Values::TimedOut => false,
            Values::Unknown => !self.looks,
        }
    }
}

impl Trace {
    pub fn push(&mut self, thread: usize, step: Step, timed_out: bool) {
        self.current = step.at.map(|at| {
            let taken = Taken {
                verb: step.verb,
                at,
                object: step.object,
                values: if timed_out {
                    Values::TimedOut
                } else {
                    Values::Unknown
                },
                looks: matches!(step.kind, Kind::Read | Kind::Probe | Kind::Clock),
            };
            self.entries.push(Entry::Step(thread, taken));
            self.entries.len() - 1
        });
    }

    pub fn set_values(&mut self, values: Values) {
        if let Some(Entry::Step(_, taken)) = self.current.map(|current| &mut self.entries[current])
        {
            taken.values = values;
        }
    }

    pub fn mark(&mut self, thread: usize, text: String) {
        self.entries.push(Entry::Mark(Some(thread), text));
    }

    pub fn mark_all(&mut self, text: String) {
        self.entries.push(Entry::Mark(None, text));
    }

    pub fn preempt(&mut self, thread: usize) {
        self.entries.push(Entry::Preemption(thread));
    }

    /// The latest step of `thread`.
    pub(super) fn latest(&self, thread: usize) -> Option<&Taken> {
        self.entries.iter().rev().find_map(|entry| match entry {
            Entry::Step(taker, taken) if *taker == thread => Some(taken),
            _ => None,
        })
    }

    pub(super) fn lines(&self) -> Vec<Line<'_>> {
        let runs = self.entries.chunk_by(|one, next| one == next);
        runs.map(|run| (&run[0], run.len())).collect()
    }

    /// The last steps, each once.
    pub(super) fn cycle(&self) -> Vec<Line<'_>> {
        let mut shown = Vec::new();
        let last = &self.entries[self.entries.len().saturating_sub(SHORT)..];
        let is_new = |entry: &&Entry| match entry {
            Entry::Step(thread, taken) if !shown.contains(&(*thread, taken.at)) => {
                shown.push((*thread, taken.at));
                true
            }
            _ => false,
        };
        last.iter().filter(is_new).map(|entry| (entry, 1)).collect()
    }
}

/// Which lines to show: the marks and the end with what led up to them, the steps on either side of
/// each preemption, and those in which an object passes from one thread to another. What follows a
/// panic is only unwinding, so its trace `ends_at_a_mark`.
pub(super) fn that_matter(lines: &[Line<'_>], ends_at_a_mark: bool) -> BTreeSet<usize> {
    if lines.len() <= SHORT {
        return (0..lines.len()).collect();
    }
    let positions = || 0..lines.len();
    let step_of =
        |thread: usize, at: usize| matches!(lines[at].0, Entry::Step(t, _) if *t == thread);
    let mut shown = BTreeSet::new();
    let marks = positions().filter(|&at| matches!(lines[at].0, Entry::Mark(..)));
    for mark in ends(marks.collect()) {
        shown.extend(mark.saturating_sub(LEAD_UP)..=mark);
    }
    if shown.is_empty() || !ends_at_a_mark {
        shown.extend(lines.len() - LEAD_UP..lines.len());
    }
    let preemptions = positions().filter_map(|at| match lines[at].0 {
        Entry::Preemption(thread) => Some((at, *thread)),
        _ => None,
    });
    for (at, thread) in ends(preemptions.collect()) {
        shown.insert(at);
        shown.extend((0..at).rfind(|&before| step_of(thread, before)));
        shown.extend((at..lines.len()).find(|&after| step_of(thread, after)));
    }

    let handovers = handovers(lines);
    let meets_shown = |pair: &&[usize; 2]| pair.iter().any(|at| shown.contains(at));
    let nearest = ends(handovers.iter().filter(meets_shown).copied().collect());
    shown.extend(nearest.into_iter().chain(ends(handovers)).flatten());
    // To say that one line is left out would take a line too.
    let lone_gaps: Vec<_> = shown
        .iter()
        .filter(|&&at| shown.contains(&(at + 2)))
        .map(|at| at + 1)
        .collect();
    shown.extend(lone_gaps);
    shown
}

/// The first few and the last few.
fn ends<T>(mut items: Vec<T>) -> Vec<T> {
    if items.len() > EACH_SORT {
        items.drain(EACH_SORT / 2..items.len() - EACH_SORT / 2);
    }
    items
}

/// The pairs of steps on one object by different threads, of which one changes it, with no change
/// between them.
fn handovers(lines: &[Line<'_>]) -> Vec<[usize; 2]> {
    /// The last change, and the looks since, each with its thread.
    type Latest = (Option<(usize, usize)>, Vec<(usize, usize)>);
    let mut objects: FxHashMap<u64, Latest> = FxHashMap::default();
    let mut pairs = Vec::new();
    for (at, line) in lines.iter().enumerate() {
        let &Entry::Step(
            thread,
            taken @ Taken {
                object: Some(object),
                ..
            },
        ) = line.0
        else {
            continue;
        };
        let (change, looks) = objects.entry(object.id).or_default();
        let has_looked = looks.iter().any(|look| look.1 == thread);
        let mut earlier: Vec<_> = change.iter().copied().collect();
        looks.retain(|look| look.1 != thread);
        if taken.changes() {
            earlier.append(looks);
            *change = Some((at, thread));
        } else {
            earlier.retain(|_| !has_looked);
            looks.push((at, thread));
        }
        let others = earlier.into_iter().filter(|other| other.1 != thread);
        pairs.extend(others.map(|other| [other.0, at]));
    }
    pairs
}

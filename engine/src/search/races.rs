//! Finds the pairs of transitions that could have come in the other order, and asks for schedules
//! in which they do (Flanagan and Godefroid, POPL 2005).
//!
//! The aim at each fork: no run of the threads that are not wanted there can conflict with the move
//! of one that is. Then every schedule from the fork equals one that begins with a wanted move. So
//! when a transition conflicts with a move, and no wanted thread leads up to it, one of the threads
//! that do becomes wanted.

use rustc_hash::{FxHashMap, FxHashSet};

use super::exhaustive::{Branch, Fork, Reduction};
use crate::execution::log::{Log, Use};

/// A vector clock: by thread, one more than the position of its last transition in some past.
#[derive(Clone, Default)]
struct Past(Vec<usize>);

impl Past {
    fn add(&mut self, thread: usize, position: usize) {
        self.0.resize(self.0.len().max(thread + 1), 0);
        self.0[thread] = self.0[thread].max(position + 1);
    }

    fn join(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        for (mine, &theirs) in self.0.iter_mut().zip(&other.0) {
            *mine = theirs.max(*mine);
        }
    }

    /// Whether it has a transition of `thread` at or after `position`.
    fn reaches(&self, thread: usize, position: usize) -> bool {
        self.0.get(thread).is_some_and(|&end| end > position)
    }
}

/// The uses of one object, each with its transition.
#[derive(Default)]
struct History {
    all: Vec<(usize, Use)>,
    /// Without those that only look, which a look need not walk past.
    changes: Vec<(usize, Use)>,
}

struct Analysis<'a> {
    log: &'a Log,
    stack: &'a mut [Branch],
    reduction: Reduction,
    histories: FxHashMap<u64, History>,
    /// By transition, all that happens before it, and itself.
    pasts: Vec<Past>,
    /// By transition, the first of its thread's run.
    run_starts: Vec<usize>,
    /// The transitions at whose forks a race leads through a thread that is asleep.
    through_sleepers: FxHashSet<usize>,
}

pub(super) fn reverse(log: &Log, stack: &mut [Branch], reduction: Reduction) {
    let mut analysis = Analysis {
        log,
        stack,
        reduction,
        histories: FxHashMap::default(),
        pasts: Vec::with_capacity(log.transitions.len()),
        run_starts: Vec::with_capacity(log.transitions.len()),
        through_sleepers: FxHashSet::default(),
    };
    let mut latest: FxHashMap<usize, usize> = FxHashMap::default();
    let mut before_rest = Past::default();
    for (position, transition) in log.transitions.iter().enumerate() {
        if transition.follows_rest {
            latest
                .values()
                .for_each(|&last| before_rest.join(&analysis.pasts[last]));
        }
        let previous = latest.insert(transition.thread, position);
        let own = previous.map_or_else(Past::default, |last| analysis.pasts[last].clone());
        analysis.visit(position, own, &before_rest);
    }
    for position in std::mem::take(&mut analysis.through_sleepers) {
        analysis.want_wakers(position);
    }
}

impl Analysis<'_> {
    fn thread(&self, position: usize) -> usize {
        self.log.transitions[position].thread
    }

    fn visit(&mut self, position: usize, own: Past, before_rest: &Past) {
        let log = self.log;
        let transition = &log.transitions[position];
        let run_start = self.run_starts.last().filter(|_| transition.continues);
        self.run_starts.push(run_start.copied().unwrap_or(position));
        let reduction = self.reduction;
        let uses = log.uses_of(transition).iter();
        let uses = uses.filter(|used| used.1 != Use::Arrive && reduction.heeds(used.1));

        // Of each other thread, the last transition that this one could have overtaken.
        let mut rivals: Vec<usize> = Vec::new();
        let mut unrivalled = own.clone();
        let mut so_far = own;
        let mut gates = Vec::new();
        for (count, &(object, how)) in uses.clone().enumerate() {
            // An acquire that follows a look at the lock has not waited, so it races as any write does.
            let waits =
                how == Use::Acquire && uses.clone().take(count).all(|used| used.0.id != object.id);
            if waits {
                gates.push(object.id);
                self.race_for_gate(position, object.id, &so_far);
            }
            for earlier in self.conflicts(object.id, how) {
                // A pending transition's wait may not be over, so what ends it is not its past.
                if !transition.is_pending || object != crate::Object::EVERYTHING {
                    so_far.join(&self.pasts[earlier]);
                }
                let rival = rivals
                    .iter_mut()
                    .find(|r| self.thread(**r) == self.thread(earlier));
                match rival {
                    _ if waits => {}
                    Some(rival) => *rival = earlier.max(*rival),
                    None => rivals.push(earlier),
                }
            }
        }
        unrivalled.join(before_rest);
        let openers = gates
            .into_iter()
            .flat_map(|gate| self.conflicts(gate, Use::Acquire));
        let earlier: Vec<usize> = openers.chain(rivals.iter().copied()).collect();
        for rival in rivals {
            // What the rival's own thread did is not in the way, since that would be overtaken too.
            let mut past = unrivalled.clone();
            let others = earlier
                .iter()
                .filter(|&&other| self.thread(other) != self.thread(rival));
            others.for_each(|&other| past.join(&self.pasts[other]));
            self.race(rival, transition.thread, &past);
        }

        so_far.join(before_rest);
        so_far.add(transition.thread, position);
        self.pasts.push(so_far);
        for &(object, how) in uses.filter(|_| !transition.is_pending) {
            let history = self.histories.entry(object.id).or_default();
            history.all.push((position, how));
            if !how.only_looks() {
                history.changes.push((position, how));
            }
        }
    }

    /// The transitions whose use of `object` conflicts with `how`, back to one that follows all before.
    fn conflicts(&self, object: u64, how: Use) -> Vec<usize> {
        let Some(history) = self.histories.get(&object) else {
            return Vec::new();
        };
        let uses = if how.only_looks() {
            &history.changes
        } else {
            &history.all
        };
        let exclusive = uses
            .iter()
            .rposition(|used| matches!(used.1, Use::Write | Use::Acquire));
        let since = uses[exclusive.unwrap_or(0)..].iter();
        since
            .filter(|used| used.1.conflicts_with(how))
            .map(|used| used.0)
            .collect()
    }

    /// An acquire cannot overtake the release that it waited for, but could have come before any
    /// acquire that its thread does not know of. Under a bound, blocking before a release counts too.
    fn race_for_gate(&mut self, position: usize, gate: u64, past: &Past) {
        let changes = self
            .histories
            .get(&gate)
            .map_or(&[][..], |history| &history.changes);
        let mut rivals = Vec::new();
        for &(earlier, how) in changes.iter().rev() {
            let is_known = past.reaches(self.thread(earlier), earlier);
            match how {
                Use::Release if self.reduction == Reduction::Bounded => rivals.push(earlier),
                Use::Release => {}
                _ if is_known => break,
                _ => rivals.push(earlier),
            }
        }
        for rival in rivals {
            self.race(rival, self.thread(position), past);
        }
    }

    /// A transition of `thread`, with that past, conflicts with the one at `rival`.
    fn race(&mut self, rival: usize, thread: usize, past: &Past) {
        if thread == self.thread(rival) || past.reaches(self.thread(rival), rival) {
            return;
        }
        self.want(rival, thread, past);
        if self.reduction == Reduction::Bounded && self.run_starts[rival] != rival {
            self.want(self.run_starts[rival], thread, past);
        }
    }

    fn fork(&mut self, position: usize) -> Option<&mut Fork> {
        self.stack[self.log.transitions[position].choice?]
            .fork
            .as_mut()
    }

    /// Sees to it that the fork before `position` wants a thread which leads to `thread` with `past`.
    fn want(&mut self, position: usize, thread: usize, past: &Past) {
        let log = self.log;
        let Some(fork) = self.fork(position) else {
            return;
        };
        let leads = |other: usize| other == thread || past.reaches(other, position);
        if fork.wanted.iter().any(|&wanted| leads(wanted)) {
            return;
        }
        if fork.asleep.iter().any(|sleeper| leads(sleeper.thread)) {
            self.through_sleepers.insert(position);
            return;
        }
        let later = log.transitions.iter().enumerate().skip(position);
        let mut leading = later.filter(|(at, transition)| past.reaches(transition.thread, *at));
        let first = leading
            .next()
            .map_or(thread, |(_, transition)| transition.thread);
        if fork.ready.contains(&first) {
            fork.wanted.push(first);
        }
    }

    /// A run through a sleeper is new only if something wakes the sleeper first, so that is wanted.
    fn want_wakers(&mut self, position: usize) {
        let (log, reduction) = (self.log, self.reduction);
        let asleep = self.fork(position).map(|fork| fork.asleep.clone());
        let later = || log.transitions.iter().enumerate().skip(position);
        for sleeper in asleep.unwrap_or_default() {
            let next = later().find(|(_, transition)| transition.thread == sleeper.thread);
            let own = next.and_then(|(_, transition)| transition.object);
            for (at, transition) in later() {
                if sleeper.wakes_on(own, log.uses_of(transition), reduction) {
                    self.want(position, transition.thread, &self.pasts[at].clone());
                }
            }
        }
    }
}

//! The words of a report that only the runtime can find: lines, calls, locks and memory.

use std::cell::{OnceCell, RefCell};
use std::path::Path;
use std::rc::Rc;

use ctlpool_engine::{self as engine, Describe, Execution, Object, Record, Step, Until, Wait};
use rustc_hash::{FxHashMap, FxHashSet};

use super::memory::Operation;
use super::memory::heap::Event;
use super::memory::races::{Access, Kind};
use super::run::Run;
use super::stacks::{Site, Stacks};
use super::start::Process;
use crate::code::{Frame, Lines, Owner};

/// Calls that nobody looks for a bug in.
const DULL: [&str; 6] = [
    "alloc::sync::",
    "std::io::stdio",
    "core::panicking",
    "std::panicking",
    "core::fmt",
    "std::rt::",
];
/// How many more of the user's lines a report gives for an access to memory.
const CALLERS: usize = 2;
/// A schedule that could not be shrunk has more preemptions than anyone reads.
const MOST_RESUMPTIONS: usize = 100;

/// A failure that the runtime finds, and not the engine.
#[derive(Debug)]
pub enum Finding {
    /// The test has failed in the ordinary way. With a note, which may be empty.
    Failed(String),
    Race {
        address: usize,
        earlier: Access,
        kind: Kind,
        site: Site,
    },
    Freed {
        address: usize,
        kind: Kind,
        site: Site,
    },
    /// What the running thread does.
    Crash(String, Site),
    Cycle(Vec<usize>),
    Livelock,
    Unchecked(String),
}

pub struct Recording {
    pub stacks: Stacks,
    process: &'static Process,
    lines: OnceCell<Option<Lines>>,
    frames: RefCell<FxHashMap<u32, Vec<Frame>>>,
    places: RefCell<FxHashMap<Site, Rc<Place>>>,
    /// By thread, where it last blocked.
    waits: FxHashMap<usize, Site>,
    /// The atomics that the user's code operates on itself. The values of others mean nothing to a reader.
    direct: FxHashSet<u64>,
    resumptions: usize,
}

/// What a report says of a call stack.
#[derive(Debug, Default)]
struct Place {
    /// The nearest line of the user's, or failing that of a dependency's or of std's.
    line: String,
    is_users: bool,
    /// The function that the line calls, with its whole path.
    callee: Option<String>,
    /// The line that a dependency has got to within that call.
    inner: Option<String>,
    /// Whether the line drops a value.
    drops: bool,
}

impl Place {
    fn new(frames: &[Frame]) -> Self {
        let nearest = |owner| frames.iter().position(|frame| frame.owner == owner);
        let (user, dependency) = (nearest(Owner::User), nearest(Owner::Dependency));
        let Some(at) = user.or(dependency).or(nearest(Owner::Std)) else {
            return Self {
                line: "an unknown line".to_owned(),
                ..Self::default()
            };
        };
        let is_glue = |name: &&str| {
            ["drop_in_place", "drop_glue", "mem::drop", "call_once"]
                .iter()
                .any(|glue| name.ends_with(glue))
        };
        let mut callees = frames[..at]
            .iter()
            .rev()
            .map(|frame| frame.function.split("::{").next().unwrap_or_default());
        Self {
            line: frames[at].line.clone(),
            is_users: user.is_some(),
            drops: frames[..at]
                .last()
                .is_some_and(|frame| frame.function.contains("::drop_")),
            callee: callees
                .find(|name| !is_glue(name) && !name.is_empty())
                .map(str::to_owned),
            inner: dependency
                .filter(|&inner| inner < at)
                .map(|inner| frames[inner].line.clone()),
        }
    }

    /// Such as "`Mutex::lock` at src/lib.rs:7".
    fn call(&self, verb: &str) -> String {
        let path: Vec<&str> = self.callee.as_deref().unwrap_or(verb).split("::").collect();
        // The modules in between are mostly private.
        match path[..] {
            [""] => format!("a call at {}", self.line),
            [.., owner, name] if owner.starts_with(char::is_uppercase) => {
                format!("`{owner}::{name}` at {}", self.line)
            }
            ["std" | "core", owner, .., name] | [owner, .., name] => {
                format!("`{owner}::{name}` at {}", self.line)
            }
            _ => format!("`{}` at {}", path.concat(), self.line),
        }
    }

    /// Such as "at src/lib.rs:7", or "at queue-1.0.0/src/lib.rs:80, in `Queue::pop` at src/lib.rs:7".
    fn exactly(&self) -> String {
        match &self.inner {
            Some(inner) => format!("at {inner}, in {}", self.call("")),
            None => format!("at {}", self.line),
        }
    }
}

impl Recording {
    pub fn new(process: &'static Process) -> Self {
        Self {
            stacks: Stacks::default(),
            process,
            lines: OnceCell::new(),
            frames: RefCell::default(),
            places: RefCell::default(),
            waits: FxHashMap::default(),
            direct: FxHashSet::default(),
            resumptions: 0,
        }
    }

    fn lines(&self) -> Option<&Lines> {
        self.lines
            .get_or_init(|| {
                Lines::new(Path::new("/proc/self/exe"), &self.process.job.workspace).ok()
            })
            .as_ref()
    }

    /// The frames of a call stack, the innermost first.
    fn frames(&self, site: Site) -> impl Iterator<Item = Frame> {
        self.stacks.addresses(site).flat_map(|address| {
            let look_up = || {
                self.lines()
                    .map(|lines| lines.frames(address.into()))
                    .unwrap_or_default()
            };
            self.frames
                .borrow_mut()
                .entry(address)
                .or_insert_with(look_up)
                .clone()
        })
    }

    fn place(&self, site: Site) -> Rc<Place> {
        let find = || {
            let mut has_user = false;
            let up_to_user =
                |frame: &Frame| !std::mem::replace(&mut has_user, frame.owner == Owner::User);
            Rc::new(Place::new(
                &self.frames(site).take_while(up_to_user).collect::<Vec<_>>(),
            ))
        };
        Rc::clone(self.places.borrow_mut().entry(site).or_insert_with(find))
    }
}

fn engine_site(site: Site) -> engine::Site {
    engine::Site(site.0.into())
}

impl Run {
    /// The site of a step that a report may show: the first in a call from the user's code, or a wait.
    pub fn show(
        &mut self,
        step: Step,
        address: usize,
        is_first: bool,
        blocks: bool,
    ) -> Option<engine::Site> {
        let site = self.site(address);
        let recording = self.recording.as_mut()?;
        if blocks {
            recording.waits.insert(self.me, site);
        } else if !is_first || step.kind == engine::Kind::Clock {
            return None;
        }
        let place = recording.place(site);
        let callee = place.callee.as_deref().unwrap_or_default();
        if let Some(object) = step
            .object
            .filter(|_| place.is_users && (callee.is_empty() || callee.contains("atomic::")))
        {
            recording.direct.insert(object.id);
        }
        let has_panicked = |thread: usize| self.threads[thread].panic.is_some();
        let is_aftermath = (place.drops && has_panicked(self.me))
            || (self.test_ended.is_some() && has_panicked(0));
        (place.is_users && !is_aftermath && !DULL.iter().any(|dull| callee.starts_with(dull)))
            .then_some(engine_site(site))
    }

    /// The site that says where a thread was spawned.
    pub fn show_spawn(&mut self, address: usize) -> Option<engine::Site> {
        self.recording
            .is_some()
            .then(|| engine_site(self.site(address)))
    }

    /// Says where a thread goes on that was preempted in the middle of a library's call.
    pub fn show_resumption(&mut self, address: usize, wait: Wait) {
        let step = self.engine.threads()[self.me].step;
        if self.recording.is_none()
            || !matches!(wait.until, Until::Now)
            || step.at.is_some()
            || step.kind == engine::Kind::Yield
        {
            return;
        }
        let site = self.site(address);
        let Some(recording) = self
            .recording
            .as_mut()
            .filter(|recording| recording.resumptions < MOST_RESUMPTIONS)
        else {
            return;
        };
        recording.resumptions += 1;
        let place = recording.place(site);
        self.engine.mark(match place.inner {
            Some(_) => format!("goes on {}", place.exactly()),
            None if DULL.iter().any(|dull| {
                place
                    .callee
                    .as_deref()
                    .is_some_and(|callee| callee.starts_with(dull))
            }) =>
            {
                return;
            }
            None => format!("goes on in {}", place.call("")),
        });
    }

    pub fn show_panic(&mut self, site: Site) {
        if let Some(recording) = &self.recording {
            self.engine
                .mark(format!("panics {}", recording.place(site).exactly()));
        }
    }

    pub fn show_stale_load(&mut self, operation: Operation, age: usize) {
        let Some(recording) = &self.recording else {
            return;
        };
        let [read, missed] = [age, age - 1].map(|age| {
            let store = self.memory.atomics[&operation.address].history.store(age);
            match store.author {
                Some((thread, site)) => format!(
                    "{}, stored by {} {}",
                    store.value,
                    self.engine.name(thread),
                    recording.place(site).exactly()
                ),
                None => format!("the initial {}", store.value),
            }
        });
        self.engine.mark(format!(
            "stale load {}: reads {read}, and misses {missed}",
            recording.place(operation.site).exactly()
        ));
    }
}

/// The record of an execution that has ended.
pub fn record(run: &Run) -> Record {
    match &run.recording {
        Some(recording) => run.engine.record(&Teller {
            run,
            engine: &run.engine,
            recording,
        }),
        None => run.engine.record(&NoLines),
    }
}

pub struct NoLines;

impl Describe for NoLines {
    fn site(&self, _: engine::Site) -> String {
        String::new()
    }
}

type Sections = Vec<(String, Vec<String>)>;

struct Teller<'a> {
    run: &'a Run,
    engine: &'a Execution,
    recording: &'a Recording,
}

impl Teller<'_> {
    fn finding(&self) -> (Option<String>, Sections) {
        let (run, me) = (self.run, self.engine.name(self.run.me));
        let mut lines = Vec::new();
        let headline = match &run.finding {
            None | Some(Finding::Unchecked(_)) => return (None, Vec::new()),
            Some(Finding::Failed(note)) => match run.threads[run.me].panic {
                Some((_, site)) => {
                    let note = if run.is_closure { "" } else { note };
                    format!(
                        "panic: {me} panics {}\n{note}",
                        self.recording.place(site).exactly()
                    )
                }
                None if note.is_empty() => "failure: the test returns an error".to_owned(),
                None => format!("failure: {note}"),
            },
            Some(Finding::Crash(what, site)) => format!(
                "crash: {me} {what} {}",
                self.recording.place(*site).exactly()
            ),
            Some(Finding::Livelock) => {
                "livelock: the threads keep running or waking, and get nowhere".to_owned()
            }
            Some(Finding::Cycle(threads)) => match &threads
                .iter()
                .map(|&thread| self.engine.name(thread))
                .collect::<Vec<_>>()[..]
            {
                [others @ .., last] if !others.is_empty() => format!(
                    "deadlock: {} and {last} wait for each other",
                    others.join(", ")
                ),
                alone => format!("deadlock: {} waits for itself", alone.concat()),
            },
            Some(Finding::Race {
                address,
                earlier,
                kind,
                site,
            }) => {
                let other = earlier.epoch.thread as usize;
                lines.push(self.memory(*address));
                lines.push(self.event(earlier.kind.name(), (other, earlier.site)));
                lines.push(self.event(kind.name(), (run.me, *site)));
                let other = self.engine.name(other);
                format!(
                    "data race: nothing orders the {} by {other} and the {} by {me}",
                    earlier.kind.name(),
                    kind.name()
                )
            }
            Some(Finding::Freed {
                address,
                kind,
                site,
            }) => {
                lines.push(self.memory(*address));
                let freed = run
                    .memory
                    .heap
                    .block(*address)
                    .and_then(|block| block.freed);
                lines.extend(freed.map(|freed| self.event("free", freed)));
                lines.push(self.event(kind.name(), (run.me, *site)));
                match *kind {
                    Kind::FREE => format!("double free: {me} frees memory that has been freed"),
                    _ => format!("use after free: {me} uses memory that has been freed"),
                }
            }
        };
        (
            Some(headline.trim_end().to_owned()),
            vec![("memory".to_owned(), lines)],
        )
    }

    fn event(&self, what: &str, (thread, site): Event) -> String {
        match self.engine.threads().get(thread) {
            Some(_) => {
                let callers = self
                    .recording
                    .frames(site)
                    .filter(|frame| frame.owner == Owner::User)
                    .skip(1)
                    .take(CALLERS);
                let callers: String = callers
                    .map(|frame| format!(", from {}", frame.line))
                    .collect();
                format!(
                    "{what} by {} {}{callers}",
                    self.engine.name(thread),
                    self.recording.place(site).exactly()
                )
            }
            None => format!("{what} before the closure began"),
        }
    }

    /// Where the memory at `address` comes from.
    fn memory(&self, address: usize) -> String {
        if let Some(block) = self.run.memory.heap.block(address) {
            return self.event(
                &format!("allocation of {}", engine::count(block.size as u64, "byte")),
                block.allocated,
            );
        }
        match self
            .run
            .threads
            .iter()
            .rposition(|thread| (thread.stack_limit..self.run.next_stack).contains(&address))
        {
            Some(thread) => format!("a local or thread-local of {}", self.engine.name(thread)),
            None => self.recording.name(address).map_or_else(
                || format!("the memory at {address:#x}"),
                |name| format!("the static {name}"),
            ),
        }
    }

    fn wait(&self, waiter: usize) -> Option<String> {
        let Until::Signal(object) = self.engine.threads()[waiter].wait.until else {
            return match self.engine.threads()[waiter].wait.until {
                Until::End(other) => {
                    Some(format!("the end of {}", self.engine.name_to(waiter, other)))
                }
                Until::Quiet => Some("the other threads to block".to_owned()),
                _ => Some("time to pass".to_owned()),
            };
        };
        let Some((lock, holders)) = self.run.awaited_lock(waiter) else {
            let is_descriptor = self.run.descriptors.is_awaited(object);
            return Some(
                if is_descriptor {
                    "a pipe or socket to be ready"
                } else {
                    "a wake-up"
                }
                .to_owned(),
            );
        };
        let mut text = match (self.run.memory.heap.block(lock), self.recording.name(lock)) {
            (Some(block), _) if block.allocated.0 < self.run.threads.len() => format!(
                "the lock allocated at {}",
                self.recording.place(block.allocated.1).line
            ),
            (_, Some(name)) => format!("the lock {name}"),
            _ => "a lock".to_owned(),
        };
        for (index, holder) in holders.iter().enumerate() {
            let (name, since) = (
                self.engine.name_to(waiter, holder.thread),
                &self.recording.place(holder.since).line,
            );
            text += &format!(
                "{} by {name} since {since}",
                if index == 0 { ", held" } else { " and" }
            );
        }
        Some(text)
    }
}

impl Recording {
    /// Such as "`COUNT`", for an address in a static.
    fn name(&self, address: usize) -> Option<String> {
        let path = self.lines()?.symbol(u32::try_from(address).ok()?.into())?;
        Some(format!("`{}`", path.rsplit("::").next()?))
    }
}

impl Teller<'_> {
    fn place(&self, site: engine::Site) -> Rc<Place> {
        self.recording.place(Site(site.0 as u32))
    }

    fn is_direct(&self, object: Object) -> bool {
        self.recording.direct.contains(&object.id)
    }
}

impl Describe for Teller<'_> {
    fn site(&self, site: engine::Site) -> String {
        self.place(site).line.clone()
    }

    fn step(&self, verb: &str, at: engine::Site) -> String {
        match verb {
            super::threads::WAIT => format!("a wake-up in {}", self.place(at).call("")),
            _ => self.place(at).call(verb),
        }
    }

    fn object(&self, object: Object) -> Option<String> {
        self.recording
            .name(object.id as usize)
            .filter(|_| self.is_direct(object))
    }

    fn value(&self, object: Object, value: u64) -> Option<String> {
        let is_address = value >> 40 != 0 && value >> 47 == 0;
        self.is_direct(object).then(|| {
            if is_address {
                format!("{value:#x}")
            } else {
                (value as i64).to_string()
            }
        })
    }

    fn headline(&self) -> Option<String> {
        self.finding().0
    }

    fn panic_message(&self) -> Option<String> {
        match &self.run.finding {
            Some(Finding::Failed(message)) if self.run.note.is_none() => Some(message.clone()),
            _ => self.run.note.clone(),
        }
    }

    fn shows_threads(&self) -> Option<bool> {
        Some(matches!(
            self.run.finding,
            None | Some(Finding::Cycle(_) | Finding::Livelock)
        ))
    }

    fn call(&self, thread: usize) -> Option<(&'static str, engine::Site)> {
        Some(("", engine_site(*self.recording.waits.get(&thread)?)))
    }

    fn awaited(&self, thread: usize) -> Option<String> {
        self.wait(thread)
    }

    fn sections(&self) -> Sections {
        self.finding().1
    }
}

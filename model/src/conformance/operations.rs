//! A log as operations, each with the window in which it must take effect.

use std::collections::HashMap;

use ctlpool_core::{Census, Effect, Event, Step, Take};

use super::log::{Deed, Entry, Label, Log};
use super::mismatch::Mismatch;
use crate::{Action, Place};

/// One atomic step of the host. Times are indices into the log.
#[derive(Clone, Debug)]
pub(super) struct Operation {
    pub thread: usize,
    pub what: What,
    pub opens: usize,
    pub closes: usize,
}

#[derive(Clone, Debug)]
pub(super) enum What {
    Effect(Answered),
    Deed(Deed),
    /// With the calls that are blocked in a wait.
    Quiet(Option<Census>, Vec<usize>),
}

/// One step of a machine.
#[derive(Clone, Copy, Debug)]
pub(super) struct Answered {
    /// The call, named by the time at which it began.
    pub call: usize,
    /// How many steps of it came before.
    pub number: usize,
    pub at: Place,
    pub event: Event,
    /// The task that the call submits.
    pub submitted: Option<Label>,
    /// The task that this step takes or runs.
    pub starts: Option<u32>,
}

/// A call that is under way. A thread has several while user code calls into the pool.
struct Frame {
    call: usize,
    steps: usize,
    at: Place,
    submitted: Option<Label>,
    /// When the effect began, while it is under way.
    began: Option<usize>,
    starts: Option<u32>,
    /// The index of its last operation.
    last: Option<usize>,
    /// When a worker's announcement began, until its take. The host may make the take part of it.
    announced: Option<usize>,
}

#[derive(Default)]
struct Thread {
    frames: Vec<Frame>,
    label: Option<Label>,
    /// The operation whose window this thread's next entry closes.
    expected: Option<usize>,
    /// The time of its last entry.
    last: usize,
}

/// In the order in which their windows close.
pub(super) fn of(log: &Log) -> Result<Vec<Operation>, Mismatch> {
    let mut reader = Reader::default();
    for (now, &(thread, entry)) in log.entries.iter().enumerate() {
        let read = reader.read(now, thread, entry);
        read.map_err(|what| Mismatch::of_calls(&reader.operations, what))?;
    }
    reader.operations.sort_by_key(|operation| operation.closes);
    Ok(reader.operations)
}

#[derive(Default)]
struct Reader {
    threads: HashMap<usize, Thread>,
    operations: Vec<Operation>,
}

impl Reader {
    fn read(&mut self, now: usize, index: usize, entry: Entry) -> Result<(), String> {
        let thread = self.threads.entry(index).or_default();
        if let Some(expected) = thread.expected.take() {
            self.operations[expected].closes = now - 1;
        }
        let last = std::mem::replace(&mut thread.last, now);
        let what = match entry {
            Entry::Begins(at) => return thread.begin(now, at).map_err(|it| stray(index, it)),
            Entry::Ends(at, event) => return self.end(now, index, at, event),
            Entry::Did(deed) | Entry::WillDo(deed) | Entry::HasDone(deed) => match deed {
                Deed::Submits(label) => {
                    thread.label = label;
                    return Ok(());
                }
                Deed::Starts(number) => {
                    thread.start(number);
                    return Ok(());
                }
                // A thread that waits for room is counted already.
                Deed::Park | Deed::Resume
                    if thread.frames.last().is_some_and(|it| waits(it.at)) =>
                {
                    return Ok(());
                }
                Deed::Quiet(census) => What::Quiet(census, self.blocked_calls(now)?),
                deed => What::Deed(deed),
            },
        };
        if let Entry::WillDo(_) = entry {
            self.threads.entry(index).or_default().expected = Some(self.operations.len());
        }
        self.operations.push(Operation {
            thread: index,
            what,
            opens: if let Entry::HasDone(_) = entry {
                last
            } else {
                now
            },
            closes: now,
        });
        Ok(())
    }

    fn end(&mut self, now: usize, index: usize, at: Place, event: Event) -> Result<(), String> {
        let Thread { frames, label, .. } = self.threads.entry(index).or_default();
        let Some(frame) = frames.last_mut() else {
            return Err(format!(
                "thread {index} ends a step from {at:?} that it has not begun"
            ));
        };
        let Some(began) = frame.began.take().filter(|_| frame.at == at) else {
            return Err(stray(index, frame.at));
        };
        let (opens, closes) = frame.window(began, now, event);
        let starts = frame.starts.take();
        if runs_task(at) {
            *label = frame.submitted;
        }
        // What the task turned out to be is what the take or the claim before it got.
        if let Some(What::Effect(take)) = frame.last.map(|last| &mut self.operations[last].what)
            && matches!(event, Event::Ran(_))
        {
            take.starts = starts;
        }
        frame.last = Some(self.operations.len());
        let answered = Answered {
            call: frame.call,
            number: frame.steps,
            at,
            event,
            submitted: frame.submitted,
            starts,
        };
        self.operations.push(Operation {
            thread: index,
            what: What::Effect(answered),
            opens,
            closes,
        });
        match at.step(event) {
            Ok(Step::Next(next)) => (frame.at, frame.steps) = (next, frame.steps + 1),
            Ok(Step::Done(_)) => _ = frames.pop(),
            Err(_) => return Err(format!("{event:?} is no answer to {:?}", at.action())),
        }
        Ok(())
    }

    /// A wait in which a thread is blocked now can only take effect later.
    fn blocked_calls(&mut self, now: usize) -> Result<Vec<usize>, String> {
        let mut blocked = Vec::new();
        for (&index, thread) in &mut self.threads {
            if let Some(frame) = thread.frames.iter().find(|frame| frame.began.is_none()) {
                return Err(stray(index, frame.at));
            }
            if let Some(frame) = thread.frames.last_mut().filter(|frame| waits(frame.at)) {
                (frame.began, frame.announced) = (Some(now + 1), None);
                blocked.push(frame.call);
            }
        }
        blocked.sort_unstable();
        Ok(blocked)
    }
}

impl Thread {
    /// `Err` has the state that it should have gone on from.
    fn begin(&mut self, now: usize, at: Place) -> Result<(), Place> {
        // A fast path that finds no answer to a load or a push begins the same effect again.
        let is_retry = |frame: &Frame| {
            frame.at == at && matches!(at.action(), Action::Core(Effect::Load | Effect::Push(_)))
        };
        match self
            .frames
            .last_mut()
            .filter(|frame| frame.began.is_none() || is_retry(frame))
        {
            Some(frame) if frame.at == at => frame.began = Some(now),
            Some(frame) => return Err(frame.at),
            None => self.frames.push(Frame {
                call: now,
                steps: 0,
                at,
                submitted: self.label,
                began: Some(now),
                starts: None,
                last: None,
                announced: None,
            }),
        }
        if runs_task(at) {
            self.label = None;
        }
        Ok(())
    }

    /// A task that starts inside its own submission, by the policy, has not been in the pool.
    fn start(&mut self, number: u32) {
        if let Some(frame) = self.frames.last_mut().filter(|it| runs_task(it.at))
            && self.label.is_none()
        {
            frame.starts.get_or_insert(number);
        }
    }
}

impl Frame {
    fn window(&mut self, began: usize, now: usize, event: Event) -> (usize, usize) {
        match (self.at, self.at.action(), event) {
            // The system counts the calls of a joined task as those of the task that joins it.
            (Place::Join(_), _, Event::Ran(_)) => (began, began),
            (_, _, Event::Ran(_)) => (now, now),
            (Place::Worker(_), Action::Core(Effect::Announce), _) => {
                (*self.announced.insert(began), now)
            }
            (_, Action::Core(Effect::CloseIfIdle), _) => (self.announced.unwrap_or(began), now),
            (_, _, Event::Took(answer)) => {
                let announced = self.announced.take().filter(|_| answer == Take::Task);
                (announced.unwrap_or(began), now)
            }
            _ => (began, now),
        }
    }
}

fn runs_task(at: Place) -> bool {
    at.action() == Effect::RunTask.into()
}

fn waits(at: Place) -> bool {
    matches!(
        at.action(),
        Action::Core(Effect::Take(_) | Effect::WaitForRoom(_) | Effect::WaitOrExceed(..))
    )
}

fn stray(thread: usize, at: Place) -> String {
    format!("thread {thread} leaves its machine at {at:?}")
}

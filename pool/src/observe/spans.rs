//! Carries the submitter's span and subscriber to wherever its task runs or is dropped.
//!
//! A span keeps its parent open. So a task that opens a span and resubmits itself from inside it would
//! build a chain that never closes. A chain is therefore cut after [`MAX_GENERATIONS`]: the next task
//! runs in the span in which the first one was submitted.

use std::cell::Cell;
use std::mem;

use tracing::dispatcher::{self, DefaultGuard};
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, Id, Span};

use crate::sync::per_thread;
use crate::sync::unwind::{contain, discard};

/// Enough for the trace of a recursion, and few enough to print, and to close recursively.
const MAX_GENERATIONS: u32 = 32;

/// A span and its subscriber. `tracing-subscriber` closes a span's parent through the thread's default
/// subscriber, so the span is dropped under its own.
#[derive(Clone)]
struct Context(Option<(Dispatch, Span)>);

impl Context {
    /// `None` if there is no subscriber.
    fn current() -> Option<Self> {
        let subscriber = dispatcher::get_default(|default| {
            (!default.is::<NoSubscriber>()).then(|| default.clone())
        })?;
        let span = contain(Span::current).unwrap_or_else(Span::none);
        Some(Self(Some((subscriber, span))))
    }

    fn span_id(&self) -> Option<Id> {
        self.0.as_ref()?.1.id()
    }

    fn subscribe(&self) -> Option<DefaultGuard> {
        let (subscriber, _) = self.0.as_ref()?;
        contain(|| dispatcher::set_default(subscriber))
    }

    fn tell_subscriber(&self, what: fn(&Dispatch, &Id)) {
        if let Some((_, span)) = &self.0 {
            contain(|| span.with_subscriber(|(id, subscriber)| what(subscriber, id)));
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let has_span = self.span_id().is_some();
        let default = has_span.then(|| self.subscribe());
        discard(self.0.take());
        discard(default);
    }
}

/// Where a task stands in a chain of tasks that each submitted the next.
#[derive(Clone)]
struct Ancestry {
    /// Where the first of them was submitted.
    origin: Context,
    /// How many of them did so from a span of their own.
    generations: u32,
    /// The span that this one was given.
    given: Option<Id>,
}

per_thread! {
    /// That of the task which this thread is running.
    fn running: Cell<Option<Ancestry>> = Cell::new(None);
}

struct Trace {
    context: Context,
    ancestry: Option<Ancestry>,
}

impl Trace {
    fn capture() -> Option<Self> {
        let mut context = Context::current()?;
        // Taken out, since a clone calls the subscriber.
        let parent = running(Cell::take);
        let ancestry = contain(|| {
            let mut ancestry = parent.clone().unwrap_or_else(|| Ancestry {
                origin: context.clone(),
                generations: 0,
                given: context.span_id(),
            });
            ancestry.generations += u32::from(context.span_id() != ancestry.given);
            if ancestry.generations > MAX_GENERATIONS {
                (context, ancestry.generations) = (ancestry.origin.clone(), 0);
            }
            ancestry.given = context.span_id();
            ancestry
        });
        running(|running| running.set(parent));
        Some(Self { context, ancestry })
    }
}

/// A task, or a map's item, with the span and the subscriber of its submitter.
pub(super) struct Traced<F> {
    task: Option<F>,
    trace: Option<Trace>,
}

impl<F> Traced<F> {
    pub(super) fn new(task: F) -> Self {
        Self {
            task: Some(task),
            trace: Trace::capture(),
        }
    }

    pub(super) fn run<T>(mut self, call: impl FnOnce(F) -> T) -> T {
        let task = self.task.take().expect("only this and drop take it");
        let _entered = self.trace.as_mut().map(Entered::new);
        call(task)
    }
}

impl<F> Drop for Traced<F> {
    /// A task that never ran may have captured spans too.
    fn drop(&mut self) {
        if let Some(task) = self.task.take() {
            let _default = self.trace.as_ref().map(|trace| trace.context.subscribe());
            drop(task);
        }
    }
}

/// Unlike tracing's own guard, it leaves the span even if the subscriber panicked as it was entered.
/// Otherwise the worker's later tasks would find themselves in that span.
struct Entered<'a> {
    context: &'a Context,
    /// That of the task which joins this one, if one does.
    outer: Option<Ancestry>,
    _default: Option<DefaultGuard>,
}

impl<'a> Entered<'a> {
    fn new(Trace { context, ancestry }: &'a mut Trace) -> Self {
        let _default = context.subscribe();
        context.tell_subscriber(Dispatch::enter);
        let outer = running(|running| running.replace(ancestry.take()));
        Self {
            context,
            outer,
            _default,
        }
    }
}

impl Drop for Entered<'_> {
    fn drop(&mut self) {
        let _own = running(|running| running.replace(mem::take(&mut self.outer)));
        self.context.tell_subscriber(Dispatch::exit);
    }
}

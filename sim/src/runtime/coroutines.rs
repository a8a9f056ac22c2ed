//! Carries simulated threads on coroutines, numbered as the execution numbers them.

#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{mem, ptr, thread};

use corosensei::{CoroutineResult, Yielder};

use super::stacks::Stack;
use super::{Awaited, Birth, Noun, Object, Step, Until, Wait};

/// Returns the thread to run after it, or `None` if the execution has ended.
type Body<'a> = Box<dyn FnOnce() -> Option<usize> + 'a>;
type Coroutine = corosensei::Coroutine<(), Pause, Option<usize>, Stack>;

struct Pause {
    next: Option<usize>,
    /// An address below all of the paused thread's frames.
    frames: usize,
}

enum Thread {
    /// With the least size of its stack.
    Unstarted(usize, Body<'static>),
    Paused(Coroutine, usize),
    RunningOrEnded,
}

std::thread_local! {
    static THREADS: RefCell<Vec<Thread>> = const { RefCell::new(Vec::new()) };
    static RUNNING: Cell<usize> = const { Cell::new(0) };
    /// The running coroutine's, and otherwise null.
    static YIELDER: Cell<*const Yielder<(), Pause>> = const { Cell::new(ptr::null()) };
}

/// Runs one execution. Threads that remain at its end are never resumed, and nothing of theirs is
/// dropped.
pub(super) fn run(stack_size: usize, main: Body<'static>) {
    struct Abandon;
    impl Drop for Abandon {
        fn drop(&mut self) {
            THREADS.with_borrow_mut(|threads| threads.drain(..).for_each(Thread::abandon));
        }
    }
    let _abandon = Abandon;

    spawn(0, main);
    let mut next = Some(0);
    while let Some(number) = next {
        let put =
            |thread| THREADS.with_borrow_mut(|threads| mem::replace(&mut threads[number], thread));
        let mut coroutine = match put(Thread::RunningOrEnded) {
            Thread::Unstarted(size, body) => start(size.max(stack_size), body),
            Thread::Paused(coroutine, _) => coroutine,
            Thread::RunningOrEnded => unreachable!("the execution names only live threads"),
        };
        RUNNING.set(number);
        let result = coroutine.resume(());
        YIELDER.set(ptr::null());
        next = match result {
            CoroutineResult::Yield(pause) => {
                put(Thread::Paused(coroutine, pause.frames));
                pause.next
            }
            CoroutineResult::Return(next) => {
                coroutine.into_stack().give_back();
                next
            }
        };
    }
}

fn start(stack_size: usize, body: Body<'static>) -> Coroutine {
    // If there is no stack to be had, the panic must not run the program's destructors.
    let body = mem::ManuallyDrop::new(body);
    Coroutine::with_stack(Stack::take(stack_size), move |yielder, ()| {
        YIELDER.set(yielder);
        mem::ManuallyDrop::into_inner(body)()
    })
}

impl Thread {
    fn abandon(self) {
        match self {
            Self::Unstarted(_, body) => mem::forget(body),
            Self::Paused(mut coroutine, frames) => {
                // SAFETY: this skips the destructors in the thread's frames. That is a leak and no
                // more, since the frames' memory is never freed or used again.
                unsafe { coroutine.force_reset() };
                coroutine.into_stack().give_back_below(frames);
            }
            Self::RunningOrEnded => {}
        }
    }
}

pub(super) fn spawn(stack_size: usize, body: Body<'static>) {
    THREADS.with_borrow_mut(|threads| threads.push(Thread::Unstarted(stack_size, body)));
}

/// The running thread. The execution knows it too, but this needs no lock.
pub(super) fn running() -> usize {
    RUNNING.get()
}

pub(super) fn is_inside() -> bool {
    !YIELDER.get().is_null()
}

pub(super) fn switch_to(next: usize) {
    pause(Some(next));
}

/// Ends the execution, and never resumes any of its threads.
pub(super) fn abandon() -> ! {
    pause(None);
    unreachable!("an abandoned thread was resumed")
}

/// It is not inlined, so that its locals lie below those of its callers.
#[inline(never)]
fn pause(next: Option<usize>) {
    let yielder = YIELDER.get();
    let frames = ptr::from_ref(std::hint::black_box(&yielder)).addr();
    // SAFETY: a pointer that is not null is to the yielder on the running coroutine's own stack.
    let running = unsafe { yielder.as_ref() };
    running
        .expect("a simulated thread is running")
        .suspend(Pause { next, frames });
    YIELDER.set(yielder);
}

/// Starts simulated threads that may borrow. The lifetimes are those of [`std::thread::Scope`].
#[derive(Debug)]
pub struct Scope<'scope, 'env: 'scope> {
    run: u64,
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

impl<'env> Scope<'_, 'env> {
    /// Calls `f`, lets `caught` see its panic, and waits in `step` for the scope's threads.
    pub(crate) fn run<T>(
        step: Step,
        f: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> T,
        caught: impl FnOnce(&thread::Result<T>),
    ) -> (thread::Result<T>, Object) {
        struct Join(Step, Object);
        impl Drop for Join {
            fn drop(&mut self) {
                let awaited = Awaited::Text("the end of the scope's threads");
                super::block(self.0, Wait::until(Until::Free(self.1)), awaited);
            }
        }
        let run = super::run_id().expect("a simulation is running");
        let scope = Scope {
            run,
            lifetimes: PhantomData,
        };
        let join = Join(step, scope.object());
        let result = catch_unwind(AssertUnwindSafe(|| f(&scope)));
        caught(&result);
        (result, join.1)
    }
}

impl<'scope> Scope<'scope, '_> {
    fn object(&self) -> Object {
        Noun::Hidden.at(self, None)
    }

    /// Starts a thread, and returns its number.
    #[track_caller]
    pub(crate) fn spawn(&'scope self, birth: Birth, body: impl FnOnce() + Send + 'scope) -> usize {
        assert!(
            super::run_id() == Some(self.run),
            "only a simulated thread can spawn in a simulated scope"
        );
        let body: Body<'scope> = Box::new(|| super::live(body));
        // SAFETY: the thread holds the scope until `body` has returned, and `Scope::run` does not
        // return while the scope is held. If the execution ends first, neither thread runs again.
        let body = unsafe { mem::transmute::<Body<'scope>, Body<'static>>(body) };
        spawn(birth.stack_size, body);
        super::with(|run| run.add_thread(birth.name, birth.at, Some(self.object())))
    }
}

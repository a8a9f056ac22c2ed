//! Each simulated thread's thread-locals, the program's and the pools'.

use std::any::Any;
use std::cell::RefCell;
use std::rc::Rc;

use super::{Kind, Step, coroutines, pools};

/// Whose thread-local it is, and its key there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Slot {
    /// As in std, one with no destructor stays usable while the others are destroyed.
    Program {
        key: usize,
        has_destructor: bool,
    },
    Pool(usize),
}

/// A value is `None` once it has been destroyed.
type Locals = Vec<(Slot, Option<Rc<dyn Any>>)>;

std::thread_local! {
    /// By thread. The values are not `Send`, so they cannot be in the execution.
    static LOCALS: RefCell<Vec<Locals>> = const { RefCell::new(Vec::new()) };
}

fn with_locals<R>(f: impl FnOnce(&mut Locals) -> R) -> R {
    let me = coroutines::running();
    LOCALS.with_borrow_mut(|threads| {
        if threads.len() <= me {
            threads.resize_with(me + 1, Vec::new);
        }
        f(&mut threads[me])
    })
}

/// The running thread's value, or `None` if it has been destroyed.
pub(crate) fn get(slot: Slot, init: impl FnOnce() -> Rc<dyn Any>) -> Option<Rc<dyn Any>> {
    let known = with_locals(|locals| locals.iter().find(|local| local.0 == slot).cloned());
    if let Some((_, value)) = known {
        return value;
    }
    let value = init();
    with_locals(|locals| locals.push((slot, Some(Rc::clone(&value)))));
    Some(value)
}

/// Drops the running thread's values. The program's go first, as their destructors may use a pool,
/// and of those the newest goes first, as with std on Linux, macOS and Windows.
pub(super) fn destroy() {
    let take_programs = |locals: &mut Locals| {
        let has_destructor = |slot| {
            matches!(
                slot,
                Slot::Program {
                    has_destructor: true,
                    ..
                }
            )
        };
        let mut newest_first = locals
            .iter_mut()
            .rev()
            .filter(|local| has_destructor(local.0));
        newest_first.find_map(|local| local.1.take())
    };
    // A pool's is made again if it is needed again.
    let take_pools = |locals: &mut Locals| {
        let position = locals
            .iter()
            .position(|local| matches!(local.0, Slot::Pool(_)))?;
        locals.remove(position).1
    };
    loop {
        if let Some(value) = with_locals(take_programs) {
            super::step(Step::new("destroy", Kind::Write));
            drop(value);
        } else if let Some(value) = with_locals(take_pools) {
            pools::touch();
            drop(value);
        } else {
            return with_locals(Vec::clear);
        }
    }
}

/// Forgets an execution's values, without running the destructors of abandoned threads.
pub(super) fn reset() {
    LOCALS.with_borrow_mut(|threads| {
        let locals = threads.iter_mut().flat_map(|locals| locals.drain(..));
        locals.for_each(std::mem::forget);
    });
}

//! Bytes drive the pool's unsafe parts, closures stored in place and scopes, through its public
//! surface. `fuzz/` runs this under AddressSanitizer, and `cargo test` replays the seeds.
//!
//! Every capture and result owns heap memory, and must be dropped exactly once. Those of a scope
//! also borrow memory that is freed as soon as the scope ends. No handle is leaked, so that the
//! sanitizer can report the pool's own leaks; the scope's tests do that.

use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering::SeqCst};
use std::{slice, thread};

use ctlpool::{Handle, Queue, Saturation, Scope, ScopedTaskHandle, Task};

use crate::{Gate, Log, explode, sized};

/// The message of the one panic that is planned and yet reaches std's hook.
pub const SCOPE_PANIC: &str = "the pool was stopped, and cancelled a task of the scope";

/// Counts itself among the living, in a count that it owns a share of or borrows.
struct Token<C: Deref<Target = AtomicIsize>>(C);

impl<C: Deref<Target = AtomicIsize>> Token<C> {
    fn new(living: C) -> Self {
        living.fetch_add(1, SeqCst);
        Self(living)
    }
}

impl<C: Deref<Target = AtomicIsize>> Drop for Token<C> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
#[repr(align(16))]
struct Wide(u8);

type Borrowed<'a> = Box<Token<&'a AtomicIsize>>;

struct Driver<'a> {
    bytes: slice::Iter<'a, u8>,
    pool: Handle,
    bound: usize,
    /// Holds the workers, so that tasks queue.
    gate: Gate,
    /// Tasks that came back: rejected, drained, or given to the handler.
    returned: Log<Task>,
    living: Arc<AtomicIsize>,
    /// Tasks whose captures had changed.
    corrupt: Log<()>,
}

/// Runs the program that `bytes` spell, and panics if a capture or a result is mishandled.
pub fn run(bytes: &[u8]) {
    let [shape, policy, program @ ..] = bytes else {
        return;
    };
    let returned = Log::new();
    let (keep, driver_thread) = (returned.clone(), thread::current().id());
    let policy = match policy % 5 {
        0 => Saturation::Abort,
        1 => Saturation::CallerRuns,
        2 => Saturation::Discard,
        3 => Saturation::DiscardOldest,
        // From another thread, a task could come after the driver's last look.
        _ => Saturation::custom(move |task, _| {
            if thread::current().id() != driver_thread {
                return Err(task);
            }
            keep.push(task);
            Ok(())
        }),
    };
    let (queue, bound) = [
        (Queue::Handoff, 0),
        (Queue::Bounded(1), 1),
        (Queue::Bounded(6), 6),
        (Queue::Unbounded, usize::MAX),
    ][usize::from(shape >> 1) % 4];
    let (threads, gate) = (1 + usize::from(shape & 1), Gate::new());
    let builder = sized(threads, threads).queue(queue);
    let pool = builder
        .on_saturation(policy)
        .on_thread_start(gate.stop())
        .build()
        .unwrap();
    let mut driver = Driver {
        bytes: program.iter(),
        pool: pool.handle(),
        bound,
        gate,
        returned,
        living: Arc::default(),
        corrupt: Log::new(),
    };
    while driver.bytes.len() > 0 {
        driver.scope(0);
    }
    driver.release();
    drop(pool);
    assert_eq!(
        driver.living.load(SeqCst),
        0,
        "captures were leaked, or dropped twice"
    );
    assert!(driver.corrupt.take().is_empty(), "captures were changed");
}

/// Ignores a planned panic.
fn survive(action: impl FnOnce()) {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(action))
        && !matches!(payload.downcast_ref(), Some(&("planned" | SCOPE_PANIC)))
    {
        std::panic::resume_unwind(payload);
    }
}

impl Driver<'_> {
    fn byte(&mut self) -> u8 {
        self.bytes.next().copied().unwrap_or(0)
    }

    /// Lets every task end, so that the driver may wait.
    fn release(&mut self) {
        self.gate.open();
        // One that runs here may submit another.
        while let tasks = self.returned.take()
            && !tasks.is_empty()
        {
            for task in tasks {
                match self.byte() % 2 {
                    0 => drop(task),
                    _ => survive(|| task.run()),
                }
            }
        }
    }

    /// A scope's task waits for room, which only the workers can make.
    fn open_gate_if_full(&self) {
        if self.pool.stats().queued >= self.bound {
            self.gate.open();
        }
    }

    /// Executes a closure of two words and a `T`.
    fn execute<T: Copy + PartialEq + Send + 'static, const PANICS: bool>(&mut self, value: T) {
        let token = Token::new(Arc::clone(&self.living));
        let check = Box::new((value, self.corrupt.note(())));
        let task = move || {
            let (_token, check) = (token, check);
            if value != check.0 {
                check.1();
            }
            if PANICS {
                explode();
            }
        };
        survive(|| {
            if let Err(rejected) = self.pool.execute(task) {
                self.returned.push(rejected.into_task());
            }
        });
    }

    fn execute_any_layout<const PANICS: bool>(&mut self) {
        let fill = self.byte();
        match fill % 6 {
            0 => self.execute::<_, PANICS>(()),
            1 => self.execute::<_, PANICS>([fill; 1]),
            2 => self.execute::<_, PANICS>([fill; 8]),
            3 => self.execute::<_, PANICS>([fill; 9]),
            4 => self.execute::<_, PANICS>([Wide(fill); 0]),
            _ => self.execute::<_, PANICS>([Wide(fill); 9]),
        }
    }

    fn scope(&mut self, depth: u8) {
        let (pool, living) = (self.pool.clone(), Box::new(AtomicIsize::new(0)));
        survive(|| pool.scope(|scope| self.body(scope, &living, depth)));
        assert_eq!(living.load(SeqCst), 0, "a borrow outlived its scope");
    }

    fn body<'scope>(
        &mut self,
        scope: &'scope Scope<'scope, '_>,
        living: &'scope AtomicIsize,
        depth: u8,
    ) {
        let borrow = move || Box::new(Token::new(living));
        let mut handles: Vec<ScopedTaskHandle<'scope, Borrowed<'scope>>> = Vec::new();
        let panics = loop {
            let (byte, held) = (self.byte(), borrow());
            let chosen = usize::from(byte >> 4).checked_rem(handles.len());
            let mut take = || chosen.map(|index| handles.swap_remove(index));
            if (1..=5).contains(&(byte % 16)) {
                self.open_gate_if_full();
            }
            match byte % 16 {
                0 => break byte >= 128,
                1 | 2 => handles.extend(scope.submit(|| held)),
                3 => handles.extend(scope.submit(|| {
                    explode();
                    held
                })),
                4 => handles.extend(scope.submit(move || {
                    drop(scope.submit(borrow));
                    held
                })),
                5 => {
                    let moved = take();
                    let _ = scope
                        .execute(move || moved.into_iter().for_each(|handle| _ = handle.cancel()));
                }
                6 => drop(take()),
                7 => chosen
                    .into_iter()
                    .for_each(|index| _ = handles[index].cancel()),
                8 => {
                    self.release();
                    drop(take().map(ScopedTaskHandle::join));
                }
                9 | 10 => self.execute_any_layout::<false>(),
                11 => self.execute_any_layout::<true>(),
                12 => self
                    .returned
                    .take()
                    .into_iter()
                    .for_each(|task| survive(|| drop(self.pool.execute_task(task)))),
                13 if depth < 3 => self.scope(depth + 1),
                14 if byte >= 128 => self
                    .pool
                    .shutdown_now()
                    .into_iter()
                    .for_each(|task| self.returned.push(task)),
                14 if byte < 16 => self.pool.shutdown(),
                15 if byte >= 192 => scope.cancel(),
                _ => self.gate.open(),
            }
        };
        self.release();
        if panics {
            explode();
        }
    }
}

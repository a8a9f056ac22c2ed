//! Firmware with a pool on FreeRTOS: no std, no allocator and no panic. `ci/firmware` runs it under qemu.
//!
//! Four static tasks run the workers. This file submits to them from two priorities and from an
//! interrupt, and `main.c` prints what it finds.

#![no_std]

mod platform;

use core::ffi::{CStr, c_char};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering::SeqCst};
use core::{hint::black_box, ptr, time::Duration};

use ctlpool_embed::{Config, Fixed, Policy, Pool, Sizes, Storage, Task};

use platform::FreeRtos;

unsafe extern "C" {
    fn report(what: *const c_char, found: u32, expected: u32);
    safe fn sleep_ms(milliseconds: u32);
    safe fn put_workers_below_this_task();
    safe fn exit_with_verdict() -> !;
    safe fn a_panic_is_reachable() -> !;
}

/// Counts that it has run.
struct Job(&'static AtomicU32);

impl Task for Job {
    fn run(self) {
        let _before = self.0.fetch_add(1, SeqCst);
        // An overflow inside a task, to show that the check sees all the way through the pool.
        #[cfg(feature = "planted-panic")]
        black_box(_before + 1);
    }
}

/// Slots for 8 waiting tasks and one for each of 4 workers, and slots for 4 threads.
type Memory = Fixed<12, 4>;

fn start(
    storage: &'static mut Storage<Job, FreeRtos, Memory>,
) -> Option<Pool<Job, FreeRtos, Memory>> {
    let config = Config::new(Sizes::new(4, 4).ok()?, 8).with_keep_alive(Duration::from_millis(1));
    let pool = Pool::new_in(storage, FreeRtos, config).ok()?;
    while pool.prestart() {}
    Some(pool)
}

type Firmware = Pool<Job, FreeRtos, Memory>;

const ROUNDS: u32 = 2000;

static POOL: AtomicPtr<Firmware> = AtomicPtr::new(ptr::null_mut());
static INTERRUPTS_SUBMIT: AtomicBool = AtomicBool::new(false);
static ACCEPTED_IN_INTERRUPTS: AtomicU32 = AtomicU32::new(0);
static RAN_FOR_INTERRUPTS: AtomicU32 = AtomicU32::new(0);

fn pool() -> Option<&'static Firmware> {
    // SAFETY: the pointer is null, or leads into `main_task`, which never returns once it has set it.
    unsafe { POOL.load(SeqCst).as_ref() }
}

fn expect(what: &CStr, found: u32, expected: u32) {
    // SAFETY: `what` is a C string.
    unsafe { report(what.as_ptr(), found, expected) };
}

/// The task of the lowest priority calls this for ever, so each tick preempts it somewhere in a submit.
#[unsafe(no_mangle)]
extern "C" fn submit_in_background() {
    static RAN: AtomicU32 = AtomicU32::new(0);
    black_box(pool().map(|pool| pool.execute(Job(&RAN)).is_ok()));
}

#[unsafe(no_mangle)]
extern "C" fn on_tick() {
    let pool = pool().filter(|_| INTERRUPTS_SUBMIT.load(SeqCst));
    if pool.is_some_and(|pool| {
        pool.execute_with(Job(&RAN_FOR_INTERRUPTS), Policy::Refuse)
            .is_ok()
    }) {
        ACCEPTED_IN_INTERRUPTS.fetch_add(1, SeqCst);
    }
}

/// The workers have a higher priority than this task, so a job has run when its submit returns.
fn a_preempted_submitter_holds_up_no_job(pool: &Firmware) {
    static RAN: AtomicU32 = AtomicU32::new(0);
    let late = (0..ROUNDS).filter(|_| {
        sleep_ms(1);
        let before = RAN.load(SeqCst);
        pool.execute(Job(&RAN)).is_err() || RAN.load(SeqCst) == before
    });
    let late = late.fold(0, |count: u32, _| count.wrapping_add(1));
    expect(c"jobs that waited beside an idle worker", late, 0);
}

fn an_interrupt_submits() {
    INTERRUPTS_SUBMIT.store(true, SeqCst);
    while ACCEPTED_IN_INTERRUPTS.load(SeqCst) < ROUNDS {
        sleep_ms(1);
    }
    INTERRUPTS_SUBMIT.store(false, SeqCst);
    let (ran, accepted) = (&RAN_FOR_INTERRUPTS, &ACCEPTED_IN_INTERRUPTS);
    expect(
        c"jobs from an interrupt that ran",
        ran.load(SeqCst),
        accepted.load(SeqCst),
    );
}

/// Bursts overflow the queue just as the last burst's workers retire, while they are still on their stacks.
fn max_stacks_are_enough(pool: &Firmware) -> Option<()> {
    static RAN: AtomicU32 = AtomicU32::new(0);
    put_workers_below_this_task();
    pool.resize(Sizes::new(0, 4).ok()?).ok()?;
    for round in 0..ROUNDS {
        for _ in 0..16 {
            pool.execute_timeout(Job(&RAN), Duration::from_secs(1))
                .ok()?;
        }
        sleep_ms(round % 4);
    }
    pool.wait_idle(None).then_some(())?;
    expect(
        c"jobs that ran as workers came and went",
        RAN.load(SeqCst),
        16 * ROUNDS,
    );
    Some(())
}

#[unsafe(no_mangle)]
extern "C" fn main_task() {
    static mut STORAGE: Storage<Job, FreeRtos, Memory> = Storage::new();
    let storage = &raw mut STORAGE;
    // SAFETY: one task runs this once, so it has the only reference.
    let Some(pool) = start(unsafe { &mut *storage }) else {
        return;
    };
    POOL.store(ptr::from_ref(&pool).cast_mut(), SeqCst);
    a_preempted_submitter_holds_up_no_job(&pool);
    an_interrupt_submits();
    expect(
        c"refusals in the bursts",
        max_stacks_are_enough(&pool).is_none().into(),
        0,
    );

    pool.finish();
    pool.shutdown_now().for_each(Task::run);
    expect(c"terminations", pool.await_termination(None).into(), 1);
    expect(c"workers left", pool.stats().workers as u32, 0);
    exit_with_verdict();
}

/// Nothing defines that symbol, so only a program that cannot panic links.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    a_panic_is_reachable()
}

//! Every machine of the core in a `no_std` static library. It is built and inspected, never run.
//!
//! Each input and each answer of the host passes through `black_box`, so the optimiser must keep
//! every path. If one of them can panic, the library needs the symbol `a_panic_is_reachable`.

#![no_std]

#[cfg(feature = "planted-std")]
extern crate std;

#[cfg(feature = "everything")]
mod everything;

use core::hint::black_box;

use ctlpool_core::{
    AddWorker, Admit, BlockingHost, Ctl, Defer, Execute, Host, Join, LetGo, Patience, Peek, Policy,
    Push, Resize, Run, RunWorker, Shutdown, Sizes, Spawn, Start, Take, TryTerminate, Until, Wait,
    drive,
};

/// Uses `argument`, and returns any value of the example's type, for all that the optimiser knows.
fn answer<A, T>(argument: A, example: T) -> T {
    black_box(argument);
    black_box(example)
}

/// A host that may give any answer, whether the contract allows it or not.
struct AnyHost(Sizes);

impl Host for AnyHost {
    fn load(&mut self) -> (Ctl, Sizes) {
        black_box((Ctl::INITIAL, self.0))
    }

    fn compare_exchange(&mut self, current: Ctl, new: Ctl) -> bool {
        answer((current, new), true)
    }

    fn push(&mut self, admit: Admit) -> Push {
        answer(admit, Push::Queued)
    }

    fn announce(&mut self) {
        black_box(0);
    }

    fn withdraw(&mut self) {
        black_box(1);
    }

    fn peek(&mut self) -> Peek {
        black_box(Peek::Empty)
    }

    fn close(&mut self) {
        black_box(2);
    }

    fn drain(&mut self) {
        black_box(3);
    }

    fn wake(&mut self) {
        black_box(4);
    }

    fn spawn(&mut self, start: Start) -> Spawn {
        answer(start, Spawn::Started)
    }

    fn on_terminated(&mut self) {
        // An overflow at the far end of the machines, to show that the check sees all the way through.
        #[cfg(feature = "planted-panic")]
        black_box(black_box(0_u8) + 1);
        black_box(5);
    }
}

impl BlockingHost for AnyHost {
    fn take(&mut self, patience: Patience) -> Take {
        answer(patience, Take::Task)
    }

    fn wait_for_room(&mut self, until: Until) -> Wait {
        answer(until, Wait::Retry)
    }

    fn run_task(&mut self) -> Run {
        black_box(Run::Completed)
    }
}

/// Runs each machine from any of its states.
#[unsafe(no_mangle)]
pub extern "C" fn probe(core: u32, max: u32) {
    let Ok(sizes) = Sizes::new(core, max) else {
        return;
    };
    let host = &mut AnyHost(sizes);
    black_box(drive(black_box(Execute::new(Policy::Block)), host));
    black_box(drive(black_box(AddWorker::prestart()), host));
    drive(black_box(RunWorker::new(Start::Idle)), host);
    black_box(drive(black_box(Defer::OUTSIDE), host));
    drive(black_box(LetGo::DEFERRAL), host);
    drive(black_box(Join::START), host);
    drive(black_box(Resize::START), host);
    drive(black_box(Shutdown::NOW), host);
    drive(black_box(TryTerminate::START), host);
    #[cfg(feature = "everything")]
    everything::probe(host);
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    unsafe extern "C" {
        safe fn a_panic_is_reachable() -> !;
    }
    a_panic_is_reachable()
}

//! The parts of the core that the explorer takes on trust or never calls.

use ctlpool_core::*;

#[test]
fn sizes_keep_what_they_are_given() {
    let read = |sizes: Sizes| {
        (
            sizes.core(),
            sizes.max(),
            sizes.core_timeout(),
            sizes.growth(),
        )
    };
    let sizes = Sizes::new(2, 5).unwrap();
    assert_eq!(read(sizes), (2, 5, false, Growth::QueueFirst));
    let changed = sizes
        .with_core_timeout(true)
        .with_growth(Growth::ThreadsFirst);
    assert_eq!(read(changed), (2, 5, true, Growth::ThreadsFirst));
}

#[test]
fn sizes_are_refused_with_their_reason() {
    let why = |core, max| Sizes::new(core, max).unwrap_err().to_string();
    assert_eq!(why(0, 0), "max must be at least 1");
    assert_eq!(why(3, 2), "max must be at least core");
    assert_eq!(why(0, Ctl::CAPACITY + 1), "max must be at most 536870911");
    assert!(Sizes::new(Ctl::CAPACITY, Ctl::CAPACITY).is_ok());
}

#[test]
fn a_word_reads_back_from_its_bits() {
    let ctl = Ctl::new(RunState::Stop, 7).unwrap();
    assert_eq!(ctl.bits(), 536_870_919);
    assert_eq!(Ctl::from_bits(ctl.bits()), Some(ctl));
    assert_eq!(Ctl::from_bits(Ctl::INITIAL.bits() - 1), None);
    assert_eq!(format!("{ctl:?}"), "Ctl(Stop, 7)");
}

#[test]
fn a_step_gives_its_next_state_or_refuses_the_event() {
    let advance = Shutdown::GRACEFUL.step(Event::Done).unwrap().next();
    assert_eq!(
        advance.map(Machine::effect),
        Some(Effect::Advance(RunState::Shutdown))
    );
    let refused = Shutdown::GRACEFUL
        .step(Event::Swapped(Swap::Won))
        .unwrap_err();
    assert_eq!(
        refused.to_string(),
        "the event does not answer the machine's effect"
    );
}

#[test]
fn a_fifo_shows_removes_and_drains_in_order() {
    let mut queue = Fifo::new(3);
    for task in 1..=3 {
        queue.push(task, Admit::IfRoom);
    }
    assert!(queue.iter().eq(&[1, 2, 3]));
    queue.retain(|&task| task != 2);
    assert_eq!(queue.drain(), [1, 3]);
}

#[test]
fn a_timed_take_waits_until_its_time_has_run_out() {
    let mut queue = Fifo::<()>::new(1);
    queue.announce();
    assert_eq!(queue.try_take(Patience::KeepAlive, false), None);
    assert_eq!(
        queue.try_take(Patience::KeepAlive, true),
        Some((Take::TimedOut, None))
    );
}

/// A pool with no worker and no task, whose every other CAS fails for no reason.
struct Unused {
    ctl: Ctl,
    flaky: bool,
}

impl Host for Unused {
    fn load(&mut self) -> (Ctl, Sizes) {
        (self.ctl, Sizes::new(1, 1).unwrap())
    }

    fn compare_exchange(&mut self, current: Ctl, new: Ctl) -> bool {
        self.flaky = !self.flaky;
        let won = !self.flaky && self.ctl == current;
        if won {
            self.ctl = new;
        }
        won
    }

    fn push(&mut self, _: Admit) -> Push {
        Push::Closed
    }

    fn peek(&mut self) -> Peek {
        Peek::Drained
    }

    fn spawn(&mut self, _: Start) -> Spawn {
        Spawn::Refused
    }

    fn announce(&mut self) {}
    fn withdraw(&mut self) {}
    fn close(&mut self) {}
    fn drain(&mut self) {}
    fn wake(&mut self) {}
}

impl BlockingHost for Unused {
    fn take(&mut self, _: Patience) -> Take {
        Take::Closed
    }

    fn wait_for_room(&mut self, _: Until) -> Wait {
        Wait::GaveUp
    }

    fn run_task(&mut self) -> Run {
        Run::Completed
    }
}

#[test]
fn the_driver_retries_an_update_until_it_is_stored() {
    let mut host = Unused {
        ctl: Ctl::INITIAL,
        flaky: false,
    };
    drive(Shutdown::GRACEFUL, &mut host);
    assert_eq!(host.ctl.run_state(), RunState::Terminated);
}

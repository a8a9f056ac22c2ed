//! The core's machines on one thread, so that a test can stop each between any two effects.

use std::collections::VecDeque;

use ctlpool_core::{
    Admit, BlockingHost, Ctl, Driver, Effect, Fifo, Host, Machine, Patience, Peek, Push, Run,
    RunWorker, Sizes, Spawn, Start, Step, Take, Until, Wait,
};

pub type Task = &'static str;

/// The state that the actors share.
pub struct Pool {
    pub ctl: Ctl,
    pub queue: Fifo<Task>,
    /// The tasks that have run, in order.
    pub ran: Vec<Task>,
    /// Workers that have been started, for the test to step.
    pub started: VecDeque<Actor<RunWorker>>,
    sizes: Sizes,
}

impl Pool {
    pub fn new(sizes: Sizes, capacity: usize) -> Self {
        Self {
            ctl: Ctl::INITIAL,
            queue: Fifo::new(capacity),
            ran: Vec::new(),
            started: VecDeque::new(),
            sizes,
        }
    }
}

/// One call, or one worker.
pub struct Actor<M: Machine> {
    driver: Driver,
    position: Step<M, M::Outcome>,
    pub submitted: Option<Task>,
    pub current: Option<Task>,
}

impl<M: Machine> Actor<M> {
    pub fn new(machine: M, submitted: Option<Task>) -> Self {
        Self {
            driver: Driver::new(),
            position: Step::Next(machine),
            submitted,
            current: None,
        }
    }

    /// Takes one step or more, and stops just before `effect`.
    pub fn run_up_to(&mut self, effect: Effect, pool: &mut Pool) {
        loop {
            self.step(pool);
            match self.position {
                Step::Next(place) if place.effect() == effect => return,
                Step::Next(_) => {}
                Step::Done(_) => panic!("the machine ended before {effect:?}"),
            }
        }
    }

    pub fn finish(&mut self, pool: &mut Pool) -> M::Outcome {
        loop {
            match self.position {
                Step::Next(_) => self.step(pool),
                Step::Done(outcome) => return outcome,
            }
        }
    }

    fn step(&mut self, pool: &mut Pool) {
        if let Step::Next(place) = self.position {
            let mut turn = Turn {
                pool,
                submitted: &mut self.submitted,
                current: &mut self.current,
            };
            self.position = self.driver.step(place, &mut turn);
        }
    }
}

struct Turn<'a> {
    pool: &'a mut Pool,
    submitted: &'a mut Option<Task>,
    current: &'a mut Option<Task>,
}

impl Host for Turn<'_> {
    fn load(&mut self) -> (Ctl, Sizes) {
        (self.pool.ctl, self.pool.sizes)
    }

    fn compare_exchange(&mut self, current: Ctl, new: Ctl) -> bool {
        let unchanged = self.pool.ctl == current;
        if unchanged {
            self.pool.ctl = new;
        }
        unchanged
    }

    fn push(&mut self, admit: Admit) -> Push {
        let (answer, left_over) = self.pool.queue.push(self.submitted.unwrap(), admit);
        *self.submitted = left_over;
        answer
    }

    fn announce(&mut self) {
        self.pool.queue.announce();
    }

    fn withdraw(&mut self) {
        self.pool.queue.withdraw();
    }

    fn peek(&mut self) -> Peek {
        self.pool.queue.occupancy().peek()
    }

    fn close(&mut self) {
        self.pool.queue.close();
    }

    fn drain(&mut self) {
        self.pool.queue.drain();
    }

    fn wake(&mut self) {}

    fn spawn(&mut self, start: Start) -> Spawn {
        let mut worker = Actor::new(RunWorker::new(start), None);
        worker.current = self.submitted.take_if(|_| start == Start::WithTask);
        self.pool.started.push_back(worker);
        Spawn::Started
    }
}

impl BlockingHost for Turn<'_> {
    /// A timed wait for an empty queue times out at once.
    fn take(&mut self, patience: Patience) -> Take {
        let taken = self.pool.queue.try_take(patience, true);
        let (answer, task) = taken.expect("this worker would wait for ever");
        *self.current = task;
        answer
    }

    fn wait_for_room(&mut self, _: Until) -> Wait {
        panic!("this submitter would wait for ever")
    }

    fn run_task(&mut self) -> Run {
        self.pool.ran.push(self.current.take().unwrap());
        Run::Completed
    }
}

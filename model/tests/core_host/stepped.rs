//! A minimal async host on one thread. Tasks are numbers, and nothing wakes: everything is polled.

use std::cell::{RefCell, RefMut};
use std::future::poll_fn;
use std::task::{Context, Poll, Waker};
use std::{mem, pin::Pin, rc::Rc};

use ctlpool_core::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    RefusalKeepsCount,
    PeekHidesBacklog,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Started,
    Ended,
    Displaced,
    HandedBack,
}

type Thread = Pin<Box<dyn Future<Output = ()>>>;

pub struct State {
    pub ctl: Ctl,
    pub sizes: Sizes,
    pub queue: Fifo<usize>,
    /// The clock: how many keep-alive times have passed.
    pub keep_alives: u32,
    pub refuse_spawns: bool,
    pub has_refused: bool,
    pub hook_runs: u32,
    /// What has happened to each task.
    pub fates: Vec<Vec<Fate>>,
    fault: Option<Fault>,
    new_threads: Vec<Thread>,
    /// Whether a wait has ended or a thread has been added since this was last cleared.
    moved: bool,
}

impl State {
    pub fn running(&self) -> impl Iterator<Item = usize> {
        (0..self.fates.len()).filter(|&task| self.fates[task].last() == Some(&Fate::Started))
    }
}

pub struct Pool {
    state: Rc<RefCell<State>>,
    threads: Vec<Thread>,
}

impl Pool {
    pub fn new(sizes: Sizes, capacity: usize, fault: Option<Fault>) -> Self {
        let state = State {
            ctl: Ctl::INITIAL,
            sizes,
            queue: Fifo::new(capacity),
            keep_alives: 0,
            refuse_spawns: false,
            has_refused: false,
            hook_runs: 0,
            fates: Vec::new(),
            fault,
            new_threads: Vec::new(),
            moved: false,
        };
        Self {
            state: Rc::new(RefCell::new(state)),
            threads: Vec::new(),
        }
    }

    pub fn state(&self) -> RefMut<'_, State> {
        self.state.borrow_mut()
    }

    pub fn call(&self, machine: impl Machine + 'static) {
        Call::new(&self.state).start(machine);
    }

    pub fn execute(&self, policy: Policy) {
        let mut call = Call::new(&self.state);
        call.submitted = Some(self.state().fates.len());
        self.state().fates.push(Vec::new());
        call.start(Execute::new(policy));
    }

    pub fn end_task(&self, nth: usize) {
        let running = Vec::from_iter(self.state().running());
        if let Some(&task) = running.iter().cycle().nth(nth) {
            self.state().fates[task].push(Fate::Ended);
        }
    }

    /// Runs every thread until all of them wait.
    pub fn settle(&mut self) {
        let context = &mut Context::from_waker(Waker::noop());
        loop {
            self.threads
                .append(&mut self.state.borrow_mut().new_threads);
            self.threads
                .retain_mut(|thread| thread.as_mut().poll(context).is_pending());
            if !mem::take(&mut self.state().moved) {
                return;
            }
        }
    }

    pub fn is_idle(&self) -> bool {
        self.threads.is_empty()
    }
}

struct Call {
    state: Rc<RefCell<State>>,
    submitted: Option<usize>,
    current: Option<usize>,
    loaded_sizes: Option<Sizes>,
}

impl Call {
    fn new(state: &Rc<RefCell<State>>) -> Self {
        Self {
            state: Rc::clone(state),
            submitted: None,
            current: None,
            loaded_sizes: None,
        }
    }

    fn state(&self) -> RefMut<'_, State> {
        self.state.borrow_mut()
    }

    fn start(mut self, machine: impl Machine + 'static) {
        let state = Rc::clone(&self.state);
        let mut state = state.borrow_mut();
        state.moved = true;
        state.new_threads.push(Box::pin(async move {
            drive_async(machine, &mut self).await;
            self.record(self.submitted, Fate::HandedBack);
        }));
    }

    fn record(&self, tasks: impl IntoIterator<Item = usize>, fate: Fate) {
        for task in tasks {
            self.state().fates[task].push(fate);
        }
    }

    async fn wait<T>(&self, mut look: impl FnMut(&mut State) -> Option<T>) -> T {
        let found = poll_fn(|_| look(&mut self.state()).map_or(Poll::Pending, Poll::Ready)).await;
        self.state().moved = true;
        found
    }
}

impl Host for Call {
    fn load(&mut self) -> (Ctl, Sizes) {
        let State { ctl, sizes, .. } = *self.state();
        self.loaded_sizes = Some(sizes);
        (ctl, sizes)
    }

    fn compare_exchange(&mut self, current: Ctl, new: Ctl) -> bool {
        // No other thread runs between a load and its swap.
        assert_eq!(mem::replace(&mut self.state().ctl, new), current);
        true
    }

    fn push(&mut self, admit: Admit) -> Push {
        let task = self.submitted.take().unwrap();
        let (answer, left_over) = self.state().queue.push(task, admit);
        match answer {
            Push::Queued | Push::Displaced => self.record(left_over, Fate::Displaced),
            Push::Full | Push::Closed => self.submitted = left_over,
        }
        answer
    }

    fn announce(&mut self) {
        self.state().queue.announce();
    }

    fn withdraw(&mut self) {
        self.state().queue.withdraw();
    }

    fn peek(&mut self) -> Peek {
        let state = self.state();
        match state.queue.occupancy().peek() {
            Peek::Backlog if state.fault == Some(Fault::PeekHidesBacklog) => Peek::Covered,
            answer => answer,
        }
    }

    fn close(&mut self) {
        self.state().queue.close();
    }

    fn drain(&mut self) {
        let tasks = self.state().queue.drain();
        self.record(tasks, Fate::HandedBack);
    }

    fn wake(&mut self) {}

    fn spawn(&mut self, start: Start) -> Spawn {
        let State {
            refuse_spawns,
            fault,
            ..
        } = *self.state();
        if refuse_spawns {
            self.state().has_refused = true;
            let hidden = fault == Some(Fault::RefusalKeepsCount);
            return if hidden {
                Spawn::Started
            } else {
                Spawn::Refused
            };
        }
        let mut worker = Self::new(&self.state);
        worker.current = self.submitted.take_if(|_| start == Start::WithTask);
        worker.start(RunWorker::new(start));
        Spawn::Started
    }

    fn on_terminated(&mut self) {
        self.state().hook_runs += 1;
    }
}

impl AsyncHost for Call {
    async fn take(&mut self, patience: Patience) -> Take {
        let began = self.state().keep_alives;
        let look = |state: &mut State| {
            let resized = self.loaded_sizes != Some(state.sizes);
            let patience = if resized { Patience::Poll } else { patience };
            state.queue.try_take(patience, state.keep_alives > began)
        };
        let answer;
        (answer, self.current) = self.wait(look).await;
        answer
    }

    async fn wait_for_room(&mut self, until: Until) -> Wait {
        self.wait(|state| {
            let seen = Seen::new(state.ctl, state.sizes);
            (!state.queue.keeps_waiting(until, seen)).then_some(Wait::Retry)
        })
        .await
    }

    async fn run_task(&mut self) -> Run {
        let task = self.current.take().unwrap();
        self.record([task], Fate::Started);
        self.wait(|state| {
            state.fates[task]
                .contains(&Fate::Ended)
                .then_some(Run::Completed)
        })
        .await
    }
}

//! Strategies, limits, shrinking and replay.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use ctlpool_sim::FailureKind::{BlockedOutside, Deadlock, Incomplete, Panic, StaleSchedule};
use ctlpool_sim::sync::Mutex;
use ctlpool_sim::sync::atomic::AtomicUsize;
use ctlpool_sim::{Sim, control, thread};

use crate::{assert_says, every_schedule, fails, outcomes};

/// Two threads each write their letter three times.
fn interleaving() -> String {
    let text = Mutex::new(String::new());
    let write = |letter| (0..3).for_each(|_| text.lock().unwrap().push(letter));
    thread::scope(|scope| {
        scope.spawn(|| write('b'));
        write('a');
    });
    text.into_inner().unwrap()
}

fn lost_update() {
    let count = AtomicUsize::new(0);
    let add = || (0..4).for_each(|_| count.store(count.load(SeqCst) + 1, SeqCst));
    thread::scope(|scope| {
        scope.spawn(add);
        scope.spawn(add);
        add();
    });
    assert_eq!(count.into_inner(), 12);
}

#[test]
fn an_exhaustive_search_finds_every_order_within_its_bound() {
    let orders = |bound| outcomes(Sim::new().exhaustive(bound), interleaving);
    assert_eq!(orders(0), ["aaabbb"]);
    assert_eq!(orders(1), ["aaabbb", "aabbba", "abbbaa", "bbbaaa"]);
    // There are 6!/(3!3!) in all.
    assert_eq!(orders(6).len(), 20);
}

#[test]
fn threads_that_share_nothing_take_one_execution() {
    for (bound, threads, steps) in [(usize::MAX, 3, 4), (2, 3, 1_500), (0, 30, 10)] {
        let report = Sim::new().exhaustive(bound).executions(10).check(move || {
            let counters: Vec<_> = (0..threads).map(|_| AtomicUsize::new(0)).collect();
            thread::scope(|scope| {
                for counter in &counters {
                    scope.spawn(|| (0..steps).for_each(|_| _ = counter.fetch_add(1, SeqCst)));
                }
            });
        });
        assert_eq!(report.to_string(), "1 execution passed: every schedule");
    }
}

#[test]
fn the_default_search_finds_one_reader_between_two_writes_in_a_crowd() {
    for seed in 0..3 {
        fails(Sim::new().seed(seed), Panic, || {
            let halves = [AtomicUsize::new(0), AtomicUsize::new(0)];
            thread::scope(|scope| {
                for _ in 0..99 {
                    scope.spawn(|| halves.iter().for_each(|half| half.store(1, SeqCst)));
                }
                scope.spawn(|| assert!(halves[0].load(SeqCst) <= halves[1].load(SeqCst)));
            });
        });
    }
}

#[test]
fn the_default_search_finds_a_read_late_in_a_long_run() {
    fails(Sim::new(), Panic, || {
        let progress = AtomicUsize::new(0);
        thread::scope(|scope| {
            scope.spawn(|| (0..100).for_each(|_| _ = progress.fetch_add(1, SeqCst)));
            assert_ne!(progress.load(SeqCst), 99);
        });
    });
}

#[test]
fn a_long_program_gets_hundreds_of_executions() {
    let report = Sim::new().time_limit(Duration::MAX).check(|| {
        let count = AtomicUsize::new(0);
        (0..12_000).for_each(|_| _ = count.fetch_add(1, SeqCst));
    });
    assert_eq!(report.executions(), 300);
}

#[test]
fn a_random_search_finds_every_order_of_a_small_program() {
    assert_eq!(
        outcomes(Sim::new().executions(2_000), interleaving).len(),
        20
    );
}

#[test]
fn a_seed_fixes_the_schedules() {
    let sample = |seed| outcomes(Sim::new().executions(6).seed(seed), interleaving);
    assert_eq!(sample(1), sample(1));
    assert_ne!(sample(1), sample(2));
}

#[test]
fn the_report_counts_the_executions() {
    let report = Sim::new().executions(37).check(|| drop(interleaving()));
    assert_eq!((report.executions(), report.is_exhaustive()), (37, false));
    let report = every_schedule()
        .executions(5)
        .check(|| _ = control::choose(5));
    assert_eq!((report.executions(), report.is_exhaustive()), (5, true));
}

#[test]
fn a_search_that_is_cut_short_is_incomplete() {
    let kind = |sim: Sim| {
        sim.run(|| _ = control::choose(usize::MAX))
            .unwrap_err()
            .kind()
    };
    assert_eq!(kind(every_schedule().executions(5)), Incomplete);
    assert_eq!(kind(Sim::new().executions(0)), Incomplete);
    let endless = every_schedule()
        .time_limit(Duration::from_millis(1))
        .run(|| {
            control::choose(usize::MAX);
        });
    assert_eq!(endless.unwrap_err().kind(), Incomplete);
}

#[test]
fn a_program_that_changes_between_executions_is_not_called_exhausted() {
    let runs = std::sync::atomic::AtomicUsize::new(0);
    let failure = every_schedule().run(move || _ = control::choose(2 + runs.fetch_add(1, SeqCst)));
    assert_says(
        &failure.unwrap_err(),
        &["incomplete", "other steps under the same choices"],
    );
}

#[test]
fn a_failure_shrinks_to_the_preemptions_that_it_needs() {
    for seed in 0..5 {
        let failure = fails(Sim::new().seed(seed), Panic, lost_update);
        assert_says(&failure, &["This schedule has 1 preemption."]);
        assert!(failure.schedule().len() < 24, "{failure}");
    }
}

#[test]
fn a_schedule_is_the_same_on_every_machine() {
    let replay = |schedule| Sim::new().replay(schedule).run(lost_update).unwrap_err();
    let found = Sim::new().run(lost_update).unwrap_err();
    assert_eq!(found.schedule(), "20000000x1nzjzyrhc032");
    assert_eq!(replay(" \"20000000X1NZJZYRHC032\"\n").kind(), Panic);
}

#[test]
fn a_schedule_that_does_not_fit_is_stale() {
    let schedule = fails(Sim::new(), Panic, lost_update).schedule().to_owned();
    let programs: [fn(); 4] = [
        || {},
        || drop(interleaving()),
        || (0..100).for_each(|_| drop(interleaving())),
        || panic!("another bug"),
    ];
    for program in programs {
        let failure = Sim::new().replay(&schedule).run(program).unwrap_err();
        assert_eq!(failure.kind(), StaleSchedule, "{failure}");
    }
    for text in [
        "",
        "?",
        "zzzzzzzzzzzzzzzzzzzzzzzz0",
        // The same schedule, as an earlier version printed it.
        "1000x1nzjzyrhc032",
        &schedule[..schedule.len() - 1],
    ] {
        let failure = Sim::new().replay(text).run(lost_update).unwrap_err();
        assert_eq!(failure.kind(), StaleSchedule, "{failure}");
    }
}

#[test]
fn any_bytes_choose_one_execution() {
    assert_eq!(Sim::new().bytes(&[]).check(lost_update).executions(), 1);
    let mut rng = fastrand::Rng::with_seed(0);
    let found = (0..50).find_map(|_| {
        let bytes: Vec<u8> = (0..20).map(|_| rng.u8(..)).collect();
        Sim::new().bytes(&bytes).run(lost_update).err()
    });
    fails(
        Sim::new().replay(found.unwrap().schedule()),
        Panic,
        lost_update,
    );
}

#[test]
fn a_deadlock_names_each_wait_and_its_holder() {
    const LINE: u32 = line!();
    let failure = fails(Sim::new(), Deadlock, || {
        let left = Mutex::new(());
        let right = Mutex::new(());
        thread::scope(|scope| {
            scope.spawn(|| drop((right.lock(), left.lock())));
            drop((left.lock(), right.lock()));
        });
    });
    let at = |offset| format!("{}:{}", file!(), LINE + offset);
    let (right, theirs, mine) = (at(3), at(5), at(6));
    let wait = format!(
        "main waits in `lock` at {mine} for the Mutex made at {right}, held by thread 1 since {theirs}"
    );
    assert_says(&failure, &[&wait, "held by main", failure.schedule()]);
}

#[test]
fn a_wait_on_a_std_channel_is_blocked_outside() {
    let failure = Sim::new().time_limit(Duration::from_secs(2)).run(|| {
        let (sender, receiver) = std::sync::mpsc::channel();
        thread::spawn(move || sender.send(()));
        thread::yield_now();
        receiver.recv().unwrap();
    });
    let failure = failure.unwrap_err();
    assert_eq!(failure.kind(), BlockedOutside);
    assert_says(
        &failure,
        &["ctlpool_sim::sync", "main is stuck, after `yield_now` at"],
    );
}

#[test]
fn a_stop_passes_with_threads_still_blocked() {
    let report = every_schedule().check(|| {
        thread::spawn(thread::park);
        control::choose(3);
        control::stop();
    });
    assert_eq!(report.executions(), 3);
}

#[test]
fn a_simulated_thread_has_room_for_large_frames() {
    Sim::new().executions(1).check(|| {
        thread::spawn(|| _ = std::hint::black_box(&mut [0_u8; 3 << 20]));
    });
}

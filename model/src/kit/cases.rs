//! Which cases the kit runs, from the simplest up, so that a violation has a short story.

use super::case::{Case, Schedules};
use super::clause::Clause::*;
use super::trial::{Trial, Verdict};
use super::{features, life, lifecycle, queue, races, real_time, waits, word, workers};

fn one_thread(run: impl Fn(&Trial) -> Verdict + Send + Sync + 'static) -> Case {
    Case::new(Schedules::Sample(1), run)
}

fn threads(run: fn(&Trial) -> Verdict) -> Case {
    Case::new(Schedules::Sample(4), run)
}

/// Fixed sequences of calls, for wrong answers and for wake-ups that are always missing.
fn sequences() -> impl Iterator<Item = Case> {
    let word = [
        one_thread(word::loads_see_stores),
        one_thread(word::only_the_current_word_is_swapped),
    ];
    let queue = (1..=48).map(|length| one_thread(move |it| queue::short_sequences(it, length)));
    word.into_iter().chain(queue).chain([
        one_thread(queue::a_long_queue),
        threads(waits::pushes_and_closure_wake_takers).needing(WakeTakers),
        threads(waits::a_resize_wakes_takers).needing(WakeOnResize),
        threads(waits::a_resize_stops_a_take_from_beginning).needing(WakeOnResize),
        threads(waits::submitters_are_woken).needing(WakeSubmitters),
        threads(waits::only_keep_alive_times_out).needing(Patience),
        threads(workers::tasks_may_call_back).needing(OutsideLocks),
        threads(workers::a_started_worker_runs).needing(WorkerRuns),
        threads(workers::a_refusal_changes_nothing).needing(CountReturned),
        threads(workers::a_rescuer_has_two_slots).needing(CountReturned),
        threads(workers::panics_are_caught).needing(PanicContained),
    ])
}

/// The same for the provided methods.
fn feature_sequences() -> [Case; 8] {
    use features::*;
    [
        one_thread(a_lone_worker_exceeds_the_bound).needing(NoGridlock),
        one_thread(a_claim_takes_its_own_task).needing(ClaimOnce),
        one_thread(only_an_idle_pool_closes).needing(CloseIfIdle),
        one_thread(owed_tasks_pass_until_the_pool_stops).needing(OwedTasks),
        one_thread(deferrals_delay_the_end).needing(Deferrals),
        one_thread(holds_delay_the_end).needing(Holds),
        threads(a_worker_has_a_hold)
            .needing(Holds)
            .needing(WorkerRuns),
        one_thread(a_refused_worker_has_no_hold)
            .needing(Holds)
            .needing(CountReturned),
    ]
}

pub(super) fn on_real_threads() -> impl Iterator<Item = Case> {
    sequences().chain(feature_sequences()).chain([
        threads(word::racing_swaps_all_count),
        threads(word::loads_are_not_torn),
        threads(queue::a_take_ends_in_one_action),
        threads(waits::a_push_races_with_falling_asleep).needing(WakeTakers),
        threads(waits::room_races_with_falling_asleep).needing(WakeSubmitters),
        threads(lifecycle::every_task_has_one_fate).needing(WorkerRuns),
    ])
}

pub(super) fn on_simulated_threads() -> impl Iterator<Item = Case> {
    sequences()
        .chain([threads(workers::displaced_tasks_may_call_back).needing(OutsideLocks)])
        .chain(races::all().map(Case::from))
        .chain(feature_sequences())
        .chain(races::of_features().map(Case::from))
        .chain(life::all().map(Case::from))
        .chain(real_time::all())
}

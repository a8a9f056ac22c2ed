//! Checks of the word and the sizes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use ctlpool_core::{Ctl, Growth, RunState};

use super::clause::Clause::{AtomicCas, OneInstant};
use super::rig::{ctl, sizes, update};
use super::subject::Setup;
use super::trial::{Trial, Verdict};

pub(super) fn loads_see_stores(trial: &Trial) -> Verdict {
    trial.awaiting(OneInstant, "a load");
    for growth in [Growth::QueueFirst, Growth::ThreadsFirst] {
        let first = sizes(2, 5).with_growth(growth);
        let rig = trial.rig(Setup {
            sizes: first,
            ..Setup::plain()
        });
        let load = || rig.with(|host| host.load());
        OneInstant.requires("the first load", load(), (Ctl::INITIAL, first))?;

        let second = sizes(0, Ctl::CAPACITY)
            .with_growth(growth)
            .with_core_timeout(true);
        rig.store_sizes(second);
        OneInstant.requires("a load after new sizes", load(), (Ctl::INITIAL, second))?;
    }
    Ok(())
}

pub(super) fn only_the_current_word_is_swapped(trial: &Trial) -> Verdict {
    use RunState::{Running, Shutdown, Stop, Terminated, Tidying};
    let rig = trial.rig(Setup::plain());
    let life = [
        ctl(Running, 0),
        ctl(Running, 1),
        ctl(Running, Ctl::CAPACITY),
        ctl(Shutdown, Ctl::CAPACITY),
        ctl(Shutdown, 1),
        ctl(Stop, 1),
        ctl(Stop, 0),
        ctl(Tidying, 0),
        ctl(Terminated, 0),
    ];
    for (&old, &new) in life.iter().zip(&life[1..]) {
        trial.awaiting(
            AtomicCas,
            format!("a lone swap of {old:?} for {new:?} to win"),
        );
        rig.with(|host| trial.until(|| host.load().0 == old && host.compare_exchange(old, new)))?;
        AtomicCas.requires("the word after a swap that won", rig.word(), new)?;

        let won = rig.with(|host| host.compare_exchange(old, ctl(Terminated, 0)));
        let what = format!("a swap from {old:?} when the word is {new:?}, and the word after it");
        AtomicCas.requires(what, (won, rig.word()), (false, new))?;
    }
    Ok(())
}

pub(super) fn racing_swaps_all_count(trial: &Trial) -> Verdict {
    trial.awaiting(AtomicCas, "one of two racing swaps to win");
    let rig = trial.rig(Setup::plain());
    let wins = Arc::new(AtomicU32::new(0));
    let add = |times| {
        let (rig, wins) = (rig.clone(), Arc::clone(&wins));
        move || {
            let one_more =
                |word: Ctl| ctl(RunState::Running, (word.worker_count() + 1) & Ctl::CAPACITY);
            rig.with(|host| (0..times).for_each(|_| update(host, one_more)));
            wins.fetch_add(times, SeqCst);
            Ok(())
        }
    };
    trial.contend(add(16), add(1))?;
    let what = "the count after two threads raced to add 1 with each swap that won";
    AtomicCas.requires(
        what,
        rig.word().worker_count(),
        wins.load(SeqCst) & Ctl::CAPACITY,
    )
}

pub(super) fn loads_are_not_torn(trial: &Trial) -> Verdict {
    trial.awaiting(OneInstant, "loads that race with stores");
    let rig = trial.rig(Setup::plain());
    let reader = rig.clone();
    let read = move || {
        reader.with(|host| {
            (0..16).try_for_each(|_| {
                let (word, sizes) = host.load();
                let (count, max) = (word.worker_count(), sizes.max());
                if count + 1 == max || count == max {
                    return Ok(());
                }
                Err(OneInstant.broken(format!(
                    "a load returned count {count} with max {max}, but max was always the count or one more"
                )))
            })
        })
    };
    let mut count = 0;
    trial.contend(read, || {
        // Two rounds, so that a torn load shows whichever half it reads first.
        for _ in 0..2 {
            count += 1;
            rig.set_word(RunState::Running, count);
            rig.store_sizes(sizes(1, count + 1));
        }
        Ok(())
    })
}

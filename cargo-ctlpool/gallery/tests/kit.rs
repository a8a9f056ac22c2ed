//! The embedders' kit on hosts that take their locks from std, and on the kit's planted bugs.

#[path = "../../../model/tests/core_host/minimal.rs"]
#[allow(dead_code)]
mod minimal;
#[path = "../../../model/tests/kit/planted.rs"]
#[allow(dead_code)]
mod planted;

use std::sync::{self as sys, Arc};
use std::{io, thread};

use ctlpool_core::{RunWorker, Sizes, drive};
use ctlpool_model::kit::{Body, Kept, Kit, Subject, Task};
use minimal::{Call, Pool, Worker};
use planted::{Twist, kit};

struct UnderTest(Arc<Pool>);

impl Subject for UnderTest {
    fn call(&self, task: Option<Task>, body: Body<'_>) -> Kept {
        let mut call = Call::new(&self.0, task);
        body(&mut call);
        Kept {
            submitted: call.submitted,
            drained: call.drained,
        }
    }

    fn store_sizes(&self, sizes: Sizes) {
        self.0.lock().sizes = sizes;
    }
}

#[test]
fn a_host_on_std_passes() {
    let kit = Kit::new(|setup| {
        let spawner = move |worker: Worker| {
            if setup.spawns_fail {
                return Err(io::Error::other("no more threads"));
            }
            let life = RunWorker::new(worker.start);
            thread::Builder::new()
                .spawn(move || drive(life, &mut worker.into_host()))
                .map(drop)
        };
        UnderTest(Pool::new(
            setup.sizes,
            setup.capacity,
            setup.keep_alive,
            spawner,
        ))
    });
    println!("{}", kit.explore().unwrap());
}

/// Under the command, the locks of these hosts are std's too. A bug may break several clauses, and a
/// sample of the schedules need not come upon the listed one first.
macro_rules! planted_bugs {
    ($($test:ident: $twist:ident breaks $clause:ident,)*) => {
        $(#[test]
        fn $test() {
            let kit = kit(Twist::$twist);
            let violation = kit.explore().expect_err("the kit passed a broken host");
            assert!(violation.is_conclusive, "{violation}");
            assert_eq!(kit.replay(&violation.schedule.unwrap()).unwrap_err().clause, violation.clause);
        })*
    };
}

include!("../../../model/tests/kit/planted_bugs.rs");

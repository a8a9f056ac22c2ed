// The pool's modules as they ship, all but `sys`. They name each other by `crate::`, so a harness
// includes this list at its root.

macro_rules! shipped {
    ($($module:item)*) => {$(
        #[allow(dead_code, reason = "no model uses all of it")]
        $module
    )*};
}

shipped! {
    #[path = "../../../pool/src/builder.rs"] mod builder;
    #[path = "../../../pool/src/cell.rs"] mod cell;
    #[path = "../../../pool/src/closure.rs"] mod closure;
    #[path = "../../../pool/src/config.rs"] mod config;
    #[path = "../../../pool/src/context.rs"] mod context;
    #[path = "../../../pool/src/control.rs"] mod control;
    #[path = "../../../pool/src/error.rs"] mod error;
    #[path = "../../../pool/src/handle.rs"] mod handle;
    #[path = "../../../pool/src/host.rs"] mod host;
    #[path = "../../../pool/src/hot_path.rs"] mod hot_path;
    #[path = "../../../pool/src/interrupt.rs"] mod interrupt;
    #[path = "../../../pool/src/invoke/mod.rs"] mod invoke;
    #[path = "../../../pool/src/lifecycle.rs"] mod lifecycle;
    #[path = "../../../pool/src/observe/mod.rs"] mod observe;
    #[path = "../../../pool/src/pool.rs"] mod pool;
    #[path = "../../../pool/src/queue/mod.rs"] mod queue;
    #[path = "../../../pool/src/run.rs"] mod run;
    #[path = "../../../pool/src/scope.rs"] mod scope;
    #[path = "../../../pool/src/shared.rs"] mod shared;
    #[path = "../../../pool/src/stats.rs"] mod stats;
    #[path = "../../../pool/src/submit.rs"] mod submit;
    #[path = "../../../pool/src/task.rs"] mod task;
    #[path = "../../../pool/src/task_handle.rs"] mod task_handle;
    #[path = "../../../pool/src/threads.rs"] mod threads;
    #[path = "../../../pool/src/unwind.rs"] mod unwind;
    #[path = "../../../pool/src/wait.rs"] mod wait;
    #[path = "../../../pool/src/worker.rs"] mod worker;
}

//! Programs that the compiler must refuse.
//!
//! Each has a twin that differs in one line and must run, so no typo or renamed item can be the
//! reason for the refusal. The compiler's wording is not compared. Its error code is, on nightly,
//! which `ci/sanitize` uses.

macro_rules! refused {
    (
        $name:ident, $code:literal,
        $before:literal, good: $good:literal, bad: $bad:literal, $after:literal
    ) => {
        /// ```
        /// let pool = ctlpool::ThreadPool::single();
        #[doc = concat!($before, $good, $after)]
        /// ```
        #[doc = concat!("```compile_fail,", $code)]
        /// let pool = ctlpool::ThreadPool::single();
        #[doc = concat!($before, $bad, $after)]
        /// ```
        mod $name {}
    };
}

refused!(a_task_borrows_a_local_of_the_body, "E0373",
    "pool.scope(|scope| { let local = 1;",
    good: "scope.execute(move || assert_eq!(local, 1)).unwrap();",
    bad: "scope.execute(|| assert_eq!(local, 1)).unwrap();",
    "});");

refused!(a_task_borrows_a_local_of_another_task, "E0373",
    "pool.scope(|scope| scope.execute(|| { let local = 1;",
    good: "scope.execute(move || assert_eq!(local, 1)).unwrap();",
    bad: "scope.execute(|| assert_eq!(local, 1)).unwrap();",
    "}).unwrap());");

// Lifetime errors of this kind have no code.
refused!(a_handle_is_returned_from_the_scope, "",
    "let _ = pool.scope(|scope| { let handle = scope.submit(|| 1).unwrap();",
    good: "handle.join()",
    bad: "handle",
    "});");

refused!(a_handle_is_stored_outside_the_scope, "E0521",
    "let mut kept = None; pool.scope(|scope| { let handle = scope.submit(|| 1).unwrap();",
    good: "kept = Some(handle.join());",
    bad: "kept = Some(handle);",
    "});");

refused!(the_scope_is_given_to_a_detached_task, "E0521",
    "pool.scope(|scope| { let nested = move || scope.execute(|| ()).unwrap();",
    good: "scope.execute(nested).unwrap();",
    bad: "pool.execute(nested).unwrap();",
    "});");

refused!(the_scopes_lifetime_shrinks, "",
    "fn shrink<'short, 'long: 'short>(scope: &'short ctlpool::Scope<'long, 'long>) ->",
    good: "&'short ctlpool::Scope<'long, 'long>",
    bad: "&'short ctlpool::Scope<'short, 'long>",
    "{ scope }");

refused!(two_tasks_borrow_mutably, "E0499",
    "let (mut a, mut b) = (0, 0); pool.scope(|scope| { scope.execute(|| a += 1).unwrap();",
    good: "scope.execute(|| b += 1).unwrap();",
    bad: "scope.execute(|| a += 1).unwrap();",
    "});");

refused!(a_scoped_task_is_not_send, "E0277",
    "let shared =",
    good: "std::sync::Arc::new(1);",
    bad: "std::rc::Rc::new(1);",
    "pool.scope(|scope| scope.execute(|| drop(shared)).unwrap());");

refused!(a_scoped_result_is_not_send, "E0277",
    "let task = ||",
    good: "std::sync::Arc::new(1);",
    bad: "std::rc::Rc::new(1);",
    "pool.scope(|scope| drop(scope.submit(task)));");

refused!(a_plain_task_borrows, "E0373",
    "let local = 1;",
    good: "pool.execute(move || assert_eq!(local, 1)).unwrap();",
    bad: "pool.execute(|| assert_eq!(local, 1)).unwrap();",
    "");

//! Thread-locals that a checker can give to each of its threads.

#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::thread::LocalKey;

/// Declares a thread-local as a function that lends it to a closure. It has no destructor, so it
/// stays usable from the destructors of the user's thread-locals.
macro_rules! per_thread {
    ($(#[$doc:meta])* $visibility:vis fn $name:ident: $type:ty = $init:expr;) => {
        $(#[$doc])*
        #[inline(always)]
        $visibility fn $name<R>(access: impl FnOnce(&$type) -> R) -> R {
            use std::mem::ManuallyDrop;
            std::thread_local!(static VALUE: ManuallyDrop<$type> = const { ManuallyDrop::new($init) });
            #[cfg(feature = "checker")]
            if let Some(checker) = $crate::sync::checker::installed() {
                static KEY: u8 = 0;
                let own = checker.local((&raw const KEY).addr(), || std::rc::Rc::<$type>::new($init));
                return access(own.downcast_ref().expect("a key has one type"));
            }
            $crate::sync::local::lend(&VALUE, access)
        }
    };
}
pub(crate) use per_thread;

/// `key.with(access)`. That is not inlined for a closure of any size, which would cost every task
/// several calls.
#[inline(always)]
pub(crate) fn lend<T, R>(
    key: &'static LocalKey<ManuallyDrop<T>>,
    access: impl FnOnce(&T) -> R,
) -> R {
    let value: *const T = key.with(|value| &raw const **value);
    // SAFETY: a thread-local without a destructor lives as long as its thread, and `access` cannot keep
    // the reference.
    access(unsafe { &*value })
}

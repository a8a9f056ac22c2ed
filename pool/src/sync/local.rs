//! Thread-locals that a checker can give to each of its threads.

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
            VALUE.with(|value| access(value))
        }
    };
}
pub(crate) use per_thread;

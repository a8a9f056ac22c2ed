//! The functions of libc that the linker sends to the runtime.
//!
//! On a thread that belongs to no execution, each calls libc's own.

/// Exports wrappers, whose bodies run only on a thread that belongs to an execution.
macro_rules! wrap {
    ($(fn $name:ident($($arg:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        export! {
            concat!("__wrap_", stringify!($name)) => fn($($arg: $type),*) $(-> $result)? {
                if !$crate::runtime::run::is_controlled() {
                    return libc::$name($($arg),*);
                }
                $body
            }
        }
    )*};
}

mod allocation;
mod descriptors;
mod environment;
mod futex;
mod io;
mod outside;
mod pthread;
mod sockets;

pub use descriptors::Descriptors;
pub use environment::Environment;

fn errno() -> i32 {
    std::io::Error::last_os_error().raw_os_error().unwrap_or(0)
}

fn set_errno(error: i32) {
    // SAFETY: it is the address of this thread's `errno`.
    unsafe { *libc::__errno_location() = error };
}

/// Sets `errno`, and returns -1.
fn fail<T: From<i8>>(error: i32) -> T {
    set_errno(error);
    T::from(-1)
}

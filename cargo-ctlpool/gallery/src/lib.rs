//! What the gallery's tests share.

/// Makes two tests of each function: `bug` calls it with false, and `repaired` with true.
#[macro_export]
macro_rules! pairs {
    ($($program:ident),* $(,)?) => {$(
        mod $program {
            #[test]
            fn bug() {
                super::$program(false);
            }

            #[test]
            fn repaired() {
                super::$program(true);
            }
        }
    )*};
}

/// Runs two closures on threads of their own.
pub fn both<A: Send, B: Send>(
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    std::thread::scope(|scope| {
        let (a, b) = (scope.spawn(a), scope.spawn(b));
        (a.join().unwrap(), b.join().unwrap())
    })
}

/// A value that threads share with no protection.
pub struct Racy<T>(std::cell::UnsafeCell<T>);

unsafe impl<T> Sync for Racy<T> {}
unsafe impl<T> Send for Racy<T> {}

impl<T: Copy> Racy<T> {
    pub const fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    pub fn get(&self) -> T {
        unsafe { *self.0.get() }
    }

    pub fn set(&self, value: T) {
        unsafe { *self.0.get() = value }
    }
}

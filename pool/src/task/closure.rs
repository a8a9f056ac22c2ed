//! A `Box<dyn FnOnce() + Send>` that does not allocate for captures of up to three words.

#![allow(unsafe_code)]

use std::mem::{ManuallyDrop, MaybeUninit};

/// Any bytes, with padding and provenance intact.
type Word = MaybeUninit<*mut ()>;
type Storage = [Word; 3];

/// Invariant: `storage` holds a live value of the `FnOnce() + Send + 'static` type that `vtable`
/// was made for.
pub(crate) struct Closure {
    vtable: &'static Vtable,
    storage: Storage,
}

/// Each function moves the value out of its arguments. They are words, not a pointer, so that they
/// travel in registers.
struct Vtable {
    call: unsafe fn(Word, Word, Word),
    drop: unsafe fn(Word, Word, Word),
}

// SAFETY: the stored value is `Send`, by the invariant.
unsafe impl Send for Closure {}
// SAFETY: no method takes `&self`, so a shared reference gives no access to the stored value.
unsafe impl Sync for Closure {}

impl Closure {
    #[inline]
    pub(crate) fn new<F: FnOnce() + Send + 'static>(body: F) -> Self {
        if size_of::<F>() <= size_of::<Storage>() && align_of::<F>() <= align_of::<Storage>() {
            // SAFETY: it fits, by the test above.
            unsafe { Self::store(body) }
        } else {
            // SAFETY: a box of a sized type is one pointer.
            unsafe { Self::store(Box::new(body)) }
        }
    }

    /// # Safety
    ///
    /// The size and alignment of `F` are at most those of [`Storage`].
    #[inline]
    unsafe fn store<F: FnOnce() + Send + 'static>(body: F) -> Self {
        let mut storage: Storage = [Word::uninit(); 3];
        // SAFETY: the caller promises that `storage` has the size and alignment for an `F`.
        unsafe { storage.as_mut_ptr().cast::<F>().write(body) };
        let vtable = &const {
            Vtable {
                // SAFETY: by the invariant the words are an `F`, and callers do not use them again.
                call: |a, b, c| unsafe { [a, b, c].as_ptr().cast::<F>().read()() },
                // SAFETY: as for `call`.
                drop: |a, b, c| drop(unsafe { [a, b, c].as_ptr().cast::<F>().read() }),
            }
        };
        Self { vtable, storage }
    }

    #[inline(always)]
    pub(crate) fn call(self) {
        let this = ManuallyDrop::new(self);
        let [a, b, c] = this.storage;
        // SAFETY: the value is live, and `ManuallyDrop` keeps it from being dropped a second time,
        // also if the call unwinds.
        unsafe { (this.vtable.call)(a, b, c) }
    }
}

impl Drop for Closure {
    fn drop(&mut self) {
        let [a, b, c] = self.storage;
        // SAFETY: the value is live, since `call` never gets here, and this is its last use.
        unsafe { (self.vtable.drop)(a, b, c) }
    }
}

//! A `Box<dyn FnOnce() + Send>` that does not allocate for captures of up to three words.

#![allow(unsafe_code)]

use std::mem::{ManuallyDrop, MaybeUninit};

type Storage = MaybeUninit<[*mut (); 3]>;

/// Invariant: `storage` holds a live value of the `FnOnce() + Send + 'static` type that `vtable`
/// was made for.
pub(crate) struct Closure {
    vtable: &'static Vtable,
    storage: Storage,
}

/// Each function ends the life of the value behind its argument.
struct Vtable {
    call: unsafe fn(*mut Storage),
    drop: unsafe fn(*mut Storage),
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
        let mut storage = Storage::uninit();
        // SAFETY: the caller promises that `storage` has the size and alignment for an `F`.
        unsafe { storage.as_mut_ptr().cast::<F>().write(body) };
        let vtable = &const {
            Vtable {
                // SAFETY: the invariant says that an `F` is there, and callers do not use it again.
                call: |storage| unsafe { storage.cast::<F>().read()() },
                // SAFETY: as for `call`.
                drop: |storage| unsafe { storage.cast::<F>().drop_in_place() },
            }
        };
        Self { vtable, storage }
    }

    #[inline]
    pub(crate) fn call(self) {
        let mut this = ManuallyDrop::new(self);
        // SAFETY: the value is live, and `ManuallyDrop` keeps it from being dropped a second time,
        // also if the call unwinds.
        unsafe { (this.vtable.call)(&raw mut this.storage) }
    }
}

impl Drop for Closure {
    fn drop(&mut self) {
        // SAFETY: the value is live, since `call` never gets here, and this is its last use.
        unsafe { (self.vtable.drop)(&raw mut self.storage) }
    }
}

//! A `Box<dyn FnOnce() + Send>` that does not allocate for captures of up to three words.

#![allow(unsafe_code)]

use std::mem::{ManuallyDrop, MaybeUninit};

use super::name::{Name, name_of};
use super::spill::Spilled;

/// Any bytes, with padding and provenance intact.
type Word = MaybeUninit<*mut ()>;
type Storage = [Word; 3];

/// Invariant: `storage` holds a live value of the `FnOnce() + Send` type that `vtable` was made for.
pub(crate) struct Closure {
    vtable: &'static Vtable,
    storage: Storage,
}

/// Each function moves the value out of its arguments. They are words, not a pointer, so that they
/// travel in registers.
struct Vtable {
    call: unsafe fn(Word, Word, Word),
    drop: unsafe fn(Word, Word, Word),
    name: Name,
}

// SAFETY: the stored value is `Send`, by the invariant.
unsafe impl Send for Closure {}
// SAFETY: a shared reference gives no access to the stored value.
unsafe impl Sync for Closure {}

impl Closure {
    /// It has the name of `N`.
    #[inline]
    pub(crate) fn new<N>(body: impl FnOnce() + Send + 'static) -> Self {
        // SAFETY: it borrows nothing.
        unsafe { Self::borrowing::<N, _>(body) }
    }

    /// # Safety
    ///
    /// What `body` borrows lasts until the closure has been called or dropped.
    #[inline]
    pub(crate) unsafe fn borrowing<N, F: FnOnce() + Send>(body: F) -> Self {
        let fits = size_of::<F>() <= size_of::<Storage>() && align_of::<F>() <= align_of::<Word>();
        // SAFETY: the caller answers for the borrows, and what is stored fits: a `Spilled` is two words, and a
        // box one.
        unsafe {
            if fits {
                return Self::store::<N, _>(body);
            }
            match Spilled::new(body) {
                Ok(body) => Self::store::<N, _>(move || body.into_inner()()),
                Err(body) => Self::store::<N, _>(Box::new(body)),
            }
        }
    }

    /// # Safety
    ///
    /// `F` fits the storage, and what it borrows outlasts its use.
    #[inline(always)]
    unsafe fn store<N, F: FnOnce() + Send>(body: F) -> Self {
        let mut storage: Storage = [Word::uninit(); 3];
        // SAFETY: the caller promises the room for an `F`.
        unsafe { storage.as_mut_ptr().cast::<F>().write(body) };
        let vtable = &const {
            Vtable {
                // SAFETY: by the invariant the words are an `F`, and callers do not use them again.
                call: |a, b, c| unsafe { [a, b, c].as_ptr().cast::<F>().read()() },
                // SAFETY: as for `call`.
                drop: |a, b, c| drop(unsafe { [a, b, c].as_ptr().cast::<F>().read() }),
                name: name_of::<N>(),
            }
        };
        Self { vtable, storage }
    }

    #[inline(always)]
    pub(super) fn name(&self) -> Name {
        self.vtable.name
    }

    #[inline(always)]
    pub(super) fn call(self) {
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

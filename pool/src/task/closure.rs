//! A `Box<dyn FnOnce() + Send>` that does not allocate for captures of up to three words.
//!
//! That of a scope's member gives the first word to its [`Member`].

#![allow(unsafe_code)]

use std::mem::{ManuallyDrop, MaybeUninit};

use super::latch::Member;
use super::spill::Spilled;

/// Any bytes, with padding and provenance intact.
type Word = MaybeUninit<*mut ()>;
type Storage = [Word; 3];

/// Invariant: `storage` holds a live value of the `FnOnce() + Send` type that `vtable` was made for.
/// If `vtable.body` is set, that value is in the last two words, and the first is a live `Member`.
pub(crate) struct Closure {
    vtable: &'static Vtable,
    storage: Storage,
}

/// Each function moves the value out of its arguments. They are words, not a pointer, so that they
/// travel in registers.
struct Vtable {
    call: unsafe fn(Word, Word, Word),
    drop: unsafe fn(Word, Word, Word),
    /// For a member: the table for the same value without the member, moved to the front.
    body: Option<&'static Vtable>,
}

// SAFETY: the stored value is `Send`, by the invariant, and so is a `Member`.
unsafe impl Send for Closure {}
// SAFETY: a shared reference gives no access to the stored value, and only reads the member's latch,
// which is `Sync`.
unsafe impl Sync for Closure {}

struct Tables<F>(F);

impl<F: FnOnce()> Tables<F> {
    const PLAIN: &'static Vtable = &Vtable {
        // SAFETY: by the invariant the words are an `F`, and callers do not use them again.
        call: |a, b, c| unsafe { [a, b, c].as_ptr().cast::<F>().read()() },
        // SAFETY: as for `call`.
        drop: |a, b, c| drop(unsafe { [a, b, c].as_ptr().cast::<F>().read() }),
        body: None,
    };
    const MEMBER: &'static Vtable = &Vtable {
        call: |_, _, _| unreachable!("a member is split first"),
        drop: |_, _, _| unreachable!("a member is split first"),
        body: Some(Self::PLAIN),
    };
}

const fn fits<F>(words: usize) -> bool {
    size_of::<F>() <= words * size_of::<Word>() && align_of::<F>() <= align_of::<Word>()
}

impl Closure {
    #[inline]
    pub(crate) fn new<F: FnOnce() + Send + 'static>(body: F) -> Self {
        // SAFETY: it is `'static`, and what is stored fits: a `Spilled` is one pointer.
        unsafe {
            match fits::<F>(3) {
                true => Self::store(None, body),
                false => Self::store(None, Spilled::new(body).into_call()),
            }
        }
    }

    /// # Safety
    ///
    /// What `body` borrows lasts until `member` has ended, which is only after `body` is gone.
    #[inline]
    pub(crate) unsafe fn of_member<F: FnOnce() + Send>(member: Member, body: F) -> Self {
        // SAFETY: the caller answers for the borrows, and what is stored fits as in `new`.
        unsafe {
            match fits::<F>(2) {
                true => Self::store(Some(member), body),
                false => Self::store(Some(member), Spilled::new(body).into_call()),
            }
        }
    }

    /// # Safety
    ///
    /// `F` fits the words that `member` leaves, and what it borrows outlasts its use.
    #[inline(always)]
    unsafe fn store<F: FnOnce() + Send>(member: Option<Member>, body: F) -> Self {
        let mut storage: Storage = [Word::uninit(); 3];
        let start = storage.as_mut_ptr();
        // SAFETY: a `Member` is one pointer, and the caller promises the room for an `F`.
        let vtable = unsafe {
            start
                .add(usize::from(member.is_some()))
                .cast::<F>()
                .write(body);
            match member {
                None => Tables::<F>::PLAIN,
                Some(member) => {
                    start.cast::<Member>().write(member);
                    Tables::<F>::MEMBER
                }
            }
        };
        Self { vtable, storage }
    }

    #[inline(always)]
    pub(super) fn member(&self) -> Option<&Member> {
        // SAFETY: by the invariant.
        (self.vtable.body).map(|_| unsafe { &*self.storage.as_ptr().cast::<Member>() })
    }

    /// The member, if there is one, and the rest. The member must not end before the rest is gone.
    #[inline(always)]
    pub(super) fn split(self) -> (Option<Member>, Self) {
        let Some(vtable) = self.vtable.body else {
            return (None, self);
        };
        let [first, a, b] = ManuallyDrop::new(self).storage;
        // SAFETY: by the invariant it is a member, which this moves out.
        let member = unsafe { first.as_ptr().cast::<Member>().read() };
        let storage = [a, b, Word::uninit()];
        (Some(member), Self { vtable, storage })
    }

    /// Calls a closure that has no member.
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
        let (vtable, storage) = (self.vtable, self.storage);
        if vtable.body.is_some() {
            let (member, body) = Self { vtable, storage }.split();
            crate::sync::unwind::discard(body);
            return drop(member);
        }
        let [a, b, c] = storage;
        // SAFETY: the value is live, since `call` never gets here, and this is its last use.
        unsafe { (vtable.drop)(a, b, c) }
    }
}

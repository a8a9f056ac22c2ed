//! Storage for captures that are too large for the queue's slot.
//!
//! A box would be allocated on one thread and freed on another, which is the allocator's slowest case.
//! So captures that are only a little too large are laid one after another in a *page* that belongs to
//! the submitting thread, and the last of them to be taken out frees it.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use crate::sync::Ordering::AcqRel;
use crate::sync::unchecked::{AtomicUsize, with_destructor};

/// One task that waits long keeps its whole page, so pages are small.
const PAGE: usize = 1024;
/// Larger captures are boxed.
const LARGEST: usize = 128;
/// A page begins with its count, on a cache line of its own.
const HEADER: usize = 64;
const LAYOUT: Layout = match Layout::from_size_align(PAGE, align_of::<Page>()) {
    Ok(layout) => layout,
    Err(_) => unreachable!(),
};

/// The bytes after the header that have not been given up. Each value, and the unused rest of the
/// page, owns its own.
type Page = AtomicUsize;

/// The page that this thread is filling, and how much of it is used.
struct Filling(Cell<Option<(NonNull<Page>, usize)>>);

with_destructor! {
    static FILLING: Filling = const { Filling(Cell::new(None)) };
}

impl Filling {
    /// Room for `size` bytes, which is a multiple of the word.
    #[inline]
    fn reserve(&self, size: usize) -> (NonNull<Page>, usize) {
        let (page, used) = match self.0.get() {
            Some((page, used)) if used + size < PAGE => (page, used),
            Some(_) | None => (self.turn_page(), HEADER),
        };
        self.0.set(Some((page, used + size)));
        (page, used)
    }

    #[cold]
    fn turn_page(&self) -> NonNull<Page> {
        drop(Self(Cell::new(self.0.take())));
        // SAFETY: the layout is not empty.
        let page = NonNull::new(unsafe { alloc::alloc(LAYOUT) }.cast::<Page>());
        let page = page.unwrap_or_else(|| alloc::handle_alloc_error(LAYOUT));
        // Another core read these lines last. Writing them all at once makes the waits for them overlap.
        // SAFETY: it has just been allocated, with this size and a `Page`'s alignment.
        unsafe {
            page.cast::<u8>().write_bytes(0xff, PAGE);
            page.write(Page::new(PAGE - HEADER));
        }
        page
    }
}

impl Drop for Filling {
    fn drop(&mut self) {
        if let Some((page, used)) = self.0.take() {
            // SAFETY: the rest of the page is this thread's, and is never empty.
            unsafe { give_up(page, PAGE - used) };
        }
    }
}

/// # Safety
///
/// The caller owns so many bytes of `page`, at least one, and does not use them again.
#[inline]
unsafe fn give_up(page: NonNull<Page>, bytes: usize) {
    // SAFETY: the caller's bytes keep the page alive up to this access. Whoever gives up the last has
    // seen every other owner's, by `AcqRel`, and is alone with the page.
    unsafe {
        if page.as_ref().fetch_sub(bytes, AcqRel) == bytes {
            alloc::dealloc(page.as_ptr().cast(), LAYOUT);
        }
    }
}

/// What a `Spilled` points to. With no page, it is in a box of its own.
#[repr(C)]
struct Record<F> {
    page: Option<NonNull<Page>>,
    value: F,
}

/// Owns an `F`, as a box does.
pub(super) struct Spilled<F>(NonNull<Record<F>>);

// SAFETY: it owns the value, and a page may be given up from any thread.
unsafe impl<F: Send> Send for Spilled<F> {}

impl<F> Spilled<F> {
    #[inline]
    pub(super) fn new(value: F) -> Self {
        let fits = size_of::<F>() <= LARGEST && align_of::<Record<F>>() == align_of::<Page>();
        // It fails only in the destructor of another thread-local.
        let reserve = || {
            FILLING
                .try_with(|filling| filling.reserve(size_of::<Record<F>>()))
                .ok()
        };
        let Some((page, offset)) = fits.then(reserve).flatten() else {
            return Self(NonNull::from(Box::leak(Box::new(Record {
                page: None,
                value,
            }))));
        };
        // SAFETY: these bytes are inside the page, are aligned to a word, and are reserved for this.
        unsafe {
            let record = page.byte_add(offset).cast::<Record<F>>();
            record.write(Record {
                page: Some(page),
                value,
            });
            Self(record)
        }
    }

    /// # Safety
    ///
    /// It is not used again.
    #[inline]
    unsafe fn take(&mut self) -> F {
        // SAFETY: the record is live, and was made by `new` in the way that its `page` tells.
        unsafe {
            let Some(page) = self.0.as_ref().page else {
                return Box::from_raw(self.0.as_ptr()).value;
            };
            let value = self.0.read().value;
            give_up(page, size_of::<Record<F>>());
            value
        }
    }
}

impl<F: FnOnce() + Send> Spilled<F> {
    /// A closure of one word that calls this one.
    #[inline]
    pub(super) fn into_call(self) -> impl FnOnce() + Send {
        // SAFETY: `ManuallyDrop` keeps it from being used again.
        move || (unsafe { ManuallyDrop::new(self).take() })()
    }
}

impl<F> Drop for Spilled<F> {
    fn drop(&mut self) {
        // SAFETY: this is its last use.
        drop(unsafe { self.take() });
    }
}

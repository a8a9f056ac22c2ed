//! Storage for captures that are too large for the queue's slot.
//!
//! A box would be allocated on one thread and freed on another, which is the allocator's slowest case.
//! So captures that are only a little too large are laid one after another in a *page* that belongs to
//! the submitting thread, and the last of them to be taken out frees it.

#![allow(unsafe_code)]

use std::cell::{RefCell, UnsafeCell};
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::sync::unchecked::with_destructor;

/// One task that waits long keeps its whole page, so pages are small.
const PAGE_WORDS: usize = 120;
/// Larger captures are boxed.
const LARGEST: usize = 128;

struct Page(UnsafeCell<[MaybeUninit<usize>; PAGE_WORDS]>);

// SAFETY: each word is reached only through the one `Spilled` that it was reserved for.
unsafe impl Sync for Page {}

with_destructor! {
    /// The page that this thread is filling, and how many of its words are used.
    static FILLING: RefCell<Option<(Arc<Page>, usize)>> = const { RefCell::new(None) };
}

#[inline]
fn reserve(filling: &mut Option<(Arc<Page>, usize)>, words: usize) -> (Arc<Page>, usize) {
    filling.take_if(|(_, used)| *used + words > PAGE_WORDS);
    let (page, used) = filling.get_or_insert_with(|| (new_page(), 0));
    *used += words;
    (Arc::clone(page), *used - words)
}

/// Another core read these lines last. Writing them all at once makes the waits for them overlap.
#[cold]
fn new_page() -> Arc<Page> {
    Arc::new(Page([MaybeUninit::new(usize::MAX); PAGE_WORDS].into()))
}

/// Owns an `F` in a page, until that is taken out.
pub(super) struct Spilled<F> {
    value: Option<NonNull<F>>,
    _page: Arc<Page>,
}

// SAFETY: it owns the value.
unsafe impl<F: Send> Send for Spilled<F> {}

impl<F> Spilled<F> {
    /// The value comes back if it suits no page, or if this thread's locals are being destroyed.
    #[inline]
    pub(super) fn new(value: F) -> Result<Self, F> {
        let words = size_of::<F>().div_ceil(size_of::<usize>());
        let fits = size_of::<F>() <= LARGEST && align_of::<F>() <= align_of::<usize>();
        let place = || FILLING.try_with(|filling| reserve(&mut filling.borrow_mut(), words));
        let Some(Ok((_page, offset))) = fits.then(place) else {
            return Err(value);
        };
        // SAFETY: these words are inside the page, are aligned for an `F`, and are reserved for this.
        unsafe {
            let place = _page.0.get().cast::<usize>().add(offset).cast::<F>();
            place.write(value);
            let value = NonNull::new(place);
            Ok(Self { value, _page })
        }
    }

    #[inline]
    pub(super) fn into_inner(mut self) -> F {
        self.take().expect("only this and drop take it")
    }

    fn take(&mut self) -> Option<F> {
        // SAFETY: the value is live while the pointer is here, and this keeps the page.
        self.value.take().map(|value| unsafe { value.read() })
    }
}

impl<F> Drop for Spilled<F> {
    fn drop(&mut self) {
        self.take();
    }
}

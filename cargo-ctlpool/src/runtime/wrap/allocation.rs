//! `malloc` and its kin. A global allocator of the test's own works on top of them, or of `mmap`.

use std::ffi::c_void;
use std::ptr;

use crate::runtime::caller;
use crate::runtime::hooks::ranges;
use crate::runtime::memory::heap::ARENA;
use crate::runtime::memory::races::Kind;
use crate::runtime::progress::{ACCESS, SYSTEM_CALL};
use crate::runtime::run::{is_controlled, try_with, with, without_baton};

const ALIGNMENT: usize = 16;

fn allocate(size: usize, alignment: usize, zeroed: bool) -> *mut c_void {
    let block = with(|run| {
        run.progress.work += 8 * ACCESS;
        let event = (run.me, run.site(caller()));
        run.memory
            .heap
            .allocate(size, alignment.max(ALIGNMENT), event)
    });
    let Some((address, is_reused)) = block else {
        return ptr::null_mut();
    };
    if zeroed && is_reused {
        // SAFETY: the block is in the arena, and nothing else has it.
        unsafe { ptr::write_bytes(address as *mut u8, 0, size) };
    }
    address as *mut c_void
}

/// In an execution, libc's own blocks are kept: their reuse would look like a race.
unsafe fn free(address: *mut c_void) {
    match ARENA.contains(&address.addr()) {
        true => drop(try_with(|run| {
            let site = run.site(caller());
            run.free(address.addr(), site);
        })),
        // SAFETY: the caller passes a block, and it is not the arena's.
        false if !is_controlled() => unsafe { libc::free(address) },
        false => {}
    }
}

unsafe fn size_of_block(address: *mut c_void) -> usize {
    match ARENA.contains(&address.addr()) {
        true => {
            without_baton(|run| run.memory.heap.block(address.addr())).map_or(0, |block| block.size)
        }
        // SAFETY: the caller passes a block, and it is not the arena's.
        false => unsafe { libc::malloc_usable_size(address) },
    }
}

wrap! {
    fn malloc(size: usize) -> *mut c_void {
        allocate(size, ALIGNMENT, false)
    }
    fn calloc(count: usize, size: usize) -> *mut c_void {
        allocate(count.saturating_mul(size), ALIGNMENT, true)
    }
    fn aligned_alloc(alignment: usize, size: usize) -> *mut c_void {
        allocate(size, alignment, false)
    }
    fn posix_memalign(address: *mut *mut c_void, alignment: usize, size: usize) -> i32 {
        *address = allocate(size, alignment, false);
        if (*address).is_null() { libc::ENOMEM } else { 0 }
    }
    fn munmap(address: *mut c_void, size: usize) -> i32 {
        let result = libc::munmap(address, size);
        with(|run| {
            run.progress.work += SYSTEM_CALL;
            (result == 0).then(|| run.forget(address.addr(), size));
        });
        result
    }
    // Comparing strings calls these.
    fn memcmp(one: *const c_void, other: *const c_void, size: usize) -> i32 {
        ranges(&[(one, Kind::READ), (other, Kind::READ)], size);
        libc::memcmp(one, other, size)
    }
}

export! {
    "__wrap_bcmp" => fn(one: *const c_void, other: *const c_void, size: usize) -> i32 {
        ranges(&[(one, Kind::READ), (other, Kind::READ)], size);
        libc::memcmp(one, other, size)
    }
    "__wrap_free" => fn(address: *mut c_void) {
        free(address)
    }
    "__wrap_malloc_usable_size" => fn(address: *mut c_void) -> usize {
        size_of_block(address)
    }
    // A block always moves, so that a pointer into the old one is found out.
    "__wrap_realloc" => fn(old: *mut c_void, size: usize) -> *mut c_void {
        let new = match is_controlled() {
            true => allocate(size, ALIGNMENT, false),
            false if ARENA.contains(&old.addr()) => libc::malloc(size),
            false => return libc::realloc(old, size),
        };
        if !new.is_null() && !old.is_null() {
            ptr::copy_nonoverlapping(old.cast::<u8>(), new.cast(), size.min(size_of_block(old)));
            free(old);
        }
        new
    }
}

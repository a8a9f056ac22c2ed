//! Reading, writing and polling.

use std::ffi::{CStr, c_char, c_void};
use std::slice;
use std::time::Duration;

use libc::{POLLIN, POLLOUT, epoll_event, iovec, pollfd};

use super::descriptors::{self, call, transfer, until_ready};
use super::{fail, sockets};
use crate::runtime::progress::SYSTEM_CALL;
use crate::runtime::run::{is_controlled, with};
use crate::runtime::start;

fn milliseconds(timeout: i32) -> Option<Duration> {
    u64::try_from(timeout).ok().map(Duration::from_millis)
}

/// Printing takes no step, so that a `println!` changes a schedule as little as it can.
fn write(descriptor: i32, mut write: impl FnMut() -> isize) -> isize {
    if matches!(descriptor, 1 | 2) {
        with(|run| run.progress.work += SYSTEM_CALL);
        return write();
    }
    transfer("write", descriptor, POLLOUT, 0, write)
}

unsafe fn poll(descriptors: *mut pollfd, count: u64, timeout: Option<Duration>) -> i32 {
    let descriptors = if count == 0 {
        &mut []
    } else {
        // SAFETY: the caller passes that many.
        unsafe { slice::from_raw_parts_mut(descriptors, count as usize) }
    };
    let asked = descriptors.to_vec();
    until_ready("poll", &asked, timeout, || {
        descriptors::poll(descriptors, 0)
    })
}

unsafe fn epoll_wait(epoll: i32, events: *mut epoll_event, room: i32, timeout: i32) -> i32 {
    let asked = [pollfd {
        fd: epoll,
        events: POLLIN,
        revents: 0,
    }];
    // SAFETY: the caller passes room for that many.
    until_ready("epoll_wait", &asked, milliseconds(timeout), || unsafe {
        libc::epoll_wait(epoll, events, room, 0)
    })
}

unsafe fn open(folder: i32, path: *const c_char, flags: i32, mode: u32) -> i32 {
    // SAFETY: the caller passes a path.
    let (name, open) = unsafe {
        (CStr::from_ptr(path), || {
            libc::openat64(folder, path, flags, mode)
        })
    };
    if !is_controlled() {
        return open();
    }
    // `available_parallelism` would find the machine's limits there.
    if name == c"/proc/self/cgroup" {
        return fail(libc::ENOENT);
    }
    with(|run| run.descriptors.is_exclusive |= flags & libc::O_ACCMODE != libc::O_RDONLY);
    call("open", open)
}

export! {
    "__wrap_write" => fn(descriptor: i32, bytes: *const c_void, size: usize) -> isize {
        match is_controlled() {
            true => write(descriptor, || libc::write(descriptor, bytes, size)),
            false if start::is_judging() => {
                start::hear(slice::from_raw_parts(bytes.cast(), size));
                size as isize
            }
            false => libc::write(descriptor, bytes, size),
        }
    }
    "__wrap_open" => fn(path: *const c_char, flags: i32, mode: u32) -> i32 {
        open(libc::AT_FDCWD, path, flags, mode)
    }
    "__wrap_open64" => fn(path: *const c_char, flags: i32, mode: u32) -> i32 {
        open(libc::AT_FDCWD, path, flags, mode)
    }
    "__wrap_openat64" => fn(folder: i32, path: *const c_char, flags: i32, mode: u32) -> i32 {
        open(folder, path, flags, mode)
    }
}

wrap! {
    fn read(descriptor: i32, bytes: *mut c_void, size: usize) -> isize {
        transfer("read", descriptor, POLLIN, 0, || libc::read(descriptor, bytes, size))
    }
    fn readv(descriptor: i32, parts: *const iovec, count: i32) -> isize {
        transfer("read", descriptor, POLLIN, 0, || libc::readv(descriptor, parts, count))
    }
    fn writev(descriptor: i32, parts: *const iovec, count: i32) -> isize {
        write(descriptor, || libc::writev(descriptor, parts, count))
    }
    fn pread64(descriptor: i32, bytes: *mut c_void, size: usize, offset: i64) -> isize {
        call("read", || libc::pread64(descriptor, bytes, size, offset))
    }
    fn pwrite64(descriptor: i32, bytes: *const c_void, size: usize, offset: i64) -> isize {
        call("write", || libc::pwrite64(descriptor, bytes, size, offset))
    }
    fn eventfd_read(descriptor: i32, value: *mut u64) -> i32 {
        transfer("read", descriptor, POLLIN, 0, || libc::eventfd_read(descriptor, value) as isize) as i32
    }
    fn eventfd_write(descriptor: i32, value: u64) -> i32 {
        transfer("write", descriptor, POLLOUT, 0, || libc::eventfd_write(descriptor, value) as isize) as i32
    }
    fn mkdir(path: *const c_char, mode: u32) -> i32 {
        with(|run| run.descriptors.is_exclusive = true);
        call("mkdir", || libc::mkdir(path, mode))
    }
    fn rename(old: *const c_char, new: *const c_char) -> i32 {
        call("rename", || libc::rename(old, new))
    }
    fn unlink(path: *const c_char) -> i32 {
        call("unlink", || libc::unlink(path))
    }
    fn close(descriptor: i32) -> i32 {
        call("close", || {
            sockets::before_close(descriptor);
            libc::close(descriptor)
        })
    }
    // `io::copy` falls back on `read` and `write`.
    fn splice(from: i32, from_offset: *mut i64, to: i32, to_offset: *mut i64, size: usize, flags: u32) -> isize {
        fail(libc::ENOSYS)
    }
    fn sendfile64(to: i32, from: i32, offset: *mut i64, size: usize) -> isize {
        fail(libc::ENOSYS)
    }
    fn poll(descriptors: *mut pollfd, count: u64, timeout: i32) -> i32 {
        poll(descriptors, count, milliseconds(timeout))
    }
    fn ppoll(descriptors: *mut pollfd, count: u64, timeout: *const libc::timespec, mask: *const libc::sigset_t) -> i32 {
        poll(descriptors, count, timeout.as_ref().map(|time| Duration::new(time.tv_sec as u64, time.tv_nsec as u32)))
    }
    fn epoll_ctl(epoll: i32, operation: i32, descriptor: i32, event: *mut epoll_event) -> i32 {
        call("epoll_ctl", || libc::epoll_ctl(epoll, operation, descriptor, event))
    }
    fn epoll_wait(epoll: i32, events: *mut epoll_event, room: i32, timeout: i32) -> i32 {
        epoll_wait(epoll, events, room, timeout)
    }
    fn epoll_pwait(epoll: i32, events: *mut epoll_event, room: i32, timeout: i32, mask: *const libc::sigset_t) -> i32 {
        epoll_wait(epoll, events, room, timeout)
    }
}

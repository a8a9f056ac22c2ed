//! Sockets. Over loopback the kernel delivers within the sender's call, so a test that talks to
//! itself repeats. One that talks to anyone else is unchecked.

use std::ffi::{CStr, c_char, c_void};
use std::net::{IpAddr, SocketAddr};
use std::{mem, ptr};

use libc::{POLLIN, POLLOUT, msghdr, sockaddr, socklen_t};

use super::descriptors::{call, transfer};
use super::{errno, set_errno};
use crate::runtime::run::{give_up, with};

const OTHER_PROCESS: &str = "it talks to another process";

/// # Safety
///
/// `address` is null, or a socket address of the size that its family has.
unsafe fn internet(address: *const sockaddr) -> Option<SocketAddr> {
    // SAFETY: as above.
    unsafe {
        match i32::from(address.as_ref()?.sa_family) {
            libc::AF_INET => {
                let address = address.cast::<libc::sockaddr_in>().read_unaligned();
                Some(
                    (
                        address.sin_addr.s_addr.to_ne_bytes(),
                        u16::from_be(address.sin_port),
                    )
                        .into(),
                )
            }
            libc::AF_INET6 => {
                let address = address.cast::<libc::sockaddr_in6>().read_unaligned();
                Some((address.sin6_addr.s6_addr, u16::from_be(address.sin6_port)).into())
            }
            _ => None,
        }
    }
}

/// The port that `name`, which is `getsockname` or `getpeername`, gives for `socket`.
fn port(
    socket: i32,
    name: unsafe extern "C" fn(i32, *mut sockaddr, *mut socklen_t) -> i32,
) -> Option<u16> {
    // SAFETY: the storage has room for any address, and all zeroes is one of no family.
    unsafe {
        let mut address: libc::sockaddr_storage = mem::zeroed();
        name(
            socket,
            (&raw mut address).cast(),
            &mut (size_of_val(&address) as u32),
        );
        internet((&raw const address).cast()).map(|address| address.port())
    }
}

/// Reads an option whose value begins with an integer.
fn option(socket: i32, level: i32, name: i32) -> Option<i32> {
    let mut value = 0;
    // SAFETY: `value` has the size that is passed.
    (unsafe { libc::getsockopt(socket, level, name, (&raw mut value).cast(), &mut 4) } == 0)
        .then_some(value)
}

fn set_option<T>(socket: i32, level: i32, name: i32, value: T) {
    // SAFETY: `value` has the size that is passed.
    unsafe {
        libc::setsockopt(
            socket,
            level,
            name,
            ptr::from_ref(&value).cast(),
            size_of::<T>() as u32,
        )
    };
}

/// Sends what Nagle's algorithm would hold back until a real timer fires.
pub fn flush(socket: i32) {
    if option(socket, libc::IPPROTO_TCP, libc::TCP_NODELAY) == Some(0) {
        set_option(socket, libc::IPPROTO_TCP, libc::TCP_NODELAY, 1);
        set_option(socket, libc::IPPROTO_TCP, libc::TCP_NODELAY, 0);
    }
}

/// A connection that closes in the usual way keeps its port for a minute, and a search would use up all.
pub fn reset_on_close(socket: i32) {
    set_option(
        socket,
        libc::SOL_SOCKET,
        libc::SO_LINGER,
        libc::linger {
            l_onoff: 1,
            l_linger: 0,
        },
    );
}

pub fn before_close(socket: i32) {
    with(|run| {
        let descriptors = &mut run.descriptors;
        let is_connection = descriptors.connections.remove(&socket);
        let ports = is_connection
            .then(|| port(socket, libc::getsockname).zip(port(socket, libc::getpeername)));
        if let Some((own, peer)) = ports.flatten() {
            descriptors.closed.insert((own, peer));
            if descriptors.closed.contains(&(peer, own)) {
                reset_on_close(socket);
            }
        }
    });
}

fn note_port(socket: i32) {
    with(|run| {
        run.descriptors
            .ports
            .extend(port(socket, libc::getsockname))
    });
}

/// Gives up before a packet leaves the machine. Returns whether `address` may be another process's.
unsafe fn is_unknown(address: *const sockaddr) -> bool {
    // SAFETY: the caller passes an address, or null.
    let Some(address) = (unsafe { internet(address) }) else {
        return false;
    };
    if !address.ip().to_canonical().is_loopback() && !address.ip().is_unspecified() {
        give_up("it talks to another machine");
    }
    !with(|run| run.descriptors.ports.contains(&address.port()))
}

unsafe fn send_to(
    socket: i32,
    address: *const sockaddr,
    flags: i32,
    send: impl FnMut() -> isize,
) -> isize {
    // SAFETY: the caller passes an address, or null.
    if unsafe { is_unknown(address) } {
        give_up(OTHER_PROCESS);
    }
    let sent = transfer("send", socket, POLLOUT, flags, send);
    if sent >= 0 && !address.is_null() {
        note_port(socket);
    }
    sent
}

fn accept(listener: i32, accept: impl Fn() -> i32) -> i32 {
    let socket = transfer("accept", listener, POLLIN, 0, || accept() as isize) as i32;
    if socket >= 0 && port(socket, libc::getsockname).is_some() {
        with(|run| run.descriptors.connections.insert(socket));
    }
    socket
}

wrap! {
    fn bind(socket: i32, address: *const sockaddr, size: socklen_t) -> i32 {
        let is_any_port = internet(address).is_some_and(|address| address.port() == 0);
        with(|run| run.descriptors.is_exclusive |= !is_any_port);
        let result = call("bind", || libc::bind(socket, address, size));
        match result {
            0 => note_port(socket),
            _ if is_any_port && errno() == libc::EADDRINUSE => give_up("the machine has run out of ports"),
            _ => {}
        }
        result
    }
    fn connect(socket: i32, address: *const sockaddr, size: socklen_t) -> i32 {
        call("connect", || {
            let is_unknown = is_unknown(address);
            let (result, error) = (libc::connect(socket, address, size), errno());
            let is_connected = port(socket, libc::getpeername).is_some();
            let process = option(socket, libc::SOL_SOCKET, libc::SO_PEERCRED).unwrap_or(0);
            if (is_unknown && is_connected) || (process != 0 && process != libc::getpid()) {
                give_up(OTHER_PROCESS);
            } else if is_connected {
                note_port(socket);
                with(|run| run.descriptors.connections.insert(socket));
            }
            set_errno(error);
            result
        })
    }
    fn listen(socket: i32, backlog: i32) -> i32 {
        call("listen", || libc::listen(socket, backlog))
    }
    fn shutdown(socket: i32, how: i32) -> i32 {
        call("shutdown", || libc::shutdown(socket, how))
    }
    fn accept(listener: i32, address: *mut sockaddr, size: *mut socklen_t) -> i32 {
        accept(listener, || libc::accept(listener, address, size))
    }
    fn accept4(listener: i32, address: *mut sockaddr, size: *mut socklen_t, flags: i32) -> i32 {
        accept(listener, || libc::accept4(listener, address, size, flags))
    }
    fn send(socket: i32, bytes: *const c_void, size: usize, flags: i32) -> isize {
        send_to(socket, ptr::null(), flags, || libc::send(socket, bytes, size, flags))
    }
    fn sendto(socket: i32, bytes: *const c_void, size: usize, flags: i32, address: *const sockaddr, address_size: socklen_t) -> isize {
        send_to(socket, address, flags, || libc::sendto(socket, bytes, size, flags, address, address_size))
    }
    fn sendmsg(socket: i32, message: *const msghdr, flags: i32) -> isize {
        send_to(socket, (*message).msg_name.cast(), flags, || libc::sendmsg(socket, message, flags))
    }
    fn recv(socket: i32, bytes: *mut c_void, size: usize, flags: i32) -> isize {
        transfer("recv", socket, POLLIN, flags, || libc::recv(socket, bytes, size, flags))
    }
    fn recvfrom(socket: i32, bytes: *mut c_void, size: usize, flags: i32, address: *mut sockaddr, address_size: *mut socklen_t) -> isize {
        transfer("recv", socket, POLLIN, flags, || libc::recvfrom(socket, bytes, size, flags, address, address_size))
    }
    fn recvmsg(socket: i32, message: *mut msghdr, flags: i32) -> isize {
        transfer("recv", socket, POLLIN, flags, || libc::recvmsg(socket, message, flags))
    }
    fn getaddrinfo(host: *const c_char, service: *const c_char, hints: *const libc::addrinfo, found: *mut *mut libc::addrinfo) -> i32 {
        let name = if host.is_null() { "localhost".into() } else { CStr::from_ptr(host).to_string_lossy() };
        if !name.eq_ignore_ascii_case("localhost") && name.parse::<IpAddr>().is_err() {
            give_up("it looks up a host's name");
        }
        libc::getaddrinfo(host, service, hints, found)
    }
}

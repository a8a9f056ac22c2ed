//! The classic litmus tests, with every ordering and with fences. Each writes the outcomes that its
//! programs reach to a file, which the command's own tests compare with what C++20 allows.

#[path = "../../tests/litmus/programs.rs"]
#[macro_use]
mod programs;

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, fence};

use ctlpool_sim::Sim;
use programs::{Op, Outcome, Program};

/// Room for what four threads read, and the locations' last values.
type Table = [[u8; 8]; 1 << 14];

struct Thread<'a> {
    ops: &'a [Op],
    memory: &'a [AtomicU8; 2],
    read: Vec<u8>,
}

extern "C" fn run_thread(thread: *mut c_void) -> *mut c_void {
    let Thread { ops, memory, read } = unsafe { &mut *thread.cast::<Thread<'_>>() };
    for &op in *ops {
        match op {
            Op::Load(at, order) => read.push(memory[at].load(order)),
            Op::Store(at, value, order) => memory[at].store(value, order),
            Op::Swap(at, value, order) => read.push(memory[at].swap(value, order)),
            Op::Fence(order) => fence(order),
        }
    }
    ptr::null_mut()
}

/// Threads of libc's take no steps but the program's.
fn run(program: &Program) -> Outcome {
    let memory = [AtomicU8::new(0), AtomicU8::new(0)];
    let mut threads = Vec::from_iter(program.iter().map(|ops| Thread {
        ops,
        memory: &memory,
        read: Vec::new(),
    }));
    let pthreads = Vec::from_iter(threads.iter_mut().map(|thread| unsafe {
        let mut pthread = 0;
        assert_eq!(
            libc::pthread_create(
                &mut pthread,
                ptr::null(),
                run_thread,
                ptr::from_mut(thread).cast()
            ),
            0
        );
        pthread
    }));
    for pthread in pthreads {
        unsafe { libc::pthread_join(pthread, ptr::null_mut()) };
    }
    let read = threads.into_iter().flat_map(|thread| thread.read);
    read.chain(memory.iter().map(|location| location.load(Relaxed)))
        .collect()
}

/// Each execution is a process, so the outcomes go to memory that all share.
fn reached(program: &Program, length: usize) -> BTreeSet<Outcome> {
    let (size, flags) = (
        size_of::<(usize, Table)>(),
        libc::MAP_SHARED | libc::MAP_ANONYMOUS,
    );
    let shared = unsafe {
        libc::mmap(
            ptr::null_mut(),
            size,
            libc::PROT_READ | libc::PROT_WRITE,
            flags,
            -1,
            0,
        )
    } as usize;
    let table = move || unsafe { &mut *(shared as *mut (usize, Table)) };
    let program = program.clone();
    Sim::new()
        .exhaustive(99)
        .executions(1 << 14)
        .check(move || {
            let (outcome, (count, rows)) = (run(&program), table());
            rows[*count][..outcome.len()].copy_from_slice(&outcome);
            *count += 1;
        });
    let (count, rows) = table();
    let outcomes = rows[..*count]
        .iter()
        .map(|row| row[..length].to_vec())
        .collect();
    unsafe { libc::munmap(shared as *mut c_void, size) };
    outcomes
}

fn record(name: &str, programs: impl Iterator<Item = Program>) {
    let line = |program: Program| {
        let is_read = |op: &&Op| matches!(op, Op::Load(..) | Op::Swap(..));
        let reads = program.iter().flatten().filter(is_read).count();
        format!("{program:?} {:?}\n", reached(&program, reads + 2))
    };
    let file = format!("{}/{name}", std::env::var("CARGO_TARGET_DIR").unwrap());
    std::fs::write(file, String::from_iter(programs.map(line))).unwrap();
}

macro_rules! litmus {
    ($($name:ident),*) => {$(
        mod $name {
            use super::programs::{$name, quick_variants, variants};

            #[test]
            fn all() {
                super::record(stringify!($name), variants($name()).into_iter());
            }

            #[test]
            fn quick() {
                super::record(stringify!($name), quick_variants($name()).into_iter());
            }
        }
    )*};
}

all_shapes!(litmus);

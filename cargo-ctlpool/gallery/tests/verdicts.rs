//! Tests whose verdicts say what the command can and cannot judge. Each module is named for one.

use std::hint::black_box;
use std::io::{Read, Write};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Barrier, LazyLock, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use gallery::{Racy, both};

/// Counts what it hands out, and keeps a few freed blocks for itself.
struct Counting(AtomicUsize, Mutex<Vec<usize>>);

unsafe impl std::alloc::GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: std::alloc::Layout) -> *mut u8 {
        self.0.fetch_add(usize::from(layout.size() == 777), Relaxed);
        let spare = (layout.size() == 777)
            .then(|| self.1.lock().unwrap().pop())
            .flatten();
        spare.map_or_else(
            || unsafe { std::alloc::System.alloc(layout) },
            |block| block as *mut u8,
        )
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: std::alloc::Layout) {
        match layout.size() {
            777 => self.1.lock().unwrap().push(block as usize),
            _ => unsafe { std::alloc::System.dealloc(block, layout) },
        }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting(AtomicUsize::new(0), Mutex::new(Vec::new()));

/// These have nothing to vary.
mod once {
    use super::*;

    #[test]
    fn one_thread() {
        let names = std::collections::HashSet::from(["a", "b"]);
        assert_eq!(names.len(), 2);
    }

    #[test]
    fn an_hour_of_sleep() {
        let start = Instant::now();
        thread::sleep(Duration::from_secs(3_600));
        assert_eq!(start.elapsed().as_secs(), 3_600);
    }

    #[test]
    #[should_panic(expected = "on purpose")]
    fn an_expected_panic() {
        panic!("on purpose");
    }

    #[test]
    fn a_long_loop_of_loads() {
        let value = AtomicUsize::new(1);
        assert_eq!(
            (0..4_000_000).map(|_| value.load(SeqCst)).sum::<usize>(),
            4_000_000
        );
    }

    #[test]
    fn two_cores() {
        assert_eq!(thread::available_parallelism().unwrap().get(), 2);
    }
}

mod ok {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[test]
    fn statics_start_fresh() {
        static RUNS: LazyLock<AtomicUsize> = LazyLock::new(AtomicUsize::default);
        both(|| RUNS.fetch_add(1, Relaxed), || RUNS.fetch_add(1, Relaxed));
        assert_eq!(RUNS.load(Relaxed), 2);
    }

    #[test]
    fn daemons_that_wait_tick_spin_and_print() {
        let (sender, receiver) = mpsc::channel::<()>();
        std::mem::forget(sender);
        let receiver = Arc::new(Mutex::new(receiver));
        for receiver in [Arc::clone(&receiver), receiver] {
            thread::spawn(move || receiver.lock().unwrap().recv());
        }
        thread::spawn(|| {
            loop {
                println!("tick");
                thread::sleep(Duration::from_secs(1));
            }
        });
        thread::spawn(|| while !AtomicBool::new(false).load(SeqCst) {});
    }

    #[test]
    fn threads_that_end_as_the_test_does() {
        for _ in 0..7 {
            thread::spawn(|| println!("bye"));
        }
    }

    #[test]
    fn a_long_stress_test() {
        let count = Mutex::new(0);
        let work = || (0..200_000).for_each(|_| *count.lock().unwrap() += 1);
        both(work, work);
        assert_eq!(*count.lock().unwrap(), 400_000);
    }

    #[test]
    fn long_work_under_watchdogs() {
        let ((sender, receiver), count) = (mpsc::channel(), AtomicUsize::new(0));
        thread::spawn(|| {
            thread::sleep(Duration::from_secs(10));
            std::process::abort();
        });
        let work = move || {
            let start = Instant::now();
            while count.fetch_add(1, SeqCst) < 200_000 {
                assert!(start.elapsed() < Duration::from_secs(10));
            }
            sender.send(()).unwrap();
        };
        both(work, move || {
            receiver.recv_timeout(Duration::from_secs(10)).unwrap()
        });
    }

    #[test]
    fn work_that_keeps_looking_at_a_flag_or_the_clock_takes_little_time() {
        let (start, is_cancelled, sum) = (Instant::now(), AtomicBool::new(false), Racy::new(0));
        let work = || {
            for number in (0..20_000).take_while(|_| !is_cancelled.load(SeqCst)) {
                sum.set(black_box(sum.get()) + number);
            }
            for _ in 0..20 {
                let pause = Instant::now();
                while pause.elapsed().is_zero() {}
            }
        };
        both(work, || ());
        assert!(start.elapsed() < Duration::from_secs(1));
    }

    #[test]
    fn polling_through_a_lock_for_anothers_timeout() {
        let is_done = Mutex::new(false);
        let wait = || {
            thread::park_timeout(Duration::from_millis(20));
            *is_done.lock().unwrap() = true;
        };
        both(wait, || while !*is_done.lock().unwrap() {});
    }

    #[test]
    fn spinning_for_a_sleeper() {
        let is_done = AtomicBool::new(false);
        let sleep = || {
            thread::sleep(Duration::from_secs(60));
            is_done.store(true, Relaxed);
        };
        both(sleep, || while !is_done.load(Relaxed) {});
    }

    #[test]
    fn a_store_is_seen_after_a_sleep() {
        let is_set = AtomicBool::new(false);
        both(
            || is_set.store(true, Relaxed),
            || {
                thread::sleep(Duration::from_millis(10));
                assert!(is_set.load(Relaxed));
            },
        );
    }

    #[test]
    fn data_ordered_by_arc_barrier_channel_and_park() {
        let (data, barrier, (sender, receiver)) = (
            Arc::new(Racy::new(0)),
            Barrier::new(2),
            mpsc::sync_channel(0),
        );
        let other = Arc::clone(&data);
        thread::scope(|scope| {
            let barrier = &barrier;
            scope.spawn(move || {
                other.set(1);
                barrier.wait();
                receiver.recv().unwrap();
                other.set(3);
            });
            barrier.wait();
            data.set(2);
            sender.send(()).unwrap();
        });
        assert_eq!(data.get(), 3);
    }

    #[test]
    fn data_ordered_by_fetch_max() {
        let (data, stage) = (Racy::new(0), AtomicUsize::new(0));
        let publish = || {
            data.set(7);
            stage.fetch_max(1, AcqRel);
        };
        both(publish, || {
            (stage.load(Acquire) == 1).then(|| assert_eq!(data.get(), 7))
        });
    }

    #[test]
    fn data_ordered_by_a_pipe() {
        let (data, (mut reader, mut writer)) = (Racy::new(0), std::io::pipe().unwrap());
        let send = || {
            data.set(7);
            writer.write_all(&[1; 100_000]).unwrap();
        };
        both(send, || {
            reader.read_exact(&mut [0; 100_000]).unwrap();
            assert_eq!(data.get(), 7);
        });
    }

    #[test]
    fn threads_one_after_another() {
        thread_local!(static LOCAL: Racy<u8> = const { Racy::new(0) });
        for _ in 0..4 {
            thread::spawn(|| LOCAL.with(|local| local.set(*black_box(&1))));
            thread::yield_now();
        }
    }

    #[test]
    fn crossbeams_deque_and_seqlock() {
        let (worker, cell) = (
            crossbeam::deque::Worker::new_lifo(),
            crossbeam::atomic::AtomicCell::new([0u64; 3]),
        );
        let (stealer, cell) = (worker.stealer(), &cell);
        let work = move || {
            (0..70).for_each(|job| worker.push([job; 2]));
            cell.store([1; 3]);
            worker.pop()
        };
        both(work, || {
            (
                stealer.steal().success(),
                assert_eq!(cell.load().iter().sum::<u64>() % 3, 0),
            )
        });
    }

    #[test]
    fn a_fence_in_assembly() {
        let wants = [AtomicBool::new(false), AtomicBool::new(false)];
        fn fence() {
            unsafe { std::arch::asm!("lock not qword ptr [{0}]", in(reg) &mut 0usize) };
        }
        let enters = |me: usize| {
            wants[me].store(true, Relaxed);
            fence();
            !wants[1 - me].load(Relaxed)
        };
        assert_ne!(both(|| enters(0), || enters(1)), (true, true));
    }

    #[test]
    fn an_allocator_of_its_own() {
        let allocate = || drop(black_box(vec![1u8; 777]));
        both(allocate, allocate);
        assert_eq!(ALLOCATOR.0.load(Relaxed), 2);
    }

    #[test]
    fn a_timeout_on_a_socket() {
        let socket = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        socket
            .set_read_timeout(Some(Duration::from_secs(600)))
            .unwrap();
        let (start, address) = (Instant::now(), socket.local_addr().unwrap());
        both(
            || socket.send_to(b"hi", address).unwrap(),
            || socket.recv(&mut [0; 2]).unwrap(),
        );
        assert!(socket.recv(&mut [0; 2]).is_err() && start.elapsed().as_secs() == 600);
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn tokio_talks_to_itself() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(async move {
            let (mut server, _) = listener.accept().await.unwrap();
            let number = server.read_u16().await.unwrap();
            tokio::time::sleep(Duration::from_secs(600)).await;
            server.write_u16(number + 1).await.unwrap();
        });
        let mut client = tokio::net::TcpStream::connect(address).await.unwrap();
        client.write_u8(0).await.unwrap();
        client.write_u8(41).await.unwrap();
        let reply = tokio::time::timeout(Duration::from_secs(601), client.read_u16()).await;
        assert_eq!(reply.unwrap().unwrap(), 42);
    }
}

mod failed {
    #[test]
    #[should_panic]
    fn a_missing_panic() {}

    #[test]
    #[should_panic(expected = "this")]
    fn another_panic() {
        panic!("that");
    }

    #[test]
    fn an_error() -> Result<(), String> {
        println!("printed once");
        Err("returned".into())
    }

    #[test]
    fn an_exit() {
        std::process::exit(0);
    }
}

mod unchecked {
    use super::*;

    #[test]
    fn a_child_process() {
        std::process::Command::new("true").status().unwrap();
    }

    #[test]
    fn a_real_random_number() {
        let mut byte = [0];
        std::fs::File::open("/dev/urandom")
            .unwrap()
            .read_exact(&mut byte)
            .unwrap();
        let (count, rounds) = (
            AtomicUsize::new(0),
            usize::from(byte[0]) + std::process::id() as usize % 100,
        );
        both(|| (0..rounds).for_each(|_| count.store(1, SeqCst)), || ());
    }

    #[test]
    fn a_raw_system_call_that_blocks() {
        unsafe {
            std::arch::asm!("syscall", inout("rax") libc::SYS_pause => _, out("rcx") _, out("r11") _)
        };
    }
}

mod ignored {
    #[test]
    #[ignore]
    fn a_failure() {
        panic!("asked for");
    }
}

//! The promises of the crate's documentation. Promise 10 needs an allocator, and is in `process/`.

mod p01_nothing_is_lost;
mod p02_every_handle_resolves;
mod p03_shut_down_rejects;
mod p04_no_task_waits_in_vain;
mod p05_panics;
mod p06_calling_back;
mod p07_dropping;
mod p08_idle_pools;
mod p09_interrupts;
mod p11_join_comes_last;
mod p12_waiters;
mod p13_order;

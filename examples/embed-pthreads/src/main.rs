//! Runs the demonstration, where there are pthreads.

#[cfg(unix)]
mod demo;

fn main() {
    #[cfg(unix)]
    demo::run();
    #[cfg(not(unix))]
    eprintln!("this example needs pthreads");
}

//! A TCP server that sheds the load it cannot take, and finishes what it took before it stops.
//!
//! ```text
//! cargo run --example tcp_server
//! ```
//!
//! It greets with `HELLO` or `BUSY`, and then answers one line in capitals. It listens on a free
//! loopback port, and brings its own ten clients: four are served at once, two wait, four are shed.

use std::error::Error;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use ctlpool::{Handle, Queue, ThreadPool};

const CLIENT_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_LINE: u64 = 1024;

/// Accepts connections until `stop` is set, and then shuts the pool down.
fn serve(listener: TcpListener, pool: &Handle, stop: &AtomicBool) {
    for stream in listener.incoming().take_while(|_| !stop.load(SeqCst)) {
        log(stream.and_then(|stream| admit(stream, pool)));
    }
    pool.shutdown();
}

fn admit(stream: TcpStream, pool: &Handle) -> io::Result<()> {
    // A rejected task keeps its captures to itself, so share what the refusal needs too.
    let stream = Arc::new(stream);
    let served = Arc::clone(&stream);
    match pool.execute(move || log(answer(&served))) {
        Ok(()) => Ok(()),
        Err(_) => writeln!(&*stream, "BUSY"),
    }
}

fn answer(mut stream: &TcpStream) -> io::Result<()> {
    // An interrupt does not end a read, so only this frees the worker from a silent client.
    stream.set_read_timeout(Some(CLIENT_TIMEOUT))?;
    writeln!(stream, "HELLO")?;
    writeln!(stream, "{}", read_line(stream)?.to_uppercase())
}

fn read_line(stream: &TcpStream) -> io::Result<String> {
    let mut line = String::new();
    BufReader::new(stream.take(LONGEST_LINE)).read_line(&mut line)?;
    Ok(line.trim_end().to_owned())
}

fn log(result: io::Result<()>) {
    if let Err(error) = result {
        eprintln!("connection failed: {error}");
    }
}

/// Overloads a server, stops it, and returns the last line that each client got.
fn demonstrate() -> Result<Vec<String>, Box<dyn Error>> {
    let pool = ThreadPool::builder()
        .name("server")
        .core_threads(2)
        .max_threads(4)
        .queue(Queue::Bounded(2))
        .build()?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    let stop = Arc::new(AtomicBool::new(false));
    let (handle, stopped) = (pool.handle(), Arc::clone(&stop));
    let server = thread::spawn(move || serve(listener, &handle, &stopped));

    // The clients say nothing yet, so each keeps its worker or its place in the queue.
    let connect = |_| TcpStream::connect(address);
    let clients = (0..10).map(connect).collect::<io::Result<Vec<_>>>()?;
    // Once the last has its greeting, the server has seen them all.
    clients[9].peek(&mut [0])?;
    println!("overloaded: {}", pool.stats());

    // One more connection wakes the server from `accept`.
    stop.store(true, SeqCst);
    TcpStream::connect(address)?;
    server.join().expect("the server does not panic");
    println!("draining:   {}", pool.stats());

    let replies = (1..).zip(&clients).map(|(number, mut client)| {
        match read_line(client)? {
            greeting if greeting == "HELLO" => writeln!(client, "request {number}")?,
            refusal => return Ok(refusal),
        }
        read_line(client)
    });
    let replies = replies.collect::<io::Result<_>>()?;
    pool.await_termination(CLIENT_TIMEOUT);
    println!("stopped:    {}", pool.stats());
    Ok(replies)
}

fn main() -> Result<(), Box<dyn Error>> {
    for (number, reply) in (1..).zip(demonstrate()?) {
        println!("client {number:2}: {reply}");
    }
    Ok(())
}

#[test]
fn six_clients_are_served_after_the_shutdown_and_four_are_shed() {
    let replies = demonstrate().unwrap();
    let served = [1, 2, 3, 4, 5, 6].map(|number| format!("REQUEST {number}"));
    assert_eq!(replies[..6], served);
    assert_eq!(replies[6..], ["BUSY"; 4]);
}

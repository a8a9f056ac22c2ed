//! As [`std::sync::mpsc`].

use std::cell::Cell;
use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
pub use std::sync::mpsc::{RecvError, RecvTimeoutError, SendError, TryRecvError, TrySendError};
use std::time::Duration;

use super::monitor::Monitor;
use crate::runtime::{self, Kind, Noun, Step, Touch, step_here};

struct Channel<T> {
    messages: VecDeque<T>,
    /// With 0, one message waits here while its sender waits for the receiver to take it.
    bound: usize,
    senders: usize,
    has_receiver: bool,
    receiver_waits: bool,
    received: u64,
}

type Shared<T> = Arc<Monitor<Channel<T>>>;

/// Tells the reduction of a change that is no step, or that its step does not imply.
fn touch<T>(shared: &Shared<T>) {
    runtime::tell(|run| run.touch(shared.object(), Touch::Write));
}

/// A channel without a bound.
pub fn channel<T>() -> (Sender<T>, Receiver<T>) {
    let (sender, receiver) = sync_channel(usize::MAX);
    (Sender(sender), receiver)
}

/// A channel that holds `bound` messages. With 0, a sender waits for the receiver.
pub fn sync_channel<T>(bound: usize) -> (SyncSender<T>, Receiver<T>) {
    let shared = Arc::new(Monitor::new(
        Noun::Channel,
        Channel {
            messages: VecDeque::new(),
            bound,
            senders: 1,
            has_receiver: true,
            receiver_waits: false,
            received: 0,
        },
    ));
    (
        SyncSender(Arc::clone(&shared)),
        Receiver(shared, PhantomData),
    )
}

/// As [`std::sync::mpsc::Sender`].
pub struct Sender<T>(SyncSender<T>);

impl<T> Sender<T> {
    /// Sends `message`, unless the receiver is gone.
    #[track_caller]
    pub fn send(&self, message: T) -> Result<(), SendError<T>> {
        self.0.send(message)
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// As [`std::sync::mpsc::SyncSender`].
pub struct SyncSender<T>(Shared<T>);

impl<T> SyncSender<T> {
    /// Waits for room and sends `message`, unless the receiver is gone.
    #[track_caller]
    pub fn send(&self, message: T) -> Result<(), SendError<T>> {
        let step = step_here("send", Kind::Write).on(self.0.object());
        runtime::step(step);
        let mut message = Some(message);
        let turn = self.0.wait(step, "room in the channel", |channel| {
            if !channel.has_receiver {
                return Some(None);
            }
            (channel.messages.len() < channel.bound.max(1)).then(|| {
                channel.messages.extend(message.take());
                (channel.bound == 0).then_some(channel.received)
            })
        });
        self.0.change(|_| {});
        if let Some(turn) = turn {
            message = self.0.wait(step, "the channel's receiver", |channel| {
                match channel.received > turn {
                    true => Some(None),
                    false => (!channel.has_receiver).then(|| channel.messages.pop_front()),
                }
            });
        }
        message.map_or(Ok(()), |message| Err(SendError(message)))
    }

    /// Sends `message` if that needs no wait.
    #[track_caller]
    pub fn try_send(&self, message: T) -> Result<(), TrySendError<T>> {
        runtime::step(step_here("try_send", Kind::Read).on(self.0.object()));
        self.0.read(|channel| {
            if !channel.has_receiver {
                Err(TrySendError::Disconnected(message))
            } else if channel.messages.len() < channel.bound.max(channel.receiver_waits.into()) {
                channel.messages.push_back(message);
                Ok(())
            } else {
                Err(TrySendError::Full(message))
            }
        })?;
        runtime::tell(|run| run.progress());
        self.0.change(|_| Ok(()))
    }
}

impl<T> Clone for SyncSender<T> {
    fn clone(&self) -> Self {
        self.0.read(|channel| channel.senders += 1);
        Self(Arc::clone(&self.0))
    }
}

impl<T> Drop for SyncSender<T> {
    fn drop(&mut self) {
        touch(&self.0);
        // Only the last sender's drop can be seen. No sender is left then that could be cloned.
        let is_last = self.0.read(|channel| {
            let is_last = channel.senders == 1;
            channel.senders -= usize::from(!is_last);
            is_last
        });
        if is_last {
            runtime::step(Step::new("drop", Kind::Write).on(self.0.object()));
            self.0.change(|channel| channel.senders = 0);
        }
    }
}

/// As [`std::sync::mpsc::Receiver`]. Like std's, it is not `Sync`.
pub struct Receiver<T>(Shared<T>, PhantomData<Cell<()>>);

impl<T> std::panic::RefUnwindSafe for Receiver<T> {}

impl<T> Receiver<T> {
    /// Waits for a message, or until every sender is gone.
    #[track_caller]
    pub fn recv(&self) -> Result<T, RecvError> {
        let received = self.receive(step_here("recv", Kind::Sync), Duration::MAX);
        received.map_err(|_| RecvError)
    }

    /// As [`recv`](Self::recv), for at most `timeout`.
    #[track_caller]
    pub fn recv_timeout(&self, timeout: Duration) -> Result<T, RecvTimeoutError> {
        self.receive(step_here("recv_timeout", Kind::Read), timeout)
    }

    /// Takes a message if there is one.
    #[track_caller]
    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        let received = self.receive(step_here("try_recv", Kind::Read), Duration::ZERO);
        received.map_err(|error| match error {
            RecvTimeoutError::Timeout => TryRecvError::Empty,
            RecvTimeoutError::Disconnected => TryRecvError::Disconnected,
        })
    }

    /// The messages, until every sender is gone.
    #[track_caller]
    pub fn iter(&self) -> Iter<'_, T> {
        Iter(self, step_here("recv", Kind::Sync))
    }

    /// The messages, until there is none.
    #[track_caller]
    pub fn try_iter(&self) -> TryIter<'_, T> {
        TryIter(self, step_here("try_recv", Kind::Read))
    }

    fn receive(&self, step: Step, timeout: Duration) -> Result<T, RecvTimeoutError> {
        runtime::step(step.on(self.0.object()));
        // Without a buffer, `try_send` sees the wait begin and end.
        let wait_is_seen = !timeout.is_zero() && self.0.read(|channel| channel.bound == 0);
        let show_wait = || wait_is_seen.then(|| touch(&self.0));
        show_wait();
        let what = "a message, or the drop of the channel's last sender";
        let message = self
            .0
            .wait_timeout(step, what, timeout, |channel, expired| {
                let result = match channel.messages.pop_front() {
                    Some(message) => Some(Ok(message)),
                    None if channel.senders == 0 => Some(Err(RecvTimeoutError::Disconnected)),
                    None => expired.then_some(Err(RecvTimeoutError::Timeout)),
                };
                channel.received += u64::from(matches!(result, Some(Ok(_))));
                channel.receiver_waits = result.is_none();
                result
            });
        show_wait();
        let message = message?;
        runtime::tell(|run| run.progress());
        self.0.change(|_| Ok(message))
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        runtime::step(Step::new("drop", Kind::Write).on(self.0.object()));
        let unread = self.0.change(|channel| {
            channel.has_receiver = false;
            // Without a buffer the message goes back to its sender.
            (channel.bound > 0).then(|| std::mem::take(&mut channel.messages))
        });
        drop(unread);
    }
}

// Each iterator keeps the line that made it, since `next` is often called from inside std.

/// As [`std::sync::mpsc::Iter`].
#[derive(Debug)]
pub struct Iter<'a, T>(&'a Receiver<T>, Step);

/// As [`std::sync::mpsc::TryIter`].
#[derive(Debug)]
pub struct TryIter<'a, T>(&'a Receiver<T>, Step);

/// As [`std::sync::mpsc::IntoIter`].
#[derive(Debug)]
pub struct IntoIter<T>(Receiver<T>, Step);

impl<T> Iterator for Iter<'_, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.0.receive(self.1, Duration::MAX).ok()
    }
}

impl<T> Iterator for TryIter<'_, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.0.receive(self.1, Duration::ZERO).ok()
    }
}

impl<T> Iterator for IntoIter<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.0.receive(self.1, Duration::MAX).ok()
    }
}

impl<'a, T> IntoIterator for &'a Receiver<T> {
    type Item = T;
    type IntoIter = Iter<'a, T>;

    #[track_caller]
    fn into_iter(self) -> Iter<'a, T> {
        self.iter()
    }
}

impl<T> IntoIterator for Receiver<T> {
    type Item = T;
    type IntoIter = IntoIter<T>;

    #[track_caller]
    fn into_iter(self) -> IntoIter<T> {
        IntoIter(self, step_here("recv", Kind::Sync))
    }
}

macro_rules! debug_by_name {
    ($($end:ident),*) => {$(
        impl<T> fmt::Debug for $end<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($end)).finish_non_exhaustive()
            }
        }
    )*};
}
debug_by_name!(Sender, SyncSender, Receiver);

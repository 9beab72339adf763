//! A connection from Envoy, read in turns and written in batches.

use std::{
    io,
    pin::Pin,
    task::{Context, Poll, ready},
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    task::JoinHandle,
};
use tonic::transport::server::Connected;

/// h2 would take in every waiting call before any is answered. Under overload they would all hold
/// memory and age together; this way the backlog stays in Envoy, and what is read gets done.
const BYTES_PER_TURN: usize = 32 << 10;

pub struct Connection<Stream> {
    stream: Stream,
    read_this_turn: usize,
    /// An empty task, which ends once the runtime has run what was queued before it.
    others_turn: Option<JoinHandle<()>>,
}

impl<Stream> Connection<Stream> {
    pub fn new(stream: Stream) -> Self {
        Self {
            stream,
            read_this_turn: 0,
            others_turn: None,
        }
    }
}

impl<Stream> Connected for Connection<Stream> {
    type ConnectInfo = ();

    fn connect_info(&self) {}
}

impl<Stream: AsyncRead + Unpin> AsyncRead for Connection<Stream> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        if self.read_this_turn >= BYTES_PER_TURN {
            // One `Pending` would not do, since hyper polls again for each call that it accepts.
            let others = self
                .others_turn
                .get_or_insert_with(|| tokio::spawn(async {}));
            let _ = ready!(Pin::new(others).poll(context));
            (self.read_this_turn, self.others_turn) = (0, None);
        }
        let room = buffer.remaining();
        let read = Pin::new(&mut self.stream).poll_read(context, buffer);
        self.read_this_turn = match read {
            Poll::Ready(_) => self.read_this_turn + room - buffer.remaining(),
            Poll::Pending => 0,
        };
        read
    }
}

/// Leaves out vectored writes. Given those, h2 makes a system call for each reply of 256 bytes or
/// more; without them it gathers replies of up to 1 KiB.
impl<Stream: AsyncWrite + Unpin> AsyncWrite for Connection<Stream> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

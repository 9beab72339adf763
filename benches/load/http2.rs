//! A bare HTTP/2 client. The generator shares its cores with what it measures, so it must be cheap.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result, ensure};
use bytes::{Buf, BufMut, Bytes, BytesMut};
use h2::client::{ResponseFuture, SendRequest};
use h2::{RecvStream, SendStream};
use http::header::{CONTENT_TYPE, TE};
use http::{HeaderValue, Method, Request, StatusCode, Uri};
use tokio::net::TcpSocket;

const BUFFER: usize = 256 << 10;
const WINDOW: u32 = 16 << 20;
/// Not 127.0.0.1, for which Envoy would append the machine's own address to X-Forwarded-For.
const SOURCE: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);

pub struct Connection(SendRequest<Bytes>);

impl Connection {
    pub async fn open(server: SocketAddr) -> Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.bind((SOURCE, 0).into())?;
        let connecting = socket.connect(server).await;
        let mut tcp = connecting.with_context(|| format!("connecting to {server}"))?;
        tcp.set_nodelay(true)?;
        // h2 flushes after every large DATA frame. The pipe gathers them into one write a turn, as
        // Envoy does, so that a large request costs no more system calls than a small one.
        let (near, mut far) = tokio::io::duplex(BUFFER);
        tokio::spawn(async move {
            tokio::io::copy_bidirectional_with_sizes(&mut far, &mut tcp, BUFFER, BUFFER).await
        });
        let (sender, connection) = h2::client::Builder::new()
            .initial_window_size(WINDOW)
            .initial_connection_window_size(WINDOW)
            .initial_max_send_streams(1)
            .handshake(near)
            .await?;
        tokio::spawn(connection);
        Ok(Self(sender))
    }

    pub async fn start(&self, head: Request<()>) -> Result<(ResponseFuture, SendStream<Bytes>)> {
        Ok(self.0.clone().ready().await?.send_request(head, false)?)
    }

    pub async fn exchange(&self, head: Request<()>, body: Bytes) -> Result<(StatusCode, Bytes)> {
        let (response, mut stream) = self.start(head).await?;
        stream.send_data(body, true)?;
        let response = response.await?;
        Ok((response.status(), read_all(response.into_body()).await?))
    }

    /// Sends one framed gRPC message and returns the one that comes back.
    pub async fn call(&self, method: &Uri, message: Bytes) -> Result<Bytes> {
        let (_, mut reply) = self.exchange(grpc_head(method), message).await?;
        ensure!(reply.len() >= GRPC_PREFIX, "{} failed", method.path());
        reply.advance(GRPC_PREFIX);
        Ok(reply)
    }
}

async fn read_all(mut body: RecvStream) -> Result<Bytes> {
    let mut whole = Bytes::new();
    while let Some(chunk) = body.data().await.transpose()? {
        body.flow_control().release_capacity(chunk.len())?;
        whole = if whole.is_empty() {
            chunk
        } else {
            [whole, chunk].concat().into()
        };
    }
    Ok(whole)
}

const GRPC_PREFIX: usize = 5;

pub fn grpc_frame(message: &[u8]) -> Bytes {
    let mut framed = BytesMut::with_capacity(GRPC_PREFIX + message.len());
    framed.put_u8(0);
    framed.put_u32(message.len() as u32);
    framed.put_slice(message);
    framed.freeze()
}

pub fn grpc_head(method: &Uri) -> Request<()> {
    let mut head = Request::new(());
    *head.method_mut() = Method::POST;
    *head.uri_mut() = method.clone();
    let headers = head.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    headers.insert(TE, HeaderValue::from_static("trailers"));
    head
}

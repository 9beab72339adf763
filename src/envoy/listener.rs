//! The gRPC port, and who may use it.

use std::{
    fs, io,
    os::unix::{fs::FileTypeExt, net::UnixStream},
    path::{Path, PathBuf},
};

use anyhow::Context;
use subtle::ConstantTimeEq;
use tokio::net::UnixListener;
use tonic::{
    Status,
    service::Interceptor,
    transport::{Certificate, Identity, ServerTlsConfig, server::TcpIncoming},
};

use crate::config::{Listen, ServerTls};

pub enum Listener {
    Tcp(TcpIncoming),
    Unix(UnixListener, SocketFile),
}

/// Removes the socket's file when the server ends.
pub struct SocketFile(PathBuf);

impl Listener {
    pub fn bind(listen: &Listen) -> anyhow::Result<Self> {
        match listen {
            Listen::Tcp(address) => TcpIncoming::bind(*address)
                .map(|incoming| Self::Tcp(incoming.with_nodelay(Some(true))))
                .with_context(|| format!("server.listen: cannot listen on {address}")),
            Listen::Unix(path) => bind_unix(path)
                .map(|listener| Self::Unix(listener, SocketFile(path.clone())))
                .with_context(|| format!("server.listen: cannot listen on {}", path.display())),
        }
    }
}

/// Takes over the socket of a process that was killed, but never a live one or another file.
fn bind_unix(path: &Path) -> io::Result<UnixListener> {
    let is_socket = fs::metadata(path).is_ok_and(|file| file.file_type().is_socket());
    let refused = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
    if is_socket && UnixStream::connect(path).is_err_and(refused) {
        fs::remove_file(path)?;
    }
    UnixListener::bind(path)
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

pub fn tls_config(tls: &ServerTls) -> anyhow::Result<ServerTlsConfig> {
    let read = |path: &PathBuf| {
        fs::read(path).with_context(|| format!("server.tls: cannot read {}", path.display()))
    };
    let config =
        ServerTlsConfig::new().identity(Identity::from_pem(read(&tls.cert)?, read(&tls.key)?));
    Ok(match &tls.client_ca {
        Some(path) => config.client_ca_root(Certificate::from_pem(read(path)?)),
        None => config,
    })
}

/// Requires `authorization: Bearer TOKEN` on every call.
#[derive(Clone)]
pub struct RequireToken(pub bytes::Bytes);

impl Interceptor for RequireToken {
    fn call(&mut self, call: tonic::Request<()>) -> Result<tonic::Request<()>, Status> {
        let header = call.metadata().get("authorization");
        let token = header.and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
        match token.is_some_and(|token| token.ct_eq(&self.0).into()) {
            true => Ok(call),
            false => Err(Status::unauthenticated(
                "send PORTCULLIS_GRPC_TOKEN as a Bearer token",
            )),
        }
    }
}

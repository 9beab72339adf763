//! A TCP relay that can go silent, as a cut network does: no reset, and no answer.

use std::net::{IpAddr, Ipv4Addr};

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::support::free_port;

pub struct Link {
    pub port: u16,
    cut: watch::Sender<Vec<IpAddr>>,
    _relaying: JoinSet<()>,
}

impl Link {
    pub async fn to(target: u16) -> Self {
        let port = free_port();
        let listener = TcpListener::bind(("127.0.0.1", port)).await.unwrap();
        let (cut, watched) = watch::channel(Vec::new());
        let mut relaying = JoinSet::new();
        relaying.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, source)) = listener.accept().await {
                connections.spawn(relay(client, source.ip(), target, watched.clone()));
            }
        });
        Self {
            port,
            cut,
            _relaying: relaying,
        }
    }

    pub fn cut_off(&self, source: Ipv4Addr) {
        self.cut.send_modify(|sources| sources.push(source.into()));
    }

    pub fn mend(&self) {
        self.cut.send_modify(Vec::clear);
    }
}

async fn relay(
    mut client: TcpStream,
    source: IpAddr,
    target: u16,
    mut cut: watch::Receiver<Vec<IpAddr>>,
) {
    let copy = async {
        let mut server = TcpStream::connect(("127.0.0.1", target)).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        tokio::io::copy_bidirectional(&mut client, &mut server).await
    };
    tokio::select! {
        biased;
        _ = cut.wait_for(|sources| sources.contains(&source)) => {}
        _ = copy => return,
    }
    let _ = cut.wait_for(|sources| !sources.contains(&source)).await;
}

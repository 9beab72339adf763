//! Keeps a connection to one primary, and checks that it is fit to hold locks.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use parking_lot::RwLock;
use redis::{InfoDict, aio::MultiplexedConnection};
use tokio::time::{sleep, timeout};

use super::{Shared, node::evaluate};
use crate::store::{Answer, Fault, HEARTBEAT, NodeReport, Script, url::Address};

pub struct Monitor {
    address: Address,
    shared: Arc<Shared>,
    /// Whether this primary has the key that names the format and the secret.
    pub holds_identity: AtomicBool,
    state: RwLock<State>,
}

struct State {
    /// Set only once it has passed its first check.
    connection: Result<MultiplexedConnection, Fault>,
    /// Why it admits nobody, although it answers.
    unfit: Option<Fault>,
    report: NodeReport,
}

impl Monitor {
    pub fn new(address: Address, holds_identity: bool, shared: Arc<Shared>) -> Self {
        let state = State {
            connection: Err(Fault::Unreachable(
                format!("connecting to {address}").into(),
            )),
            unfit: None,
            report: NodeReport {
                address: address.to_string(),
                ..NodeReport::default()
            },
        };
        let holds_identity = AtomicBool::new(holds_identity);
        Self {
            address,
            shared,
            holds_identity,
            state: RwLock::new(state),
        }
    }

    pub fn connection(&self) -> Result<MultiplexedConnection, Fault> {
        self.state.read().connection.clone()
    }

    pub fn permits(&self, script: Script) -> Result<(), Fault> {
        let state = self.state.read();
        state.connection.as_ref().map_err(Fault::clone)?;
        match &state.unfit {
            Some(fault) if script.admits() => Err(fault.clone()),
            _ => self.shared.identity.verdict(),
        }
    }

    pub fn report(&self) -> (NodeReport, Option<Fault>) {
        let fault = self.permits(Script::Reserve).err();
        (
            NodeReport {
                up: fault.is_none(),
                ..self.state.read().report.clone()
            },
            fault,
        )
    }

    /// The client library would keep a frozen or demoted connection, so any failed check drops it.
    pub async fn run(self: Arc<Self>) {
        loop {
            if let Err(fault) = self.beat().await {
                self.state.write().connection = Err(fault.standing());
            }
            self.shared.checked.notify_waiters();
            sleep(HEARTBEAT).await;
        }
    }

    async fn beat(&self) -> Result<(), Fault> {
        let Shared { connector, url, .. } = &*self.shared;
        let existing = self.connection().ok();
        let is_new = existing.is_none();
        let mut connection = match existing {
            Some(connection) => connection,
            None => {
                connector
                    .connect(&self.address, &url.account, url.database)
                    .await?
            }
        };
        let checked = timeout(connector.patience, self.check(&mut connection, is_new)).await;
        let (report, unfit) = checked.map_err(|_| Fault::Slow)??;
        *self.state.write() = State {
            connection: Ok(connection),
            unfit,
            report,
        };
        Ok(())
    }

    async fn check(
        &self,
        connection: &mut MultiplexedConnection,
        is_new: bool,
    ) -> Result<(NodeReport, Option<Fault>), Fault> {
        let Shared {
            identity, clock, ..
        } = &*self.shared;
        // PING succeeds on a Redis that is full or read-only. A script that may write does not.
        let full = match evaluate(connection, Script::Reserve, &[], clock).await {
            Err(Fault::Full) => Some(Fault::Full),
            probe => probe.map(|_| None)?,
        };
        if self.holds_identity.load(Ordering::Relaxed) {
            match evaluate(connection, Script::Identity, &[&identity.call()], clock).await {
                // Its slot is leaving this shard, whose other keys are as good as before.
                Err(Fault::Moving) => {}
                reply => Answer::split(reply?, 1)?
                    .try_for_each(|answer| identity.judge(answer, is_new))?,
            }
        }

        // Managed services block CONFIG, but not INFO.
        let mut info = redis::cmd("INFO");
        let info: InfoDict = info
            .arg("memory")
            .arg("persistence")
            .query_async(connection)
            .await?;
        let report = NodeReport {
            address: self.address.to_string(),
            up: true,
            used_memory: info.get("used_memory").unwrap_or_default(),
            max_memory: info.get("maxmemory").unwrap_or_default(),
            eviction_policy: info.get("maxmemory_policy").unwrap_or_default(),
            append_only: info.get::<u8>("aof_enabled") == Some(1),
            has_saved: info.get::<u64>("rdb_saves") > Some(0),
        };
        let evicts = report.max_memory > 0 && report.eviction_policy != "noeviction";
        let evicting = evicts.then(|| Fault::Evicting(report.eviction_policy.as_str().into()));
        Ok((report, evicting.or(full)))
    }
}

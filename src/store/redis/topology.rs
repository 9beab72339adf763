//! Finds out which primary serves which keys, from Sentinel or from Cluster.

use std::{collections::HashMap, ops::RangeInclusive};

use futures_util::future::join_all;
use redis::{Cmd, Value, aio::MultiplexedConnection};
use tokio::time::timeout;

use super::connector::Connector;
use crate::store::{
    Fault,
    call::parse,
    url::{Account, Address, RedisUrl, Topology},
};

const SLOTS: u16 = 16_384;

/// Primaries by the slots that they serve, in order.
pub type Layout = Vec<(RangeInclusive<u16>, Address)>;

/// The Cluster slot of a key. Every key here has a hash tag.
pub fn slot_of(key: &[u8]) -> u16 {
    let tag = key
        .split(|byte| matches!(byte, b'{' | b'}'))
        .nth(1)
        .unwrap_or(key);
    crc16::State::<crc16::XMODEM>::calculate(tag) % SLOTS
}

pub struct Explorer {
    url: RedisUrl,
    connector: Connector,
    connections: HashMap<Address, MultiplexedConnection>,
    /// Cluster nodes to ask, in turn.
    informants: Vec<Address>,
    primary: Option<Address>,
}

impl Explorer {
    pub fn new(url: RedisUrl, connector: Connector) -> Self {
        let informants = url.seeds.clone();
        Self {
            url,
            connector,
            connections: HashMap::new(),
            informants,
            primary: None,
        }
    }

    pub async fn layout(&mut self) -> Result<Layout, Fault> {
        let primary = match self.url.topology.clone() {
            Topology::Standalone => self.url.seeds[0].clone(),
            Topology::Sentinel { service, account } => {
                self.ask_sentinels(&service, &account).await?
            }
            Topology::Cluster => return self.ask_cluster().await,
        };
        Ok(vec![(0..=SLOTS - 1, primary)])
    }

    /// Asks them all, since one that is cut off with the old primary still names it.
    async fn ask_sentinels(&mut self, service: &str, account: &Account) -> Result<Address, Fault> {
        let mut command = redis::cmd("SENTINEL");
        command.arg("get-master-addr-by-name").arg(service);
        let mut fault = Fault::Failed(format!("no Sentinel knows the service {service}").into());
        let mut votes = Vec::new();
        for reply in self.ask(&self.url.seeds.clone(), account, &command).await {
            match reply.and_then(parse::<Option<(String, u16)>>) {
                Ok(named) => votes.extend(named.map(|(host, port)| Address { host, port })),
                Err(error) => fault = error,
            }
        }
        let support = |address: &&Address| {
            let count = votes.iter().filter(|vote| vote == address).count();
            (count, self.primary.as_ref() == Some(address))
        };
        let primary = votes.iter().max_by_key(support).ok_or(fault)?.clone();
        Ok(self.primary.insert(primary).clone())
    }

    /// Asks the next node each time, so that one with a stale view cannot mislead for long.
    async fn ask_cluster(&mut self) -> Result<Layout, Fault> {
        let mut command = redis::cmd("CLUSTER");
        command.arg("SLOTS");
        self.informants.rotate_left(1);
        let informant = self.informants[0].clone();
        let account = self.url.account.clone();
        let mut replies = self
            .ask(std::slice::from_ref(&informant), &account, &command)
            .await;
        let ranges: Vec<Value> = parse(replies.pop().unwrap_or(Err(Fault::Slow))?)?;

        let mut layout = Layout::new();
        let mut members = self.url.seeds.clone();
        for range in ranges {
            let mut fields = parse::<Vec<Value>>(range)?.into_iter();
            let mut next = || fields.next().unwrap_or_default();
            let slots = parse(next())?..=parse(next())?;
            let nodes: Vec<_> = fields
                .filter_map(|node| node_address(node, &informant))
                .collect();
            layout.extend(nodes.first().map(|primary| (slots, primary.clone())));
            members.extend(nodes);
        }
        if layout.is_empty() {
            return Err(Fault::Unreachable(
                format!("{informant} knows no Cluster slots").into(),
            ));
        }
        self.informants.retain(|address| members.contains(address));
        self.connections
            .retain(|address, _| members.contains(address));
        for member in members {
            if !self.informants.contains(&member) {
                self.informants.push(member);
            }
        }
        layout.sort_by_key(|(slots, _)| *slots.start());
        Ok(layout)
    }

    async fn ask(
        &mut self,
        addresses: &[Address],
        account: &Account,
        command: &Cmd,
    ) -> Vec<Result<Value, Fault>> {
        let connector = &self.connector;
        let asked = addresses.iter().map(|address| {
            let existing = self.connections.remove(address);
            timeout(connector.patience, async move {
                let mut connection = match existing {
                    Some(connection) => connection,
                    None => connector.connect(address, account, 0).await?,
                };
                let reply: Value = command.query_async(&mut connection).await?;
                Ok((connection, reply))
            })
        });
        let replies = join_all(asked).await;
        let keep = |(address, reply): (&Address, Result<Result<_, Fault>, _>)| {
            let (connection, reply) = reply.unwrap_or(Err(Fault::Slow))?;
            self.connections.insert(address.clone(), connection);
            Ok(reply)
        };
        addresses.iter().zip(replies).map(keep).collect()
    }
}

/// A node that does not know its own address is where it was asked.
fn node_address(node: Value, informant: &Address) -> Option<Address> {
    let mut fields = parse::<Vec<Value>>(node).ok()?.into_iter();
    let host: Option<String> = parse(fields.next()?).ok()?;
    let host = host
        .filter(|host| !host.is_empty())
        .unwrap_or_else(|| informant.host.clone());
    Some(Address {
        host,
        port: parse(fields.next()?).ok()?,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn slots_follow_the_hash_tag() {
        // CLUSTER KEYSLOT foo
        assert_eq!(super::slot_of(b"login:account:{foo}"), 12182);
    }
}

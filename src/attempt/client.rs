//! Whose address a request counts against.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use serde::{Deserialize, Deserializer, de::Error};

use super::{Headers, Refusal};

const FORWARDED_FOR: &str = "x-forwarded-for";

/// The `[client]` table.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClientPolicy {
    #[serde(deserialize_with = "proxies")]
    trusted_proxies: Vec<IpNet>,
    #[serde(deserialize_with = "prefix_length")]
    ipv6_prefix: u8,
    #[serde(deserialize_with = "networks")]
    allow: Vec<IpNet>,
    #[serde(deserialize_with = "networks")]
    deny: Vec<IpNet>,
}

impl Default for ClientPolicy {
    fn default() -> Self {
        Self {
            trusted_proxies: Vec::new(),
            ipv6_prefix: 56,
            allow: Vec::new(),
            deny: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Client {
    pub address: IpAddr,
    /// What the address limit counts: one IPv4 address, or an IPv6 prefix.
    pub network: IpNet,
    pub standing: Standing,
    /// The peer looks like a load balancer that is missing from `trusted_proxies`.
    pub ignored_forwarded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Ordinary,
    Allowed,
    Denied,
}

impl ClientPolicy {
    pub fn trusted_proxies(&self) -> &[IpNet] {
        &self.trusted_proxies
    }

    pub fn resolve(&self, peer: IpAddr, headers: &Headers) -> Result<Client, Refusal> {
        let peer = peer.to_canonical();
        let mut address = peer;
        let mut entries = headers.list(FORWARDED_FOR);
        while lists(&self.trusted_proxies, address)
            && let Some(entry) = entries.next_back()
        {
            address = forwarded_address(entry).ok_or(Refusal::ForwardedFor)?;
        }
        let standing = if lists(&self.deny, address) {
            Standing::Denied
        } else if lists(&self.allow, address) {
            Standing::Allowed
        } else {
            Standing::Ordinary
        };
        Ok(Client {
            address,
            network: self.network(address),
            standing,
            ignored_forwarded: is_private(peer)
                && !lists(&self.trusted_proxies, peer)
                && forwards_for_others(peer, headers),
        })
    }

    pub fn network(&self, address: IpAddr) -> IpNet {
        match address.to_canonical() {
            IpAddr::V4(address) => Ipv4Net::from(address).into(),
            IpAddr::V6(address) => Ipv6Net::new(address, self.ipv6_prefix)
                .map_or(address.into(), |network| network.trunc())
                .into(),
        }
    }
}

fn lists(networks: &[IpNet], address: IpAddr) -> bool {
    networks.iter().any(|network| network.contains(&address))
}

/// Some load balancers add the port.
fn forwarded_address(entry: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(entry).ok()?;
    let address = text
        .parse()
        .or_else(|_| text.parse().map(|socket: SocketAddr| socket.ip()));
    address.ok().map(|address: IpAddr| address.to_canonical())
}

fn is_private(address: IpAddr) -> bool {
    const SHARED: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(100, 64, 0, 0), 10);
    match address {
        IpAddr::V4(v4) => {
            v4.is_private() || v4.is_loopback() || v4.is_link_local() || SHARED.contains(&v4)
        }
        IpAddr::V6(v6) => v6.is_unique_local() || v6.is_loopback() || v6.is_unicast_link_local(),
    }
}

/// A gateway appends one entry itself: the peer, or the machine's address for a loopback peer.
fn forwards_for_others(peer: IpAddr, headers: &Headers) -> bool {
    let mut entries = headers.list(FORWARDED_FOR);
    let Some(last) = entries.next_back() else {
        return false;
    };
    entries.next().is_some() || !(peer.is_loopback() || forwarded_address(last) == Some(peer))
}

fn networks<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<IpNet>, D::Error> {
    let network = |text: &String| match text
        .parse()
        .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
    {
        Ok(IpNet::V6(network)) if network.addr().to_ipv4_mapped().is_some() => {
            Err(D::Error::custom(format!(
                "{text:?} would never match, as mapped addresses count as IPv4; write it as IPv4"
            )))
        }
        Ok(network) => Ok(network.trunc()),
        Err(_) => Err(D::Error::custom(format!(
            "{text:?} is not an address or a network; write one such as \"10.0.0.0/8\""
        ))),
    };
    Vec::<String>::deserialize(input)?
        .iter()
        .map(network)
        .collect()
}

fn proxies<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<IpNet>, D::Error> {
    let proxies = networks(input)?;
    if proxies.iter().any(|network| network.prefix_len() == 0) {
        return Err(D::Error::custom(
            "trusting every address lets a client choose its own; list only your proxies' networks",
        ));
    }
    Ok(proxies)
}

fn prefix_length<'de, D: Deserializer<'de>>(input: D) -> Result<u8, D::Error> {
    match u8::try_from(i64::deserialize(input)?) {
        Ok(length @ 16..=128) => Ok(length),
        _ => Err(D::Error::custom(
            "use a prefix length from 16 to 128, such as 56",
        )),
    }
}

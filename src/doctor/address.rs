//! Does the gate see the client's real address?

use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;

use super::finding::Findings;
use super::prober::{Answer, Prober, Variation};

/// From the range reserved for documentation, so it is nobody's.
const FORGED: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 77);

pub async fn check(
    prober: &mut Prober<'_>,
    first: &Answer,
    trusted: &[IpNet],
    all: &mut Findings,
) -> anyhow::Result<()> {
    let Some(seen) = &first.seen else {
        return Ok(());
    };
    let address = seen.address;
    if seen.ignored_forwarded {
        all.fault("address", format!(
            "A load balancer at {address} is taken for the client, so all users share one address limit. \
             Add it to client.trusted_proxies."
        ));
    } else if Some(address) == first.sent_from {
        all.ok(
            "address",
            format!("The gate sees this machine's address, {address}."),
        );
    } else if trusted.iter().any(|network| network.contains(&address)) {
        all.warning("address", format!(
            "The gate takes {address}, a trusted proxy, for the client. Unless that is this machine, make the proxy \
             append to X-Forwarded-For."
        ));
    } else if is_internal(address) {
        all.warning("address", format!(
            "The gate sees the private address {address}, which is not the one this request left from. If a load balancer \
             or NAT hides clients behind it, all users share one address limit."
        ));
    } else {
        all.ok(
            "address",
            format!("The gate sees {address}, which should be this machine's public address."),
        );
    }

    let forged = Variation {
        header: Some(("x-forwarded-for", FORGED.to_string())),
        ..Variation::default()
    };
    match prober.send(&forged).await?.seen {
        Some(seen) if seen.address == FORGED => all.fault("forwarded", format!(
            "A forged X-Forwarded-For is believed, so a client here can choose its own address. Narrow \
             client.trusted_proxies to the proxies themselves, and make each append the address that it saw. \
             The request reached Envoy from {}.", seen.peer
        )),
        Some(_) => all.ok("forwarded", "A forged X-Forwarded-For is ignored."),
        None => all.warning("forwarded", "A request with X-Forwarded-For did not reach the gate, so forgery was not checked."),
    }
    Ok(())
}

fn is_internal(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_private() || address.is_loopback(),
        IpAddr::V6(address) => address.is_unique_local() || address.is_loopback(),
    }
}

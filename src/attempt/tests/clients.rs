use super::*;

fn resolve(policy: &str, peer: &str, forwarded: &[&str]) -> Result<Client, Refusal> {
    let pairs: Vec<_> = forwarded
        .iter()
        .map(|value| ("x-forwarded-for", *value))
        .collect();
    toml::from_str::<ClientPolicy>(policy)
        .unwrap()
        .resolve(peer.parse().unwrap(), &headers(&pairs))
}

#[test]
fn forwarded_addresses_are_believed_only_as_far_as_trusted_proxies_vouch() {
    let policy = r#"trusted_proxies = ["10.0.0.0/8"]"#;
    for (peer, forwarded, address) in [
        ("192.0.2.1", &["198.51.100.1"][..], "192.0.2.1"),
        ("10.0.0.1", &[], "10.0.0.1"),
        (
            "10.0.0.1",
            &["forged, 198.51.100.1, 192.0.2.1", "10.0.0.2,10.0.0.1"],
            "192.0.2.1",
        ),
        ("10.0.0.1", &["10.0.0.3, 10.0.0.2"], "10.0.0.3"),
        ("::ffff:10.0.0.1", &["::ffff:192.0.2.1"], "192.0.2.1"),
        ("10.0.0.1", &["192.0.2.1:4711"], "192.0.2.1"),
        ("10.0.0.1", &["[2001:db8::1]:4711"], "2001:db8::1"),
    ] {
        let client = resolve(policy, peer, forwarded).unwrap();
        assert_eq!(client.address.to_string(), address, "{forwarded:?}");
        assert!(!client.ignored_forwarded);
    }
    assert_eq!(
        resolve(policy, "10.0.0.1", &["192.0.2.1, unknown"]),
        Err(Refusal::ForwardedFor)
    );
}

#[test]
fn ipv6_counts_by_prefix() {
    let network = |policy, peer| resolve(policy, peer, &[]).unwrap().network.to_string();
    assert_eq!(network("", "2001:db8:0:1ff::1"), "2001:db8:0:100::/56");
    assert_eq!(
        network("ipv6_prefix = 64", "2001:db8:0:1ff::1"),
        "2001:db8:0:1ff::/64"
    );
    assert_eq!(network("", "::ffff:192.0.2.1"), "192.0.2.1/32");
}

#[test]
fn deny_beats_allow() {
    let policy = "allow = ['192.0.2.0/24']\ndeny = ['192.0.2.7']";
    let standing = |peer| resolve(policy, peer, &[]).unwrap().standing;
    assert_eq!(standing("192.0.2.1"), Standing::Allowed);
    assert_eq!(standing("192.0.2.7"), Standing::Denied);
    assert_eq!(standing("192.0.3.1"), Standing::Ordinary);
}

#[test]
fn an_untrusted_load_balancer_is_noticed_and_envoys_own_entry_is_not() {
    for (peer, forwarded, noticed) in [
        ("10.0.0.1", "192.0.2.1,10.0.0.1", true),
        ("10.0.0.1", "192.0.2.1", true),
        ("10.0.0.1", "10.0.0.1", false),
        ("127.0.0.1", "10.0.0.9", false),
        ("192.0.2.1", "198.51.100.1,192.0.2.1", false),
    ] {
        assert_eq!(
            resolve("", peer, &[forwarded]).unwrap().ignored_forwarded,
            noticed,
            "{peer} {forwarded}"
        );
    }
}

#[test]
fn an_unworkable_policy_says_how_to_mend_it() {
    for (policy, mend) in [
        ("trusted_proxies = ['0.0.0.0/0']", "list only your proxies"),
        ("allow = ['10.0.0.0/33']", "write one such as"),
        ("deny = ['::ffff:192.0.2.1']", "write it as IPv4"),
        ("ipv6_prefix = 129", "from 16 to 128"),
        ("trusted = []", "trusted_proxies"),
    ] {
        let error = toml::from_str::<ClientPolicy>(policy)
            .unwrap_err()
            .to_string();
        assert!(error.contains(mend), "{error}");
    }
}

//! Who may call the gRPC port, which can mint tickets and report successes.

use std::fs;
use std::net::TcpListener;

use tempfile::NamedTempFile;

use super::certificates::Certificates;
use super::guesses_let_through;
use crate::support::{EnvoyConfig, PASSWORD, Process, Stack, StackBuilder, binary, free_port};

const TOKEN: &str = "a-grpc-token-for-tests-0123456789abcdef";
const SERVICE: &str = "envoy_grpc: { cluster_name: portcullis }";

async fn is_served(stack: Stack) {
    assert_eq!(guesses_let_through(&stack, "alice", 50).await, 5);
    let reply = stack.login("bob", PASSWORD).send().await;
    assert!(reply.cookie("portcullis_login").is_some(), "{reply:?}");
    assert!(!stack.log().contains(TOKEN));
}

async fn is_refused(stack: Stack) {
    let reply = stack.login("bob", PASSWORD).send().await;
    assert_eq!((reply.status, stack.app.count()), (503, 0));
    assert_eq!(stack.redis.keys("login:*").await, [""; 0]);
}

/// The tokens that Envoy sends to Check, the guard and the access log, in the file's order.
fn sending(file: &str, tokens: &[&str]) -> StackBuilder {
    let shipped = EnvoyConfig::shipped(file).0;
    let parts: Vec<_> = shipped.split(SERVICE).collect();
    assert_eq!(parts.len(), tokens.len() + 1);
    let mut config = String::new();
    for (part, token) in parts.iter().zip(tokens) {
        let indent = part.rsplit('\n').next().unwrap();
        let header = format!("{{ key: authorization, value: 'Bearer {token}' }}");
        config += &format!("{part}{SERVICE}\n{indent}initial_metadata: [{header}]");
    }
    Stack::builder()
        .replicas(1)
        .env("PORTCULLIS_GRPC_TOKEN", TOKEN)
        .envoy(EnvoyConfig(config + parts[tokens.len()]))
}

#[tokio::test]
async fn check_needs_the_token() {
    is_served(sending("envoy.yaml", &[TOKEN; 3]).start().await).await;
    is_refused(sending("envoy.yaml", &[&TOKEN[1..]; 3]).start().await).await;
    let silent = Stack::builder().replicas(1);
    is_refused(silent.env("PORTCULLIS_GRPC_TOKEN", TOKEN).start().await).await;
}

#[tokio::test]
async fn reports_need_the_token() {
    let stack = sending("envoy.yaml", &[TOKEN, "wrong", TOKEN])
        .start()
        .await;
    let unguarded = stack.login("bob", PASSWORD).send().await;
    assert_eq!((unguarded.status, stack.app.count()), (503, 1));

    // With their reports refused, successes keep their slots.
    for (token, sixth) in [(TOKEN, 200), ("wrong", 429)] {
        let stack = sending("log-only.yaml", &[TOKEN, token]).start().await;
        for status in [200, 200, 200, 200, 200, sixth] {
            assert_eq!(stack.login("bob", PASSWORD).send().await.status, status);
        }
    }
}

/// Portcullis trusts `ours`. Envoy shows `shown`, if anything.
async fn over_tls(ours: &Certificates, shown: Option<&Certificates>) -> Stack {
    let [ca, cert, key] = ["ca", "cert", "key"].map(|name| ours.path(name));
    let identity = shown.map_or_else(String::new, |shown| {
        let (cert, key) = (shown.path("cert"), shown.path("key"));
        format!(
            "{{ certificate_chain: {{ filename: {cert} }}, private_key: {{ filename: {key} }} }}"
        )
    });
    let cluster = format!(
        r#"
  - name: portcullis
    transport_socket:
      name: envoy.transport_sockets.tls
      typed_config:
        "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
        common_tls_context:
          alpn_protocols: [h2]
          tls_certificates: [{identity}]
          validation_context: {{ trusted_ca: {{ filename: {ca} }} }}
"#
    );
    let tls = format!("tls = {{ cert = '{cert}', key = '{key}', client_ca = '{ca}' }}");
    Stack::builder()
        .replicas(1)
        .config(&format!("[server]\n{tls}\n[[login]]"))
        .edit_envoy("\n  - name: portcullis\n", &cluster)
        .start()
        .await
}

#[tokio::test]
async fn mutual_tls_admits_only_the_authoritys_certificates() {
    let (ours, foreign) = (Certificates::new().await, Certificates::new().await);
    is_served(over_tls(&ours, Some(&ours)).await).await;
    is_refused(over_tls(&ours, Some(&foreign)).await).await;
    is_refused(over_tls(&ours, None).await).await;
}

/// The port is taken, so a start that passes the rule ends at binding it and opens nothing.
#[tokio::test]
async fn off_loopback_the_port_must_be_guarded() {
    let port = free_port();
    let _taken = TcpListener::bind(("127.0.0.1", port)).unwrap();
    let tls = Certificates::new().await;
    let [ca, cert, key] = ["ca", "cert", "key"].map(|name| tls.path(name));
    let one_way = format!("tls = {{ cert = '{cert}', key = '{key}' }}");
    let mutual = format!("tls = {{ cert = '{cert}', key = '{key}', client_ca = '{ca}' }}");
    for (server, token, refused) in [
        ("", None, true),
        (&*one_way, None, true),
        (&*mutual, None, false),
        ("network_guarded = true", None, false),
        ("", Some(("PORTCULLIS_GRPC_TOKEN", TOKEN)), false),
    ] {
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, format!("[server]\n{server}\n[[login]]")).unwrap();
        let mut command = binary();
        command
            .args([
                "serve",
                "--store=memory",
                &format!("--listen=0.0.0.0:{port}"),
                "--config",
            ])
            .arg(file.path())
            .arg(format!("--admin-listen=127.0.0.1:{}", free_port()))
            .arg(format!("--metrics-listen=127.0.0.1:{}", free_port()))
            .envs(token);
        let mut sidecar = Process::spawn(command);
        assert!(!sidecar.exited().await.success());
        let log = sidecar.log();
        assert_eq!(log.contains("network_guarded"), refused, "{server}: {log}");
        assert_eq!(log.contains("os error"), !refused, "{server}: {log}");
    }
}

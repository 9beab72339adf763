//! Manifests against a real API server, and the pods' own settings run outside a cluster.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

use super::{deploy, kustomize, list, of_kind, withstands_a_burst};
use crate::support::{App, Process, Sidecar, free_port, program, run, try_run};

const TOKEN: &str = "a-token-for-this-test";

struct ApiServer {
    server: Process,
    _etcd: Process,
    port: u16,
    folder: TempDir,
}

impl ApiServer {
    async fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let (port, etcd_port) = (free_port(), free_port());
        let clients = format!("http://127.0.0.1:{etcd_port}");
        let mut etcd = Command::new(program("etcd"));
        etcd.current_dir(&folder).args([
            format!("--listen-client-urls={clients}"),
            format!("--advertise-client-urls={clients}"),
            format!("--listen-peer-urls=http://127.0.0.1:{}", free_port()),
        ]);
        let mut etcd = Process::spawn(etcd);
        etcd.wait_for_port(etcd_port).await;

        let tokens = format!("{TOKEN},test,test,system:masters\n");
        fs::write(folder.path().join("tokens.csv"), tokens).unwrap();
        let mut openssl = Command::new(program("openssl"));
        run(openssl
            .current_dir(&folder)
            .args(["genrsa", "-out", "accounts.key"]))
        .await;
        let mut server = Command::new(program("kube-apiserver"));
        server.current_dir(&folder).args([
            &format!("--etcd-servers={clients}"),
            &format!("--secure-port={port}"),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--cert-dir=.",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--service-account-issuer=test",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
        ]);
        let mut api = Self {
            server: Process::spawn(server),
            _etcd: etcd,
            port,
            folder,
        };
        let mut probe = api.kubectl("get --raw /readyz");
        let ready = async || try_run(&mut probe).await.status.success();
        api.server
            .wait_until("the API server is ready", ready)
            .await;
        api
    }

    fn kubectl(&self, words: &str) -> Command {
        let mut command = Command::new(program("kubectl"));
        // Away from the user's own kubeconfig, and so from their clusters.
        command
            .env_clear()
            .env("HOME", self.folder.path())
            .current_dir(&self.folder)
            .arg(format!("--server=https://127.0.0.1:{}", self.port))
            .arg(format!("--token={TOKEN}"))
            .arg("--certificate-authority=apiserver.crt")
            .args(words.split(' '));
        command
    }

    /// Warnings fail too: that is how Pod Security judges a Deployment.
    fn dry_run(&self, path: &Path) -> Command {
        let mut command = self
            .kubectl("apply --server-side --dry-run=server --validate=strict --warnings-as-errors");
        if path.starts_with(deploy("kubernetes")) || path.starts_with(&self.folder) {
            command.arg("--namespace=portcullis");
        }
        command
            .arg(if path.is_dir() { "-k" } else { "-f" })
            .arg(path);
        command
    }

    async fn objection(&self, manifest: &str) -> String {
        let file = self.folder.path().join("broken.yaml");
        fs::write(&file, manifest).unwrap();
        let output = try_run(&mut self.dry_run(&file)).await;
        assert!(!output.status.success(), "accepted:\n{manifest}");
        String::from_utf8(output.stderr).unwrap()
    }
}

/// Every Kustomize folder, and every manifest outside one.
fn manifests(folder: &Path) -> Vec<PathBuf> {
    if folder.join("kustomization.yaml").exists() {
        return vec![folder.into()];
    }
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(manifests(&path));
        } else if fs::read_to_string(&path).unwrap().contains("\nkind: ") {
            found.push(path);
        }
    }
    found
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn every_manifest_passes_a_strict_server_side_dry_run() {
    let crds = env::var_os("PORTCULLIS_CRDS")
        .expect("run `scripts/get-crds FOLDER` and set PORTCULLIS_CRDS to that folder");
    let api = ApiServer::start().await;
    let crds = std::path::absolute(crds).unwrap();
    run(api.kubectl("apply --server-side --recursive -f").arg(crds)).await;
    run(&mut api.kubectl("wait --for=condition=Established --timeout=120s crd --all")).await;
    run(&mut api.kubectl("create namespace istio-system")).await;
    run(api
        .kubectl("apply -f")
        .arg(deploy("kubernetes/namespace.yaml")))
    .await;

    let manifests = manifests(&deploy(""));
    assert!(manifests.len() >= 9, "{manifests:?}");
    for path in manifests {
        print!("{}", run(&mut api.dry_run(&path)).await);
    }

    // The server must be able to say no: to a pod that is not restricted, and to a mistyped field.
    let shared = run(api.kubectl("kustomize").arg(deploy("kubernetes/shared"))).await;
    let as_root = shared.replace("runAsNonRoot: true", "runAsNonRoot: false");
    assert!(api.objection(&as_root).await.contains("PodSecurity"));
    let policies = fs::read_to_string(deploy("envoy-gateway/policies.yaml")).unwrap();
    let mistyped = policies
        .replace("failOpen", "failsOpen")
        .replace("  namespace: default\n", "");
    assert!(api.objection(&mistyped).await.contains("failsOpen"));
}

fn selects(selector: &Value, workload: &Value) -> bool {
    let labels = &workload["spec"]["template"]["metadata"]["labels"];
    let mut wanted = selector.as_object().unwrap().iter();
    wanted.all(|(name, value)| &labels[name] == value)
}

/// An API server accepts a selector that matches nothing.
#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn services_find_their_pods_and_redis_admits_its_clients() {
    let redis = kustomize("kubernetes/redis").await;
    let admitted = &of_kind(&redis, "NetworkPolicy")["spec"]["ingress"][0]["from"][0];
    for (base, kind) in [
        ("shared", "Deployment"),
        ("sidecar", "Deployment"),
        ("redis", "StatefulSet"),
    ] {
        let objects = kustomize(&format!("kubernetes/{base}")).await;
        let pods = of_kind(&objects, kind);
        let service = &of_kind(&objects, "Service")["spec"]["selector"];
        let guarded = &of_kind(&objects, "NetworkPolicy")["spec"]["podSelector"];
        assert!(selects(service, pods), "{base}");
        assert!(selects(&guarded["matchLabels"], pods), "{base}");
        let is_client = selects(&admitted["podSelector"]["matchLabels"], pods);
        assert_eq!(is_client, base != "redis", "{base}");
    }
}

#[tokio::test]
async fn the_shipped_gate_files_are_valid() {
    for folder in ["kubernetes/shared", "kubernetes/sidecar", "compose"] {
        let text = fs::read_to_string(deploy(folder).join("portcullis.toml")).unwrap();
        if let Err(error) = portcullis::config::Config::parse(&text) {
            panic!("{folder}: {error}");
        }
    }
}

/// Runs the pod's own Envoy command, with its paths and ports moved to the test's.
#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn the_sidecar_pod_gates_over_its_unix_socket() {
    let objects = kustomize("kubernetes/sidecar").await;
    let file = |name: &str| {
        let mut files = objects.iter().map(|object| &object["data"][name]);
        files.find_map(Value::as_str).unwrap()
    };
    let folder = TempDir::new().unwrap();
    let root = folder.path().to_str().unwrap();
    let (app, port) = (App::start().await, free_port());

    let gates = file("portcullis.toml").replace("/run/portcullis", root);
    let settings: toml::Table = gates.parse().unwrap();
    let socket = settings["server"]["listen"].as_str().unwrap();
    let _sidecar = Sidecar::start(&gates, "memory", &[("PORTCULLIS_LISTEN", socket)]).await;

    let config = file("envoy.yaml").replace(" 8080 ", &format!(" {} ", app.port));
    fs::write(folder.path().join("envoy.yaml"), config).unwrap();
    let container = &of_kind(&objects, "Deployment")["spec"]["template"]["spec"]["containers"][0];
    let script = container["args"][0].as_str().unwrap();
    let script = script
        .replace("/run/portcullis", root)
        .replace("/etc/envoy", root)
        .replace(
            "exec envoy",
            &format!("exec {}", program("envoy").display()),
        )
        .replace(
            "0.0.0.0, port_value: 10000",
            &format!("127.0.0.1, port_value: {port}"),
        );
    let mut words = list(&container["command"]).iter().filter_map(Value::as_str);
    let mut command = Command::new(words.next().unwrap());
    command.args(words).arg(script);
    let mut envoy = Process::spawn(command);
    envoy.wait_for_port(port).await;

    withstands_a_burst(port, "alice@example.com").await;
    assert_eq!(app.count(), 5);
}

//! The files under `deploy/`, each checked by the real program that comes closest to running it.

mod compose;
mod gateways;
mod kubernetes;
mod stand_ins;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::NamedTempFile;

use crate::support::{Call, address, parallel, program, repository, run, tally};

fn deploy(path: &str) -> PathBuf {
    repository().join("deploy").join(path)
}

/// Parses with kubectl, which reads YAML as Kubernetes does.
async fn objects(yaml: &str) -> Vec<Value> {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, yaml).unwrap();
    let json = run(Command::new(program("kubectl"))
        .args(["annotate", "--local", "-o", "json", "read=yes", "-f"])
        .arg(file.path()))
    .await;
    let values = serde_json::Deserializer::from_str(&json).into_iter();
    values.map(Result::unwrap).collect()
}

async fn kustomize(folder: &str) -> Vec<Value> {
    let mut kubectl = Command::new(program("kubectl"));
    objects(&run(kubectl.arg("kustomize").arg(deploy(folder))).await).await
}

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    let found = objects.iter().find(|object| object["kind"] == kind);
    found.unwrap_or_else(|| panic!("no {kind}"))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// 300 parallel guesses at one account, of which exactly 5 may reach the application.
async fn withstands_a_burst(port: u16, account: &str) {
    let guess = |n| {
        Call::new(port, "POST", "/login")
            .credentials(account, "wrong")
            .from(address(n))
    };
    let replies = parallel((0..300).map(guess)).await;
    assert_eq!(tally(&replies), [(401, 5), (429, 295)]);
}

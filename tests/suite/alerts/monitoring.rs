//! The dashboard and the alert rules, against what the sidecar exports and against promtool.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use regex::Regex;
use serde_json::{Value, json};

use super::{QUICK_LOCK, attack};
use crate::support::{Stack, eventually, free_port, program, repository, run};

fn read(file: &str) -> String {
    fs::read_to_string(repository().join(file)).unwrap()
}

fn dashboard_queries() -> Vec<String> {
    let dashboard: Value = serde_json::from_str(&read("deploy/monitoring/dashboard.json")).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let targets = panels.flat_map(|panel| panel["targets"].as_array().unwrap());
    targets
        .map(|target| {
            target["expr"]
                .as_str()
                .unwrap()
                .replace("$__rate_interval", "5m")
        })
        .collect()
}

/// The metrics of a sidecar that has had cause to make every series.
async fn exported() -> String {
    let others = format!(
        "[[webhook]]\nurl = 'http://127.0.0.1:{}'\n[[login]]\nname = 'trial'\npath = '/trial'\nshadow = true\n",
        free_port()
    );
    let stack = Stack::builder()
        .config(&(others + QUICK_LOCK))
        .replicas(1)
        .start()
        .await;
    attack(&stack, "alice").await;
    assert_eq!(
        stack.post("/login").json(&json!({})).send().await.status,
        400
    );
    eventually("the lock is counted", async || {
        stack.metric("portcullis_locks_total", &[]).await > 0.0
    })
    .await;
    stack.sidecars[0].metrics().await
}

#[tokio::test]
async fn every_metric_and_label_value_in_use_is_exported_and_every_metric_is_documented() {
    let exported = exported().await;
    let queries = dashboard_queries().join("\n") + &read("deploy/monitoring/rules.yaml");
    let selector = Regex::new(r"(portcullis_\w+)(?:\{(.*?)\})?").unwrap();
    let matcher = Regex::new(r#"(\w+)=~?"([\w|]+)""#).unwrap();
    let mut names = BTreeSet::new();
    for found in selector.captures_iter(&queries) {
        let name = found[1].to_owned();
        let series: Vec<_> = exported
            .lines()
            .filter(|line| line.split(['{', ' ']).next() == Some(&name))
            .collect();
        assert!(!series.is_empty(), "{name} is not exported");
        for label in matcher.captures_iter(found.get(2).map_or("", |labels| labels.as_str())) {
            for value in label[2].split('|') {
                let pair = format!("{}=\"{value}\"", &label[1]);
                assert!(
                    series.iter().any(|line| line.contains(&pair)),
                    "{name} has no {pair}"
                );
            }
        }
        names.insert(name);
    }
    assert!(names.len() > 15, "{names:?}");

    let manual = read("docs/monitoring.md");
    for line in exported
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE portcullis_"))
    {
        let name = line.split(' ').next().unwrap();
        assert!(
            manual.contains(&format!("`{name}")),
            "docs/monitoring.md lacks {name}"
        );
    }
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn each_rule_fires_only_in_its_situation_and_every_panel_is_valid_promql() {
    let promtool = || Command::new(program("promtool"));
    run(promtool()
        .args(["test", "rules"])
        .arg(repository().join("tests/suite/alerts/rules_test.yaml")))
    .await;

    let rule = |(n, query)| json!({ "record": format!("panel_{n}"), "expr": query });
    let rules: Vec<_> = dashboard_queries()
        .into_iter()
        .enumerate()
        .map(rule)
        .collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(
        &file,
        json!({ "groups": [{ "name": "panels", "rules": rules }] }).to_string(),
    )
    .unwrap();
    let checked = run(promtool().args(["check", "rules"]).arg(file.path())).await;
    assert!(
        checked.contains(&format!("{} rules found", rules.len())),
        "{checked}"
    );
}

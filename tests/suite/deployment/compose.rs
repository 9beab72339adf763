//! `deploy/compose.yaml` and the Dockerfile, run by Docker on stand-in images.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::stand_ins::stand_ins;
use super::{deploy, list, withstands_a_burst};
use crate::support::{Call, PASSWORD, eventually, free_port, program, run};

struct Project {
    name: String,
    images: Vec<(&'static str, String)>,
    ports: [(&'static str, u16); 5],
}

impl Project {
    fn compose(&self, words: &str) -> Command {
        let mut command = Command::new(program("docker-compose"));
        command
            .envs(self.images.iter().cloned())
            .envs(self.ports.map(|(name, port)| (name, port.to_string())))
            .args(["--project-name", &self.name, "--file"])
            .arg(deploy("compose.yaml"))
            .args(words.split(' '));
        command
    }

    async fn run(&self, words: &str) -> String {
        run(&mut self.compose(words)).await
    }

    async fn secret(&self, name: &str) -> String {
        let words = format!("exec -T redis cat /run/secrets/portcullis/{name}");
        self.run(&words).await
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        if std::thread::panicking()
            && let Ok(logs) = self.compose("logs --tail 20").output()
        {
            eprintln!("{}", String::from_utf8_lossy(&logs.stdout));
        }
        let down = "--profile monitoring down --volumes --rmi local --timeout 1";
        let _ = self.compose(down).output();
        let tags = self.images.iter().map(|(_, tag)| tag);
        let _ = Command::new("docker").arg("rmi").args(tags).output();
    }
}

async fn answers(call: Call, wanted: impl Fn(u16, &str) -> bool) {
    eventually(&format!("{call:?} is answered"), async || {
        let reply = call.clone().try_send().await;
        reply.is_ok_and(|reply| wanted(reply.status, &reply.body))
    })
    .await;
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn the_compose_stack_withstands_an_attack_and_a_restart() {
    let ports = [
        "HTTP_PORT",
        "ADMIN_PORT",
        "MAIL_PORT",
        "PROMETHEUS_PORT",
        "GRAFANA_PORT",
    ];
    let ports = ports.map(|name| (name, free_port()));
    let [http, admin, mail, prometheus, _] = ports.map(|(_, port)| port);
    let name = format!("portcullis-test-{http}");
    let images = stand_ins(&name).await;
    let project = Project {
        name,
        images,
        ports,
    };
    let login = |email, password| Call::new(http, "POST", "/login").credentials(email, password);

    let model = project
        .run("--profile monitoring config --format json")
        .await;
    let model: Value = serde_json::from_str(&model).unwrap();
    let services = model["services"].as_object().unwrap().values();
    let published = services.flat_map(|service| list(&service["ports"]));
    let hosts: Vec<_> = published.map(|port| &port["host_ip"]).collect();
    assert_eq!(hosts, ["127.0.0.1"; 5]);

    // Envoy starts only once the image's own health check passes.
    project.run("up --detach").await;
    answers(login("bob@example.com", PASSWORD), |status, _| {
        status == 200
    })
    .await;
    withstands_a_burst(http, "alice@example.com").await;
    assert_eq!(login("bob@example.com", PASSWORD).send().await.status, 200);
    let locks = project.run("exec -T portcullis portcullis locks").await;
    assert!(locks.contains("alice@example.com"), "{locks}");
    answers(Call::new(admin, "GET", "/"), |status, _| status == 200).await;

    project.run("up --detach prometheus").await;
    let scraped = Call::new(prometheus, "GET", "/api/v1/query?query=up==1");
    answers(scraped, |_, body| body.contains("pod:9003")).await;

    let logs = project.run("logs").await;
    for name in ["secret", "admin-token", "redis-password"] {
        let secret = project.secret(name).await;
        assert_eq!(secret.len(), 64);
        assert!(!logs.contains(&secret), "{name} is in the logs");
    }

    // New containers, old volumes: the lock needs both Redis's data and the same secret. The new
    // gate mails at its first lock, since the shipped ladder takes over an hour to get there.
    project.run("kill redis").await;
    project.run("--profile monitoring down --timeout 1").await;
    let folder = TempDir::new().unwrap();
    let (gates, extra) = (
        folder.path().join("gates"),
        folder.path().join("extra.json"),
    );
    let shipped = fs::read_to_string(deploy("compose/portcullis.toml")).unwrap();
    let mailing = "[[login]]\nlocks = [{ failures = 5, for = '15m', alert = true }]";
    fs::write(&gates, shipped.replace("[[login]]", mailing)).unwrap();
    let mount = format!("{}:/etc/portcullis/portcullis.toml:ro", gates.display());
    let overrides = json!({ "services": { "portcullis": { "volumes": [mount] } } });
    fs::write(&extra, overrides.to_string()).unwrap();
    run(project
        .compose("--file")
        .arg(&extra)
        .args(["up", "--detach"]))
    .await;

    answers(login("bob@example.com", PASSWORD), |status, _| {
        status == 200
    })
    .await;
    let locked = login("alice@example.com", PASSWORD).send().await;
    assert_eq!(locked.status, 429);
    withstands_a_burst(http, "bob@example.com").await;
    let inbox = Call::new(mail, "GET", "/api/v1/messages");
    answers(inbox, |_, body| body.contains("bob@example.com")).await;
}

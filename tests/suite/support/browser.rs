//! Headless Chromium with a fresh profile, driven over WebDriver.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use base64::{Engine, engine::general_purpose::STANDARD};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::client::Call;
use super::process::{PATIENCE, Process, eventually, free_port, program};

pub struct Browser {
    driver: Process,
    port: u16,
    session: String,
    profile: TempDir,
}

impl Browser {
    pub async fn start() -> Self {
        let (port, profile) = (free_port(), TempDir::new().unwrap());
        let mut command = Command::new(program("chromedriver"));
        // A group of its own, so that Chromium's processes end with the driver.
        command
            .arg(format!("--port={port}"))
            .env("TMPDIR", profile.path())
            .process_group(0);
        let mut browser = Self {
            driver: Process::spawn(command),
            port,
            session: "/session".into(),
            profile,
        };
        browser.driver.wait_for_port(port).await;
        let arguments = [
            "--headless",
            // Chromium's sandbox cannot start as root, which CI is.
            "--no-sandbox",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
            "--window-size=1200,900",
        ];
        let options = json!({
            "goog:chromeOptions": { "binary": program("chromium"), "args": arguments },
            "timeouts": { "implicit": PATIENCE.as_secs() * 1000 / 2 },
        });
        let session = browser
            .post("", json!({ "capabilities": { "alwaysMatch": options } }))
            .await;
        browser.session = format!("/session/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    pub async fn open(&self, url: &str) {
        self.post("/url", json!({ "url": url })).await;
    }

    /// Replaces the text of the input that the CSS selector finds, waiting for it to appear.
    pub async fn fill(&self, selector: &str, text: &str) {
        let element = self.element(selector).await;
        self.post(&format!("{element}/clear"), json!({})).await;
        self.post(&format!("{element}/value"), json!({ "text": text }))
            .await;
    }

    pub async fn click(&self, selector: &str) {
        let element = self.element(selector).await;
        self.post(&format!("{element}/click"), json!({})).await;
    }

    /// Runs the body of a function in the page. A promise that it returns is awaited.
    pub async fn run(&self, script: &str) -> Value {
        self.post("/execute/sync", json!({ "script": script, "args": [] }))
            .await
    }

    /// The page's visible text.
    pub async fn text(&self) -> String {
        let text = self.run("return document.body?.innerText ?? ''").await;
        text.as_str().unwrap().to_owned()
    }

    pub async fn wait_for_text(&self, wanted: &str) {
        eventually(&format!("the page shows {wanted:?}"), async || {
            self.text().await.contains(wanted)
        })
        .await;
    }

    /// Any other WebDriver command, by its path below the session.
    pub async fn post(&self, path: &str, body: Value) -> Value {
        self.send(self.call("POST", path).json(&body)).await
    }

    pub async fn get(&self, path: &str) -> Value {
        self.send(self.call("GET", path)).await
    }

    /// Saves `target/tmp/NAME.png` and returns its path.
    pub async fn screenshot(&self, name: &str) -> PathBuf {
        let encoded = self.get("/screenshot").await;
        let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.png"));
        fs::write(&file, STANDARD.decode(encoded.as_str().unwrap()).unwrap()).unwrap();
        file
    }

    async fn element(&self, selector: &str) -> String {
        let found = self
            .post(
                "/element",
                json!({ "using": "css selector", "value": selector }),
            )
            .await;
        let id = found.as_object().unwrap().values().next().unwrap();
        format!("/element/{}", id.as_str().unwrap())
    }

    fn call(&self, method: &str, path: &str) -> Call {
        // The driver takes only this peer for local.
        Call::new(self.port, method, &format!("{}{path}", self.session)).from([127, 0, 0, 1].into())
    }

    async fn send(&self, call: Call) -> Value {
        let reply = call.send().await;
        assert_eq!(reply.status, 200, "WebDriver: {}", reply.body);
        reply.json()["value"].take()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let group = Pid::from_raw(self.driver.id().try_into().unwrap()).unwrap();
        let _ = kill_process_group(group, Signal::KILL);
    }
}

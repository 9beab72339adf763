//! A real SMTP server, and an application that knows who owns which account.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Answer, App, Call, Process, eventually, free_port, program};

pub struct Mailpit {
    pub process: Process,
    pub smtp_port: u16,
    api_port: u16,
    _folder: TempDir,
}

#[derive(Debug)]
pub struct Mail {
    pub to: Vec<String>,
    pub subject: String,
    pub text: String,
    pub html: String,
}

impl Mailpit {
    pub async fn start(arguments: &[&str]) -> Self {
        let (smtp_port, api_port, folder) = (free_port(), free_port(), TempDir::new().unwrap());
        let mut command = Command::new(program("mailpit"));
        command
            .current_dir(folder.path())
            .args(["--smtp", &format!("127.0.0.1:{smtp_port}")])
            .args(["--listen", &format!("127.0.0.1:{api_port}")])
            .args([
                "--database",
                "mail.db",
                "--disable-version-check",
                "--smtp-disable-rdns",
            ])
            .args(arguments);
        let mut mailpit = Self {
            process: Process::spawn(command),
            smtp_port,
            api_port,
            _folder: folder,
        };
        mailpit.ready().await;
        mailpit
    }

    pub async fn restart(&mut self) {
        self.process.respawn();
        self.ready().await;
    }

    async fn ready(&mut self) {
        self.process.wait_for_port(self.smtp_port).await;
        self.process.wait_for_port(self.api_port).await;
    }

    /// `[alerts]` for this server. `recipients` is its `owner_lookup` or `domains` line.
    pub fn settings(&self, recipients: &str) -> String {
        format!(
            "[alerts]
            smtp = 'smtp://127.0.0.1:{}'
            from = 'Example <security@example.com>'
            public_url = 'http://127.0.0.1:$ENVOY_PORT'
            {recipients}
            ",
            self.smtp_port
        )
    }

    /// Oldest first.
    pub async fn inbox(&self) -> Vec<Mail> {
        let mut mails = Vec::new();
        for summary in self.get("messages").await["messages"]
            .as_array()
            .unwrap()
            .iter()
            .rev()
        {
            let mail = self
                .get(&format!("message/{}", summary["ID"].as_str().unwrap()))
                .await;
            let text = |value: &Value| value.as_str().unwrap().to_owned();
            // Mailpit shows a recipient that only the envelope names as Bcc.
            let to = ["To", "Cc", "Bcc"]
                .iter()
                .filter_map(|kind| mail[kind].as_array())
                .flatten();
            mails.push(Mail {
                to: to.map(|recipient| text(&recipient["Address"])).collect(),
                subject: text(&mail["Subject"]),
                text: text(&mail["Text"]),
                html: text(&mail["HTML"]),
            });
        }
        mails
    }

    /// The `count`th mail.
    pub async fn wait_for(&self, count: usize) -> Mail {
        eventually("the mail arrives", async || {
            self.inbox().await.len() >= count
        })
        .await;
        self.inbox().await.swap_remove(count - 1)
    }

    async fn get(&self, path: &str) -> Value {
        Call::new(self.api_port, "GET", &format!("/api/v1/{path}"))
            .send()
            .await
            .json()
    }
}

impl Mail {
    pub fn link(&self) -> url::Url {
        let link = self
            .text
            .split_whitespace()
            .find(|word| word.starts_with("http://"));
        link.unwrap().parse().unwrap()
    }
}

/// Answers lookups for exactly these spellings. Returns its `owner_lookup` line too.
pub async fn directory(owners: &'static [(&str, &str)]) -> (App, String) {
    let app = App::start().await;
    app.script(|request| {
        let account = request.field("account").unwrap();
        match owners.iter().find(|(name, _)| *name == account) {
            Some((_, email)) => {
                Answer::status(200).body("application/json", json!({ "email": email }).to_string())
            }
            None => Answer::status(404),
        }
    });
    let line = format!("owner_lookup = 'http://127.0.0.1:{}/owner'", app.port);
    (app, line)
}

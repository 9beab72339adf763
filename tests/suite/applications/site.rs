//! A gated login form, its visitors, and the checks that every application must pass.
//!
//! Outcomes are observed as an attacker would: by how many more guesses reach the application.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::{Call, PASSWORD, Reply, Stack, address};

pub const LIMIT: usize = 5;

pub struct Form {
    pub preset: &'static str,
    pub path: &'static str,
    pub name_field: &'static str,
    pub password_field: &'static str,
    /// The cookie that holds the CSRF token, and the field that must repeat it.
    pub csrf: (&'static str, &'static str),
    pub success_status: u16,
}

pub struct Site {
    pub stack: Stack,
    form: Form,
    visitors: AtomicUsize,
}

impl Site {
    pub async fn start(form: Form, upstream: u16) -> Self {
        let config = format!("[[login]]\npreset = {:?}\npad = \"0s\"", form.preset);
        let builder = Stack::builder()
            .config(&config)
            .upstream(upstream)
            .replicas(1);
        Self {
            stack: builder.login_paths("(?i).*login.*").start().await,
            form,
            visitors: AtomicUsize::new(0),
        }
    }

    /// A client at an address of its own that has loaded the form.
    pub async fn visitor(&self) -> Visitor<'_> {
        let mut visitor = Visitor {
            site: self,
            number: self.visitors.fetch_add(1, Ordering::Relaxed),
            path: self.form.path.into(),
            multipart: false,
            cookies: BTreeMap::new(),
        };
        let page = visitor.send(self.stack.get(self.form.path)).await;
        assert_eq!(page.status, 200, "{page:?}");
        visitor
    }

    pub async fn signed_in(&self, name: &str) -> Visitor<'_> {
        let mut visitor = self.visitor().await;
        let reply = visitor.log_in(name, PASSWORD).await;
        assert_eq!(reply.status, self.form.success_status, "{name}: {reply:?}");
        visitor
    }

    pub async fn fail(&self, name: &str, times: usize) {
        let mut visitor = self.visitor().await;
        for _ in 0..times {
            assert_eq!(visitor.log_in(name, "wrong").await.status, 200, "{name}");
        }
    }

    /// Uses up the account's budget, and returns how much there was.
    pub async fn guesses_left(&self, name: &str) -> usize {
        let mut visitor = self.visitor().await;
        for guesses in 0..=LIMIT {
            match visitor.log_in(name, "wrong").await.status {
                200 => {}
                429 => return guesses,
                status => panic!("{name}: {status}"),
            }
        }
        panic!("{name}: more than {LIMIT} guesses reached the application");
    }

    /// Uses the accounts `alice`, `bob` and `carol`.
    pub async fn check_the_basics(&self) {
        self.fail("alice", 4).await;
        let mut owner = self.signed_in("alice").await;
        assert_eq!(self.guesses_left("alice").await, LIMIT, "a success resets");
        assert_eq!(
            self.guesses_left("nobody").await,
            LIMIT,
            "an unknown name counts alike"
        );

        let real = self.visitor().await.log_in("alice", PASSWORD).await;
        let invented = self.visitor().await.log_in("nobody", PASSWORD).await;
        assert_eq!((real.status, invented.status), (429, 429));
        assert!(
            real.header("content-type")
                .unwrap()
                .starts_with("text/html")
        );
        assert_eq!(real.body, invented.body);

        owner
            .cookies
            .retain(|name, _| name.starts_with("portcullis"));
        owner.send(self.stack.get(self.form.path)).await;
        let reply = owner.log_in("alice", PASSWORD).await;
        assert_eq!(
            reply.status, self.form.success_status,
            "the owner's device passes the lock"
        );

        for (name, password, status, left) in [
            ("bob", PASSWORD, self.form.success_status, LIMIT),
            ("carol", "wrong", 200, LIMIT - 2),
        ] {
            self.fail(name, 1).await;
            let mut visitor = self.visitor().await;
            visitor.multipart = true;
            assert_eq!(visitor.log_in(name, password).await.status, status);
            assert_eq!(self.guesses_left(name).await, left, "multipart, {name}");
        }
    }

    /// Posts `victim`'s name from `visitor`, who must gain neither a reset nor a trusted device.
    pub async fn check_nothing_is_forgiven(
        &self,
        visitor: &mut Visitor<'_>,
        victim: &str,
        password: &str,
    ) -> Reply {
        self.fail(victim, 2).await;
        let reply = visitor.log_in(victim, password).await;
        assert!(
            reply.cookie("portcullis_login").is_none(),
            "{victim}: {reply:?}"
        );
        assert_eq!(self.guesses_left(victim).await, LIMIT - 3, "{victim}");
        reply
    }
}

pub struct Visitor<'a> {
    site: &'a Site,
    number: usize,
    pub path: String,
    pub multipart: bool,
    pub cookies: BTreeMap<String, String>,
}

impl Visitor<'_> {
    pub async fn log_in(&mut self, name: &str, password: &str) -> Reply {
        let token = self
            .cookies
            .get(self.site.form.csrf.0)
            .cloned()
            .unwrap_or_default();
        self.log_in_with_token(name, password, &token).await
    }

    pub async fn log_in_with_token(&mut self, name: &str, password: &str, token: &str) -> Reply {
        let form = &self.site.form;
        let fields = [
            (form.name_field, name),
            (form.password_field, password),
            (form.csrf.1, token),
        ];
        let call = self.site.stack.post(&self.path);
        if !self.multipart {
            return self.send(call.form(&fields)).await;
        }
        let parts = fields.map(|(name, value)| {
            format!("--edge\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n")
        });
        let body = format!("{}--edge--\r\n", parts.concat());
        self.send(call.body("multipart/form-data; boundary=edge", body))
            .await
    }

    pub async fn send(&mut self, call: Call) -> Reply {
        let pairs: Vec<_> = self
            .cookies
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        let reply = call
            .from(address(self.number))
            .header("cookie", pairs.join("; "))
            .send()
            .await;
        for line in reply.header_values("set-cookie") {
            let cookie = cookie::Cookie::parse(line).unwrap();
            self.cookies
                .insert(cookie.name().into(), cookie.value().into());
        }
        reply
    }
}

/// Runs a set-up command to its end, and returns what it printed.
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

use axum::extract::{ConnectInfo, Request};
use http_body_util::BodyExt;
use serde_json::Value;

use super::run;
use crate::support::{
    Answer, Call, QUICK_LOGIN, Redis, Stack, StackBuilder, address, eventually, free_port,
};

/// Sound, until a test breaks one thing.
async fn sound() -> StackBuilder {
    let redis = Redis::start_with("redis-server", &["--appendonly", "yes"]).await;
    Stack::builder().config(QUICK_LOGIN).redis(redis)
}

async fn with(keys: &str) -> Stack {
    sound()
        .await
        .config(&format!("{QUICK_LOGIN}{keys}"))
        .replicas(1)
        .start()
        .await
}

struct Report(Vec<Value>);

impl Report {
    fn checks(&self, verdict: &str) -> Vec<&str> {
        let found = self
            .0
            .iter()
            .filter(|finding| finding["verdict"] == verdict);
        found
            .map(|finding| finding["check"].as_str().unwrap())
            .collect()
    }

    #[track_caller]
    fn expect_fault(&self, check: &str, says: &str) {
        let text = format!("{:#?}", self.0);
        assert!(
            self.checks("fault") == [check] && text.contains(says),
            "{text}"
        );
    }

    #[track_caller]
    fn expect_sound(&self) {
        assert!(
            self.checks("fault").is_empty() && self.checks("ok").contains(&"outcome"),
            "{:#?}",
            self.0
        );
    }
}

async fn doctor(stack: &Stack, arguments: &[&str]) -> Report {
    doctor_at(
        stack,
        &format!("http://127.0.0.1:{}", stack.envoy.port),
        arguments,
    )
    .await
}

async fn doctor_at(stack: &Stack, url: &str, arguments: &[&str]) -> Report {
    let mut command =
        stack.sidecars[0].cli(&["doctor", url, "--json", "--source", &address(0).to_string()]);
    command.args(arguments);
    let ran = run(command).await;
    let report = Report(serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{ran:?}")));
    assert_eq!(
        ran.code,
        if report.checks("fault").is_empty() {
            0
        } else {
            4
        },
        "{ran:?}"
    );
    report
}

#[tokio::test]
async fn a_sound_deployment_passes_and_nothing_is_left_behind() {
    let stack = sound()
        .await
        .config("[[login]]\naddress_limit = 2\n[[api]]")
        .start()
        .await;
    let report = doctor(&stack, &[]).await;
    let login = [
        "path",
        "address",
        "forwarded",
        "guard",
        "reports",
        "outcome",
        "variants",
        "host",
    ];
    let api = ["path", "address", "forwarded", "variants", "host"];
    assert_eq!(
        report.checks("ok"),
        [&["store", "eviction", "persistence"][..], &login, &api].concat(),
        "{:#?}",
        report.0
    );
    assert_eq!(report.0.len(), 16);
    assert_eq!(stack.redis.keys("[al]*").await, [""; 0]);
    assert!(!stack.log().contains("trusted_proxies"), "{}", stack.log());
}

#[tokio::test]
async fn the_gate_is_not_in_the_path() {
    let stack = with("").await;
    let direct = format!("http://127.0.0.1:{}/login", stack.app.port);
    doctor_at(&stack, &direct, &[])
        .await
        .expect_fault("path", "not in the path");
}

#[tokio::test]
async fn reports_do_not_arrive_with_or_without_the_guard() {
    let cut = |stack: StackBuilder| {
        let filter = "filter: envoy.filters.http.ext_authz\n                  path: [{ key: ticket }]\n                  value";
        stack
            .edit_envoy(filter, &filter.replace("ticket", "other"))
            .start()
    };
    let guarded = cut(sound().await).await;
    doctor(&guarded, &["--wait", "1s"])
        .await
        .expect_fault("reports", "leaves early");
    let log_only = cut(sound().await.log_only()).await;
    doctor(&log_only, &["--wait", "1s"])
        .await
        .expect_fault("reports", "no success resets");
    assert_eq!(log_only.redis.keys("login:*").await, [""; 0]);
}

#[tokio::test]
async fn a_wrong_password_is_a_success_a_release_or_undecided() {
    let stack = with("release = { status = 419 }").await;
    stack.app.script(|_| Answer::status(200));
    doctor(&stack, &[])
        .await
        .expect_fault("outcome", "counts as a success");
    stack.app.script(|_| Answer::status(419));
    doctor(&stack, &[])
        .await
        .expect_fault("outcome", "`release` rule");
    stack.app.script(|_| Answer::status(500));
    assert_eq!(doctor(&stack, &[]).await.checks("warning"), ["outcome"]);
}

#[tokio::test]
async fn a_path_variant_slips_past_only_if_the_application_takes_it() {
    let stack = sound().await.login_paths("/login").start().await;
    let answer_for = |other: u16| {
        move |request: &crate::support::Received| match request.path.as_str() {
            "/login" | "/login/" => Answer::status(401),
            _ => Answer::status(other),
        }
    };
    for other in [404, 200] {
        stack.app.script(answer_for(other));
        doctor(&stack, &[])
            .await
            .expect_fault("variants", "answered: /login/ (401). ");
    }
    stack
        .app
        .script(|request| Answer::status(if request.path == "/login" { 401 } else { 404 }));
    doctor(&stack, &[]).await.expect_sound();
}

#[tokio::test]
async fn envoy_gates_only_one_of_the_hosts_that_it_serves() {
    let one_host = "match: { safe_regex: *login_paths, headers: [{ name: ':authority', string_match: { prefix: '127.' } }] }";
    let builder = sound().await.config(QUICK_LOGIN);
    let stack = builder
        .edit_envoy("match: { safe_regex: *login_paths }", one_host)
        .start()
        .await;
    doctor(&stack, &[]).await.expect_fault("host", "every host");
}

#[tokio::test]
async fn a_forged_forwarded_for_is_believed() {
    let stack = with("[client]\ntrusted_proxies = ['127.0.0.0/8']").await;
    doctor(&stack, &[])
        .await
        .expect_fault("forwarded", "is believed");
}

/// Appends the client to X-Forwarded-For, and calls Envoy from `address(9)`.
async fn load_balancer(envoy: u16) -> String {
    let forward = async move |ConnectInfo(client): ConnectInfo<std::net::SocketAddr>,
                              request: Request| {
        let (head, body) = request.into_parts();
        let call = Call::new(envoy, head.method.as_str(), &head.uri.to_string()).from(address(9));
        let others = head
            .headers
            .iter()
            .filter(|(name, _)| *name != "content-type");
        let call = others.fold(call, |call, (name, value)| {
            call.header(name.as_str(), value)
        });
        let body = body.collect().await.unwrap().to_bytes();
        let mut reply = call
            .header("x-forwarded-for", client.ip().to_string())
            .body("application/json", body)
            .send()
            .await;
        reply.headers.remove("transfer-encoding");
        (
            http::StatusCode::from_u16(reply.status).unwrap(),
            reply.headers,
            reply.body,
        )
    };
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", free_port()))
        .await
        .unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let service = axum::Router::new()
        .fallback(forward)
        .into_make_service_with_connect_info::<std::net::SocketAddr>();
    tokio::spawn(axum::serve(listener, service).into_future());
    url
}

#[tokio::test]
async fn a_load_balancer_is_taken_for_the_client_until_it_is_trusted() {
    let stack = with("").await;
    let url = load_balancer(stack.envoy.port).await;
    doctor_at(&stack, &url, &[])
        .await
        .expect_fault("address", &format!("load balancer at {}", address(9)));

    let stack = with(&format!("[client]\ntrusted_proxies = ['{}']", address(9))).await;
    let report = doctor_at(&stack, &load_balancer(stack.envoy.port).await, &[]).await;
    report.expect_sound();
    assert!(report.checks("ok").contains(&"address"));
}

#[tokio::test]
async fn redis_has_no_persistence_or_evicts() {
    let stack = Stack::builder()
        .config(QUICK_LOGIN)
        .replicas(1)
        .start()
        .await;
    doctor(&stack, &[])
        .await
        .expect_fault("persistence", "appendonly");

    let evicting = [
        "CONFIG",
        "SET",
        "maxmemory",
        "100mb",
        "maxmemory-policy",
        "volatile-lru",
        "appendonly",
        "yes",
    ];
    stack.redis.query::<()>(&evicting).await;
    eventually("the sidecar notices", async || {
        let overview = stack.sidecars[0]
            .admin("GET", "/v1/overview")
            .send()
            .await
            .json();
        overview["store"]["problem"].is_string()
    })
    .await;
    assert_eq!(
        doctor(&stack, &[]).await.checks("fault"),
        ["store", "eviction"]
    );
}

#[tokio::test]
async fn a_host_is_not_covered() {
    let stack = with("hosts = ['app.test']").await;
    doctor(&stack, &[])
        .await
        .expect_fault("host", "covers app.test but not 127.0.0.1");
    doctor(&stack, &["--header", "host: app.test"])
        .await
        .expect_fault("host", "invented Host slips past");

    let config = format!("{QUICK_LOGIN}hosts = ['app.test']");
    let stack = sound()
        .await
        .config(&config)
        .edit_envoy(r#"domains: ["*"]"#, "domains: [app.test]")
        .start()
        .await;
    doctor(&stack, &["--header", "host: app.test"])
        .await
        .expect_sound();
}

#[tokio::test]
async fn a_missing_guard_is_a_fault_only_if_the_rules_need_it() {
    let stack = sound().await.log_only().start().await;
    let report = doctor(&stack, &[]).await;
    report.expect_sound();
    assert_eq!(report.checks("warning"), ["guard"]);

    let config = format!("{QUICK_LOGIN}success = {{ status = 200, cookie = 'session' }}");
    let stack = sound().await.config(&config).log_only().start().await;
    doctor(&stack, &[])
        .await
        .expect_fault("guard", "cannot tell a success");
}

#[tokio::test]
async fn a_form_is_posted_with_its_csrf_token() {
    let stack = with("preset = 'django'").await;
    stack.app.script(|request| {
        let page = r#"<input type="hidden" name="csrfmiddlewaretoken" value="t0ken">"#;
        let has_token = request.field("csrfmiddlewaretoken").as_deref() == Some("t0ken");
        match request.method.as_str() {
            "GET" => Answer::status(200)
                .header("set-cookie", "csrftoken=c; Path=/")
                .body("text/html", page),
            _ if has_token && request.header("cookie") == Some("csrftoken=c") => {
                Answer::status(200)
            }
            _ => Answer::status(403),
        }
    });
    doctor(&stack, &[]).await.expect_sound();
}

#[tokio::test]
async fn a_login_is_built_for_every_way_of_naming_an_account() {
    let gates = [
        "preset = 'basic'",
        "preset = 'graphql'\naccount = { graphql = { field = 'login', argument = 'input.email' } }",
        "preset = 'oauth2-password'",
        "preset = 'devise'\nformats = ['multipart']",
        "account = { field = 'user.name' }\nscope = { field = 'user.tenant' }",
        "account = { header = 'x-user' }\nscope = { query = 'tenant' }",
        "account = { query = 'user' }\nscope = { header = 'x-tenant' }\nshadow = true",
    ];
    let gate = |(n, keys)| format!("{QUICK_LOGIN}name = 'g{n}'\npath = '/login/{n}'\n{keys}\n");
    let by_segment = format!("{QUICK_LOGIN}path = '/t/*/login'\nscope = {{ segment = 2 }}");
    let config: String = gates
        .iter()
        .enumerate()
        .map(gate)
        .chain([by_segment])
        .collect();
    let stack = sound().await.config(&config).start().await;
    stack.app.script(|_| Answer::status(401));
    let report = doctor(&stack, &["--scope", "acme"]).await;
    report.expect_sound();
    assert_eq!(
        report
            .checks("ok")
            .iter()
            .filter(|check| **check == "outcome")
            .count(),
        8,
        "{:#?}",
        report.0
    );
    assert_eq!(report.checks("warning"), ["shadow"]);
    assert_eq!(stack.redis.keys("*:account:*").await, [""; 0]);
}

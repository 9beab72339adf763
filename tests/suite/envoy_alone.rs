//! What the shipped Envoy configurations do when no sidecar answers.

use crate::support::{App, Call, DENIAL_BODY, Envoy, EnvoyConfig, PASSWORD, free_port};

const SHIPPED: [&str; 2] = ["envoy.yaml", "log-only.yaml"];

async fn without_sidecar(file: &str) -> (Envoy, App) {
    let app = App::start().await;
    let nobody = format!("127.0.0.1:{}", free_port());
    let envoy = Envoy::start(
        EnvoyConfig::shipped(file),
        free_port(),
        app.port,
        &[&nobody],
    )
    .await;
    (envoy, app)
}

#[tokio::test]
async fn every_spelling_of_a_gated_path_fails_closed() {
    for file in SHIPPED {
        let (envoy, app) = without_sidecar(file).await;
        for path in [
            "/login",
            "/login/",
            "/LOGIN",
            "/login;x",
            "/login.json",
            "//login",
            "/%6cogin",
            "/a/../login",
            "/a/..;/login",
            "/;x/login",
            "/%2flogin",
            "/login%20",
            "/login?a=b",
            "/%256cogin",
            "/%EF%BD%8Cogin",
            "/login;%ff",
            "/v1/thing",
            "/V1/thing",
            "/v1;x/thing",
            "/v1%2fthing",
            "/%761/thing",
            "/.portcullis/unlock?token=x",
        ] {
            let reply = Call::new(envoy.port, "POST", path)
                .credentials("a", PASSWORD)
                .send()
                .await;
            assert_eq!(
                (reply.status, &*reply.body),
                (503, DENIAL_BODY),
                "{file} {path}"
            );
            assert_eq!(reply.header("content-type"), Some("application/json"));
        }
        assert_eq!(app.count(), 0);
    }
}

#[tokio::test]
async fn other_routes_need_no_sidecar_and_take_any_body() {
    for file in SHIPPED {
        let (envoy, app) = without_sidecar(file).await;
        for path in [
            "/",
            "/logins",
            "/a%20b%2Fc",
            "/blogin",
            "/v10/thing",
            "/upload?next=/login",
        ] {
            let upload = Call::new(envoy.port, "GET", path).body("text/plain", vec![b'x'; 200_000]);
            assert_eq!(upload.send().await.status, 200, "{file} {path}");
            assert_eq!(app.last().body.len(), 200_000);
        }
    }
}

#[tokio::test]
async fn a_page_on_another_origin_can_read_the_outage() {
    for file in SHIPPED {
        let (envoy, app) = without_sidecar(file).await;
        let call =
            |method| Call::new(envoy.port, method, "/login").header("origin", "https://spa.test");
        call("OPTIONS")
            .header("access-control-request-method", "POST")
            .send()
            .await;
        assert_eq!(app.count(), 1, "the application answers the preflight");
        assert_eq!(
            call("OPTIONS")
                .header("authorization", "Basic YTpi")
                .send()
                .await
                .status,
            503
        );

        let reply = call("POST").credentials("a", "b").send().await;
        assert_eq!(
            reply.header("access-control-allow-origin"),
            Some("https://spa.test")
        );
        assert_eq!(
            reply.header("access-control-allow-credentials"),
            Some("true")
        );
        assert_eq!(
            reply.header("access-control-expose-headers"),
            Some("retry-after")
        );
        assert_eq!(reply.retry_after(), 1);
    }
}

#[test]
fn log_only_is_the_full_config_with_lines_taken_out() {
    let [full, log_only] = SHIPPED.map(EnvoyConfig::shipped);
    let mut full = full.0.lines();
    let is_own = |line: &&str| line.starts_with('#') || line.contains("expression:");
    for line in log_only.0.lines().filter(|line| !is_own(line)) {
        assert!(full.any(|other| other == line), "envoy.yaml lacks: {line}");
    }
}

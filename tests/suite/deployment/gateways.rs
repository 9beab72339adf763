//! The Istio and Envoy Gateway resources in a real Envoy.
//!
//! No control plane runs. The EnvoyFilter's fragments go in as written, and the other resources
//! are translated here, after the source of Istio 1.30 and Envoy Gateway 1.9.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};

use super::{deploy, kustomize, list, objects, of_kind, withstands_a_burst};
use crate::support::{Answer, DENIAL_BODY, EnvoyConfig, PASSWORD, Stack, address};

const SERVICE: &str = "portcullis.portcullis.svc.cluster.local";

fn typed(name: &str, kind: &str, mut config: Value) -> Value {
    config["@type"] = format!("type.googleapis.com/envoy.extensions.{kind}").into();
    json!({ "name": name, "typed_config": config })
}

fn grpc(host: &Value, port: &Value) -> Value {
    let cluster = format!("outbound|{port}||{}", host.as_str().unwrap());
    json!({ "envoy_grpc": { "cluster_name": cluster, "authority": host } })
}

fn ext_authz(mut service: Value, settings: &Value, body: &Value) -> Value {
    service["timeout"] = settings["timeout"].clone();
    let status = settings["statusOnError"].to_string();
    let config = json!({
        "grpc_service": service,
        "failure_mode_allow": settings["failOpen"],
        "status_on_error": { "code": status.trim_matches('"').parse::<u16>().unwrap() },
        "with_request_body": body,
    });
    let kind = "filters.http.ext_authz.v3.ExtAuthz";
    typed("envoy.filters.http.ext_authz", kind, config)
}

fn logger(service: Value, headers: &Value, expression: &Value) -> Value {
    let mut logger = typed(
        "envoy.access_loggers.http_grpc",
        "access_loggers.grpc.v3.HttpGrpcAccessLogConfig",
        json!({
            "common_config": { "log_name": "portcullis", "grpc_service": service },
            "additional_response_headers_to_log": headers,
        }),
    );
    logger["filter"]["extension_filter"] = typed(
        "envoy.access_loggers.extension_filters.cel",
        "access_loggers.filters.cel.v3.ExpressionFilter",
        json!({ "expression": expression }),
    );
    logger
}

fn route(regex: &Value, removed_headers: &Value) -> Value {
    json!({
        "match": { "safe_regex": { "regex": regex } },
        "route": { "cluster": "application" },
        "response_headers_to_remove": removed_headers,
    })
}

fn manager(mut filters: Vec<Value>, login: Value, loggers: Vec<Value>) -> Value {
    let router = "filters.http.router.v3.Router";
    filters.push(typed("envoy.filters.http.router", router, json!({})));
    let other = json!({ "match": { "prefix": "/" }, "route": { "cluster": "application" } });
    let host = json!({ "name": "app", "domains": ["*"], "routes": [login, other] });
    let config = json!({
        "stat_prefix": "gateway",
        "use_remote_address": true,
        "normalize_path": true,
        "merge_slashes": true,
        "route_config": { "virtual_hosts": [host] },
        "http_filters": filters,
        "access_log": loggers,
    });
    let kind = "filters.network.http_connection_manager.v3.HttpConnectionManager";
    typed("", kind, config)["typed_config"].take()
}

/// Protobuf's merge: lists grow, messages merge, and the rest is replaced.
fn merge(into: &mut Value, patch: &Value) {
    match (into, patch) {
        (Value::Array(items), Value::Array(more)) => items.extend(more.iter().cloned()),
        (into @ Value::Object(_), Value::Object(fields)) => {
            for (name, value) in fields {
                merge(&mut into[name], value);
            }
        }
        (into, _) => *into = patch.clone(),
    }
}

/// A CUSTOM policy is an RBAC filter that only takes note, and an ext_authz that the note enables.
fn custom_policy(policy: &Value, provider: &Value) -> Vec<Value> {
    let paths = list(&policy["spec"]["rules"][0]["to"][0]["operation"]["paths"]);
    let permissions = paths.iter().filter_map(Value::as_str).map(|path| {
        let matcher = match (path.strip_prefix('*'), path.strip_suffix('*')) {
            (Some(suffix), _) => json!({ "suffix": suffix }),
            (_, Some(prefix)) => json!({ "prefix": prefix }),
            _ => json!({ "exact": path }),
        };
        json!({ "url_path": { "path": matcher } })
    });
    let rule =
        json!({ "permissions": Vec::from_iter(permissions), "principals": [{ "any": true }] });
    let rbac = typed(
        "envoy.filters.http.rbac",
        "filters.http.rbac.v3.RBAC",
        json!({ "shadow_rules": { "action": "DENY", "policies": { "custom": rule } } }),
    );
    let service = grpc(&provider["service"], &provider["port"]);
    let mut check = ext_authz(service, provider, &provider["includeRequestBodyInCheck"]);
    check["typed_config"]["filter_enabled_metadata"] = json!({
        "filter": "envoy.filters.http.rbac",
        "path": [{ "key": "shadow_effective_policy_id" }],
        "value": { "string_match": { "exact": "custom" } },
    });
    vec![rbac, check]
}

async fn istio(folder: &str) -> Value {
    let read = |path| fs::read_to_string(deploy(path)).unwrap();
    let as_object = "apiVersion: v1\nkind: Values\nmetadata: {name: values}\n";
    let values = objects(&format!("{as_object}{}", read("istio/helm/istiod.yaml"))).await;
    let provider = |reference: &Value| {
        let mut providers = list(&values[0]["meshConfig"]["extensionProviders"]).iter();
        providers
            .find(|provider| provider["name"] == reference["name"])
            .unwrap()
    };
    let resources = kustomize(folder).await;
    let policy = of_kind(&resources, "AuthorizationPolicy");
    let authorizer = &provider(&policy["spec"]["provider"])["envoyExtAuthzGrpc"];
    let example = &objects(&read("istio/routes.yaml")).await[0]["spec"]["http"][0];
    let login = route(
        &example["match"][0]["uri"]["regex"],
        &example["headers"]["response"]["remove"],
    );
    let loggers = resources.iter().filter_map(|resource| {
        let logging = list(&resource["spec"]["accessLogging"]).last()?;
        let sink = &provider(&logging["providers"][0])["envoyHttpAls"];
        Some(logger(
            grpc(&sink["service"], &sink["port"]),
            &sink["additionalResponseHeadersToLog"],
            &logging["filter"]["expression"],
        ))
    });
    let mut manager = manager(custom_policy(policy, authorizer), login, loggers.collect());

    let specs = resources.iter().map(|resource| &resource["spec"]);
    for patch in specs.flat_map(|spec| list(&spec["configPatches"])) {
        let (target, value) = (&patch["match"], &patch["patch"]["value"]);
        match (
            patch["applyTo"].as_str(),
            patch["patch"]["operation"].as_str(),
        ) {
            (Some("HTTP_FILTER"), Some("INSERT_BEFORE")) => {
                let name = &target["listener"]["filterChain"]["filter"]["subFilter"]["name"];
                let filters = manager["http_filters"].as_array_mut().unwrap();
                let place = filters.iter().position(|filter| &filter["name"] == name);
                filters.insert(place.unwrap(), value.clone());
            }
            (Some("NETWORK_FILTER"), Some("MERGE")) => merge(&mut manager, &value["typed_config"]),
            (Some("HTTP_ROUTE"), Some("MERGE")) => {
                let name = &target["routeConfiguration"]["vhost"]["route"]["name"];
                assert_eq!(name, &example["name"]);
                let host = &mut manager["route_config"]["virtual_hosts"][0];
                merge(&mut host["routes"][0], value);
            }
            unknown => panic!("this test cannot apply {unknown:?}"),
        }
    }
    manager
}

async fn envoy_gateway() -> Value {
    let resources = kustomize("envoy-gateway").await;
    let spec = |kind| &of_kind(&resources, kind)["spec"];
    let service = |backend: &Value| grpc(&SERVICE.into(), &backend["backendRefs"][0]["port"]);

    let auth = &spec("SecurityPolicy")["extAuth"];
    let check = ext_authz(service(&auth["grpc"]), auth, &auth["bodyToExtAuth"]);
    let processor = &spec("EnvoyExtensionPolicy")["extProc"][0];
    let namespaces = &processor["metadata"]["accessibleNamespaces"];
    let guard = typed(
        "envoy.filters.http.ext_proc",
        "filters.http.ext_proc.v3.ExternalProcessor",
        json!({
            "grpc_service": service(processor),
            "failure_mode_allow": processor["failOpen"],
            "status_on_error": { "code": processor["statusOnError"] },
            "message_timeout": processor["messageTimeout"],
            "processing_mode": { "request_header_mode": "SKIP", "response_header_mode": "SEND" },
            "allow_mode_override": processor["processingMode"]["allowModeOverride"],
            "response_attributes": processor["processingMode"]["response"]["attributes"],
            "metadata_options": { "forwarding_namespaces": { "untyped": namespaces } },
        }),
    );
    let rule = &spec("HTTPRoute")["rules"][0];
    let login = route(
        &rule["matches"][0]["path"]["value"],
        &rule["filters"][0]["responseHeaderModifier"]["remove"],
    );
    let setting = &spec("EnvoyProxy")["telemetry"]["accessLog"]["settings"][1];
    let sink = &setting["sinks"][0]["als"];
    let headers = &sink["http"]["responseHeaders"];
    let logger = logger(service(sink), headers, &setting["matches"][0]);
    manager(vec![check, guard], login, vec![logger])
}

/// Checks what every gateway must do, guarded or not.
async fn gate_behind(manager: Value) -> Stack {
    let config = include_str!("gateway.yaml").replace("$MANAGER", &manager.to_string());
    let stack = Stack::builder().envoy(EnvoyConfig(config)).start().await;
    withstands_a_burst(stack.envoy.port, "alice@example.com").await;
    for path in [
        "/LoGiN",
        "//login",
        "/login/",
        "/%6cogin",
        "/a/../login",
        "/login.json",
        "/%2flogin",
    ] {
        let call = stack.post(path).credentials("alice@example.com", "wrong");
        assert_eq!(call.send().await.status, 429, "{path}");
    }
    assert_eq!(stack.app.count(), 5);

    // Past the limit of 5 only if successes are reported.
    for n in 0..7 {
        let login = stack.login("bob@example.com", PASSWORD).from(address(n));
        let reply = login.send().await;
        assert_eq!(reply.status, 200);
        assert_eq!(reply.header("x-envoy-upstream-service-time"), None);
    }
    stack
}

async fn guards_replies(stack: &Stack) {
    let success = stack.login("carol@example.com", PASSWORD).send().await;
    assert!(success.cookie("portcullis_login").is_some(), "{success:?}");

    let verdict = |_: &_| Answer::status(404).header("x-portcullis-outcome", "failure");
    stack.app.script(verdict);
    let failure = stack.login("carol@example.com", "wrong").send().await;
    assert_eq!((failure.status, &*failure.body), (401, DENIAL_BODY));
    assert_eq!(failure.header("x-portcullis-outcome"), None);
    assert!(failure.elapsed >= Duration::from_millis(490), "{failure:?}");
}

async fn fails_closed(mut stack: Stack) -> String {
    let reached = stack.app.count();
    stack.sidecars.clear();
    let reply = stack.login("dave@example.com", PASSWORD).send().await;
    assert_eq!((reply.status, stack.app.count()), (503, reached));
    reply.body
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn istio_gates_with_its_stable_apis_alone() {
    fails_closed(gate_behind(istio("istio/log-only").await).await).await;
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn istio_guards_and_reports_through_the_envoy_filter() {
    let stack = gate_behind(istio("istio/guarded").await).await;
    guards_replies(&stack).await;
    let logged = "access_logs.grpc_access_log.logs_written";
    assert!(stack.envoy.stat(logged).await >= 12);
    assert_eq!(fails_closed(stack).await, DENIAL_BODY);
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn envoy_gateway_gates_and_guards() {
    let stack = gate_behind(envoy_gateway().await).await;
    guards_replies(&stack).await;
    fails_closed(stack).await;
}

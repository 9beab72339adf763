use super::*;

const EXACT: Option<Match> = Some(Match { exact: true });
const NEAR: Option<Match> = Some(Match { exact: false });

fn route(path: &str, methods: &[&str], subpaths: bool) -> Route {
    Route::new(path, &strings(methods), &[], subpaths).unwrap()
}

fn matched(route: &Route, method: &str, path: &str) -> Option<Match> {
    let request = Request {
        method: method.as_bytes(),
        ..post(path, &[], b"")
    };
    route.matches(&Target::new(&request))
}

#[test]
fn what_some_router_takes_for_the_login_is_counted_but_cannot_succeed() {
    let login = route("/login", &["POST"], false);
    for path in ["/login", "/login?next=/../x"] {
        assert_eq!(matched(&login, "POST", path), EXACT, "{path}");
    }
    let near = "/login/ /LOGIN //login /%6cogin /%256cogin /login;x /login;x/y /;x/login /login.json \
                /login. /a/../login /a/..;/login /a/%2e%2e/login /./login /a\\..\\login /%2flogin \
                /login/a%2fb/.. /login%00x /login%20 /log%C4%B0n /login#x /index.php/login";
    for path in near.split(' ') {
        assert_eq!(matched(&login, "POST", path), NEAR, "{path}");
    }
    for path in [
        "/",
        "",
        "*",
        "/login/help",
        "/logins",
        "/login-help",
        "/a/login",
        "/x?/login",
    ] {
        assert_eq!(matched(&login, "POST", path), None, "{path}");
    }
}

#[test]
fn reading_methods_pass_unless_listed_or_overridden() {
    let login = route("/login", &["post"], false);
    for (method, expected) in [
        ("POST", EXACT),
        ("PUT", NEAR),
        ("post", NEAR),
        ("GET", None),
        ("HEAD", None),
        ("OPTIONS", None),
    ] {
        assert_eq!(matched(&login, method, "/login"), expected, "{method}");
    }
    for method in [&b"GET"[..], b"POST"] {
        let request = Request {
            method,
            ..post("/login", &[("x-http-method-override", "PUT")], b"")
        };
        assert_eq!(login.matches(&Target::new(&request)), NEAR);
    }
    let any = route("/login", &["*"], false);
    assert_eq!(matched(&any, "GET", "/login"), EXACT);
    assert_eq!(matched(&any, "OPTIONS", "/login"), NEAR);
}

#[test]
fn subpaths_are_counted_and_wildcards_can_also_succeed() {
    let php = route("/wp-login.php", &["POST"], true);
    let dav = route("/dav/**", &["POST"], false);
    let tenant = route("/t/*/login", &["POST"], false);
    for (route, path, expected) in [
        (&php, "/wp-login.php", EXACT),
        (&php, "/wp-login.php/x", NEAR),
        (&php, "/wp-login.php/..%2fx", NEAR),
        (&dav, "/dav/", EXACT),
        (&dav, "/dav/my%20file", EXACT),
        (&dav, "/dav/%2e%2e/public", NEAR),
        (&dav, "/davx", None),
        (&tenant, "/t/acme/login", EXACT),
        (&tenant, "/t/a%2fb/login", NEAR),
        (&tenant, "/t/login", None),
    ] {
        assert_eq!(matched(route, "POST", path), expected, "{path}");
    }
}

#[test]
fn a_prefix_is_as_wide_as_a_route() {
    for (prefix, path, expected) in [
        ("/v1/", "/v1/Thing%20x?a", EXACT),
        ("/v1/", "/V1/thing", NEAR),
        ("/v1/", "/x/..;/%761/thing", NEAR),
        ("/v1/", "/v1/../public", NEAR),
        ("/v1/", "/v1", NEAR),
        ("/v1/", "/v10/thing", None),
        ("/v1", "/v10/thing", EXACT),
        ("/", "/anything", EXACT),
    ] {
        let target = Target::new(&post(path, &[], b""));
        assert_eq!(
            Prefix::new(prefix, &[]).unwrap().matches(&target),
            expected,
            "{prefix} {path}"
        );
    }
}

#[test]
fn hosts_match_whatever_their_case_port_or_final_dot() {
    let hosts = strings(&["App.Example.com", "*.example.org", "[::1]"]);
    let login = Route::new("/login", &strings(&["POST"]), &hosts, false).unwrap();
    for (host, expected) in [
        ("APP.example.com.:8443", EXACT),
        ("a.b.example.org", EXACT),
        ("[::1]:80", EXACT),
        ("example.org", None),
        ("badexample.org", None),
    ] {
        let request = Request {
            host: host.as_bytes(),
            ..post("/login", &[], b"")
        };
        assert_eq!(login.matches(&Target::new(&request)), expected, "{host}");
    }
}

#[test]
fn an_unworkable_route_names_its_key() {
    for (path, methods, hosts, key) in [
        ("login", &["POST"][..], &[][..], "path"),
        ("/login?x=1", &["POST"], &[], "path"),
        ("/a/../login", &["POST"], &[], "path"),
        ("/**/login", &["POST"], &[], "path"),
        ("/login", &[], &[], "methods"),
        ("/login", &["PO ST"], &[], "methods"),
        ("/login", &["POST"], &["https://example.com"], "hosts"),
        ("/login", &["POST"], &["example.com:443"], "hosts"),
    ] {
        let error = Route::new(path, &strings(methods), &strings(hosts), false).unwrap_err();
        assert_eq!(error.key, key, "{error}");
    }
    assert_eq!(Prefix::new("/v1/*", &[]).unwrap_err().key, "prefix");
}

//! Each preset, through the real loader, against the requests and replies of its framework.

use portcullis::attempt::{Headers, Request, Target};
use portcullis::config::{Config, PRESETS};
use portcullis::outcome::Outcome::{self, *};
use portcullis::outcome::{Reply, Seen};

const JSON: &str = "content-type: application/json";
const FORM: &str = "content-type: application/x-www-form-urlencoded";
const GRAPHQL: &str =
    r#"{"query":"mutation($e: String!) { login(email: $e) { token } }","variables":{"e":"al"}}"#;

fn headers<'a>(lines: &[&'a str]) -> Headers<'a> {
    let pairs = lines.iter().filter_map(|line| line.split_once(": "));
    Headers(
        pairs
            .map(|(name, value)| (name.as_bytes(), value.as_bytes()))
            .collect(),
    )
}

/// The name that the preset reads and whether it is provable; `None` if uncounted.
fn read(preset: &str, path: &str, header: &str, body: &str) -> Option<(String, bool)> {
    let config = Config::parse(&format!("[[login]]\npreset = {preset:?}")).unwrap();
    let gate = &config.logins[0];
    let request = Request {
        method: b"POST",
        path: path.as_bytes(),
        headers: headers(&[header]),
        body: body.as_bytes(),
        ..Request::default()
    };
    let target = Target::new(&request);
    let attempt = gate
        .reader
        .read(&request, &target, &gate.route.matches(&target).unwrap());
    attempt
        .unwrap()
        .map(|attempt| (attempt.account.name().into(), attempt.provable))
}

/// Each row is a status, the reply's lines (headers, then any JSON body) and the outcome. The
/// client is signed in: it sent the value `old` in every framework's session cookie.
fn assert_outcomes(preset: &str, rows: &[(u16, &[&str], Outcome)]) {
    let config = Config::parse(&format!("[[login]]\npreset = {preset:?}")).unwrap();
    let rules = &config.logins[0].rules;
    let cookies =
        "cookie: sessionid=old; i_like_gitea=old; wordpress_logged_in_1=old; _session=old";
    let witness = rules.witness(&Request {
        headers: headers(&[cookies]),
        ..Request::default()
    });
    for &(status, lines, outcome) in rows {
        let headers = headers(lines);
        let body = lines
            .last()
            .filter(|line| line.starts_with('{'))
            .unwrap_or(&"");
        let reply = Reply {
            status,
            declared: headers.first("x-portcullis-outcome"),
            headers,
            body: Some(body.as_bytes()),
            seen: Seen::Guard,
        };
        let verdict = rules.judge(&reply, &witness);
        assert_eq!(
            (verdict.outcome, verdict.blind),
            (outcome, false),
            "{preset}: {status} {lines:?}"
        );
    }
}

#[test]
fn every_preset_reads_its_frameworks_login() {
    let logins = [
        ("json", "/login", JSON, r#"{"email":"al"}"#),
        (
            "django",
            "/accounts/login/",
            FORM,
            "csrfmiddlewaretoken=t&username=al&password=p",
        ),
        (
            "wordpress",
            "/wp-login.php",
            FORM,
            "log=al&pwd=p&wp-submit=Log+In&testcookie=1",
        ),
        (
            "gitea",
            "/user/login",
            FORM,
            "_csrf=t&user_name=al&password=p",
        ),
        (
            "devise",
            "/users/sign_in",
            FORM,
            "user%5Bemail%5D=al&user%5Bpassword%5D=p",
        ),
        ("spring", "/login", FORM, "username=al&password=p&_csrf=t"),
        ("laravel", "/login", FORM, "_token=t&email=al&password=p"),
        (
            "oauth2-password",
            "/oauth/token",
            FORM,
            "grant_type=password&username=al&password=p",
        ),
        ("basic", "/login", "authorization: Basic YWw6cA==", ""),
        ("graphql", "/graphql", JSON, GRAPHQL),
    ];
    assert_eq!(logins.len(), PRESETS.len());
    for (preset, path, header, body) in logins {
        assert_eq!(
            read(preset, path, header, body),
            Some(("al".into(), true)),
            "{preset}"
        );
    }
}

#[test]
fn requests_that_check_no_password_pass_or_prove_nothing() {
    let grant = |body| read("oauth2-password", "/oauth/token", FORM, body);
    assert_eq!(grant("grant_type=refresh_token&refresh_token=t"), None);
    assert_eq!(
        grant("grant_type=refresh_token&refresh_token=t&username=al"),
        Some(("al".into(), false))
    );
    assert_eq!(
        read(
            "wordpress",
            "/wp-login.php?action=lostpassword",
            FORM,
            "user_login=al"
        ),
        None
    );
    assert_eq!(read("basic", "/login", "", ""), None);
    assert_eq!(
        read("graphql", "/graphql", JSON, r#"{"query":"{ me { id } }"}"#),
        None
    );
}

#[test]
fn json_and_oauth2_go_by_status() {
    assert_outcomes(
        "json",
        &[
            (204, &[], Success),
            (302, &[], Failure),
            (401, &[], Failure),
            (500, &[], Unknown),
        ],
    );
    assert_outcomes(
        "oauth2-password",
        &[
            (200, &[], Success),
            (400, &[], Failure),
            (401, &[], Failure),
        ],
    );
}

#[test]
fn django_needs_a_redirect_with_a_new_session() {
    assert_outcomes(
        "django",
        &[
            (302, &["set-cookie: sessionid=new"], Success),
            (302, &["set-cookie: sessionid=old"], Passed),
            (302, &[], Passed),
            (200, &["set-cookie: sessionid=new"], Failure),
            (403, &[], Released),
        ],
    );
}

#[test]
fn wordpress_needs_a_live_cookie_whatever_the_status() {
    let deletion = "set-cookie: wordpress_logged_in_1=%20; Max-Age=0";
    assert_outcomes(
        "wordpress",
        &[
            (302, &["set-cookie: wordpress_logged_in_1=new"], Success),
            (
                200,
                &[deletion, "set-cookie: wordpress_logged_in_1=new"],
                Success,
            ),
            (200, &[deletion], Failure),
            (302, &[], Failure),
        ],
    );
}

#[test]
fn gitea_needs_a_new_session_and_no_second_factor() {
    let session = "set-cookie: i_like_gitea=new";
    assert_outcomes(
        "gitea",
        &[
            (303, &["location: /", session], Success),
            (303, &["location: /git/user/two_factor", session], Passed),
            (303, &["location: /user/webauthn", session], Passed),
            (303, &["location: /"], Passed),
            (200, &[session], Failure),
        ],
    );
}

#[test]
fn devise_clears_nothing_without_the_outcome_header() {
    assert_outcomes(
        "devise",
        &[
            (303, &["location: /", "set-cookie: _session=new"], Unknown),
            (
                303,
                &["location: /", "x-portcullis-outcome: success"],
                Success,
            ),
            (201, &[], Passed),
            (200, &[], Failure),
            (401, &[], Failure),
            (422, &[], Failure),
        ],
    );
}

#[test]
fn spring_goes_by_where_it_redirects() {
    assert_outcomes(
        "spring",
        &[
            (302, &["location: https://login.example.com/"], Success),
            (302, &["location: /orders?continue"], Success),
            (302, &["location: https://example.com/login?error"], Failure),
            (302, &["location: /login;jsessionid=1?error"], Failure),
            (302, &[], Failure),
            (403, &[], Released),
        ],
    );
}

#[test]
fn laravel_believes_json_replies_and_no_redirect() {
    assert_outcomes(
        "laravel",
        &[
            (204, &[], Success),
            (200, &[JSON, r#"{"two_factor":false}"#], Success),
            (200, &[JSON, r#"{"two_factor":true}"#], Passed),
            (200, &["content-type: text/html"], Failure),
            (422, &[JSON, "{}"], Failure),
            (
                302,
                &["location: /dashboard", "set-cookie: _session=new"],
                Unknown,
            ),
            (302, &["x-portcullis-outcome: failure"], Failure),
            (419, &[], Released),
        ],
    );
}

#[test]
fn basic_believes_only_a_served_resource() {
    assert_outcomes(
        "basic",
        &[
            (207, &[], Success),
            (304, &[], Success),
            (401, &[], Failure),
            (403, &[], Unknown),
            (301, &[], Passed),
            (400, &[], Passed),
            (404, &[], Released),
            (412, &[], Released),
        ],
    );
}

#[test]
fn graphql_needs_a_token() {
    assert_outcomes(
        "graphql",
        &[
            (200, &[r#"{"data":{"login":{"token":"t"}}}"#], Success),
            (
                200,
                &[r#"{"data":{"login":{"token":null,"error":"no"}}}"#],
                Failure,
            ),
            (200, &[r#"{"data":{"login":null},"errors":[{}]}"#], Failure),
        ],
    );
}

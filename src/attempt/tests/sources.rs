//! Accounts that are not in a body field, conditions, and scopes.

use super::{Refusal::*, *};

#[test]
fn basic_gives_its_user_and_other_schemes_pass() {
    let gate = Gate::new(r#"account = "basic""#);
    for (values, expected) in [
        (&["Basic YWw6cDp3"][..], Ok(Some("al"))),
        (&["bASIC   YWw6cDp3"], Ok(Some("al"))),
        (&[], Ok(None)),
        (&["Bearer abc"], Ok(None)),
        (&["Basic\tYWw6cDp3"], Err(MalformedCredential)),
        (&["\u{a0}Basic YWw6cDp3"], Err(MalformedCredential)),
        (&["Basic YW!w6cDp3"], Err(MalformedCredential)),
        (&["Basic YWw="], Err(MalformedCredential)),
        (&["Basic /zpw"], Err(NotText)),
        (&["Bearer abc,Basic YWw6cDp3"], Err(RepeatedHeader)),
        (&["Bearer abc", "Basic YWw6cDp3"], Err(RepeatedHeader)),
    ] {
        let pairs: Vec<_> = values
            .iter()
            .map(|value| ("authorization", *value))
            .collect();
        let attempt = gate.read(&post("/login", &pairs, b"any body"));
        let name = attempt.map(|attempt| attempt.map(|attempt| name_of(Some(attempt))));
        assert_eq!(
            name,
            expected.map(|name| name.map(str::to_owned)),
            "{values:?}"
        );
    }
}

#[test]
fn a_header_or_the_query_can_name_the_account() {
    let by_header = Gate::new(r#"account.header = "X-User""#);
    let read = |pairs| by_header.read(&post("/login", pairs, b"")).map(name_of);
    assert_eq!(read(&[("x-user", "al")]).unwrap(), "al");
    assert_eq!(read(&[]), Err(NoName));
    assert_eq!(read(&[("x-user", "al,bo")]), Err(RepeatedHeader));
    assert_eq!(
        read(&[("x-user", "al"), ("x_user", "bo")]),
        Err(RepeatedHeader)
    );

    let by_query = Gate::new(r#"account.query = "user""#);
    let read = |path, body| by_query.attempt(path, JSON, body).map(name_of);
    assert_eq!(read("/login?user=al", "").unwrap(), "al");
    assert_eq!(
        read("/login?user=al", r#"{"user":"bo"}"#),
        Err(QueryDisagrees)
    );
    assert_eq!(read("/login", r#"{"user":"bo"}"#), Err(NoName));
}

#[test]
fn only_a_nameless_request_is_exempt_and_only_a_checked_one_provable() {
    let gate = Gate::new(&format!(
        "{ALL_FORMATS}\nchecked_if.grant = 'password'\nexempt_if.grant = ['refresh', 'code']"
    ));
    for (path, body, provable) in [
        ("/login", "grant=password&email=al", Ok(Some(true))),
        ("/login", "grant=refresh&email=al", Ok(Some(false))),
        ("/login", "email=al", Ok(Some(false))),
        ("/login", "grant=refresh", Ok(None)),
        ("/login?grant=code", "", Ok(None)),
        ("/login", "grant=password", Err(NoName)),
        ("/login?email=al", "grant=refresh", Err(NoName)),
        (
            "/login?grant=refresh",
            "grant=password&email=al",
            Err(QueryDisagrees),
        ),
        (
            "/login",
            "grant=password&grant=refresh&email=al",
            Err(AmbiguousField),
        ),
    ] {
        let attempt = gate.attempt(path, FORM, body);
        assert_eq!(
            attempt.map(|read| read.map(|read| read.provable)),
            provable,
            "{path} {body}"
        );
    }
}

fn scope_of(gate: &Gate, path: &str, extra: (&str, &str), body: &str) -> Result<String, Refusal> {
    let request = post(path, &[("content-type", JSON), extra], body.as_bytes());
    let account = gate.read(&request)?.unwrap().account;
    assert_eq!(
        gate.reader.account("al", account.scope()),
        Ok(account.clone())
    );
    Ok(account.folded_scope().to_owned())
}

const NAMED: &str = r#"{"email":"al"}"#;
const NO_HEADER: (&str, &str) = ("accept", "*/*");

#[test]
fn a_host_scope_cannot_be_split_from_the_forwarded_host() {
    let gate = Gate::at("/login", &["*.example.com"], "scope.host = true").unwrap();
    let read = |header| scope_of(&gate, "/login", header, NAMED);
    assert_eq!(
        read(("x-forwarded-host", "A.example.com:443")).unwrap(),
        "a.example.com"
    );
    assert_eq!(read(("x-forwarded-host", "b.example.com")), Err(Scope));
    assert_eq!(
        read(("forwarded", "for=x;Host=\"b.example.com\"")),
        Err(Scope)
    );
    assert_eq!(
        gate.reader.account("al", "A.example.com.").unwrap().scope(),
        "a.example.com"
    );
}

#[test]
fn respelling_a_segment_buys_no_budget() {
    let gate = Gate::at("/t/*/login", &[], "scope.segment = 2").unwrap();
    let read = |path| scope_of(&gate, path, NO_HEADER, NAMED);
    for path in ["/t/acme/login", "/t/ACME/login/", "//t//acme/login.json"] {
        assert_eq!(read(path).unwrap(), "acme", "{path}");
    }
    for path in ["/t/%61cme/login", "/t/acme;1/login", "/t/x/../acme/login"] {
        assert_eq!(read(path), Err(Scope), "{path}");
    }
}

#[test]
fn a_field_scope_must_be_in_its_place_and_format() {
    let gate = Gate::new(r#"scope = { field = "org", format = "^[1-9][0-9]*$" }"#);
    let read = |path, body| scope_of(&gate, path, NO_HEADER, body);
    assert_eq!(read("/login", r#"{"email":"al","org":7}"#).unwrap(), "7");
    assert_eq!(read("/login", r#"{"email":"al","org":"7"}"#).unwrap(), "7");
    assert_eq!(read("/login", r#"{"email":"al","org":"07"}"#), Err(Scope));
    assert_eq!(read("/login", r#"{"email":"al","org":7.0}"#), Err(NotText));
    assert_eq!(read("/login?org=7", NAMED), Err(Scope));
    assert_eq!(gate.reader.account("al", ""), Err(Scope));
    assert_eq!(Gate::new("").reader.account("al", "7"), Err(Scope));

    let by_header = Gate::new("scope.header = 'x-org'");
    assert_eq!(
        scope_of(&by_header, "/login", ("x-org", "Ácme"), NAMED).unwrap(),
        "acme"
    );
    let by_query = Gate::new("scope.query = 'org'");
    assert_eq!(
        scope_of(&by_query, "/login?org=acme", NO_HEADER, NAMED).unwrap(),
        "acme"
    );
}

#[test]
fn unworkable_settings_name_their_key() {
    for (settings, key) in [
        ("account.field = ''", "account"),
        ("account.header = 'x user'", "account"),
        (
            "account.graphql = { field = 'log in', argument = 'email' }",
            "account",
        ),
        (
            "account.graphql = { field = 'login', argument = 'email' }\nscope.field = 'org'",
            "account",
        ),
        ("scope.host = true", "scope"),
        ("scope.segment = 1", "scope"),
        ("scope.segment = 0", "scope"),
        ("scope = { field = 'a', header = 'b' }", "scope"),
        ("scope = { field = 'a', format = '(' }", "scope"),
        (
            "exempt_if = { a='', b='', c='', d='', e='', f='', g='', h='' }",
            "exempt_if",
        ),
    ] {
        assert_eq!(
            Gate::at("/login", &[], settings).unwrap_err().key,
            key,
            "{settings}"
        );
    }
}

use super::{Outcome::*, *};
use crate::attempt::Headers;

fn rules(text: &str) -> Rules {
    toml::from_str(text).unwrap()
}

fn headers<'a>(lines: &[&'a str]) -> Headers<'a> {
    let pairs = lines.iter().map(|line| line.split_once(": ").unwrap());
    Headers(
        pairs
            .map(|(name, value)| (name.as_bytes(), value.as_bytes()))
            .collect(),
    )
}

fn reply<'a>(status: u16, lines: &[&'a str], body: Option<&'a str>) -> Reply<'a> {
    Reply {
        status,
        headers: headers(lines),
        body: body.map(str::as_bytes),
        declared: None,
        seen: Seen::Guard,
    }
}

fn witness(rules: &Rules, cookies: &str) -> Vec<u8> {
    let headers = Headers(vec![(b"cookie", cookies.as_bytes())]);
    rules.witness(&Request {
        headers,
        ..Request::default()
    })
}

const BLIND: Verdict = Verdict {
    outcome: Unknown,
    blind: true,
};

#[test]
fn narrower_rules_beat_success_and_the_outcome_header_beats_all() {
    let rules = rules(
        "success.status = ['2xx', '301-302']\npass.status = 202\nrelease.status = 203\nunknown.status = 204",
    );
    for (status, outcome) in [
        (200, Success),
        (302, Success),
        (202, Passed),
        (203, Released),
        (204, Unknown),
        (303, Failure),
        (499, Failure),
        (500, Unknown),
    ] {
        assert_eq!(
            rules.judge(&reply(status, &[], None), &[]),
            Verdict {
                outcome,
                blind: false
            }
        );
    }
    for (word, outcome) in [
        ("Success", Success),
        ("failure", Failure),
        ("pass", Passed),
        ("release", Released),
        ("success,failure", Unknown),
    ] {
        let reply = Reply {
            declared: Some(word.as_bytes()),
            ..reply(202, &[], None)
        };
        assert_eq!(rules.judge(&reply, &[]).outcome, outcome);
    }
}

#[test]
fn all_of_a_table_must_hold() {
    let rules = rules("success = { location = '^/home', headers.X-User = '.', not.status = 307 }");
    for (status, lines, outcome) in [
        (
            302,
            &["location: https://a.example/home?x", "x-user: 1"][..],
            Success,
        ),
        (302, &["location: /home", "x-user: 1"], Success),
        (307, &["location: /home", "x-user: 1"], Failure),
        (302, &["location: //home/login", "x-user: 1"], Failure),
        (302, &["location: /home"], Failure),
    ] {
        assert_eq!(
            rules.judge(&reply(status, lines, None), &[]).outcome,
            outcome,
            "{lines:?}"
        );
    }
}

#[test]
fn bodies_match_by_value_presence_or_text() {
    let rules =
        rules("success = [{ json.data.ok = true, has = 'data.tokens.0' }, { body = '^Welcome' }]");
    for (body, outcome) in [
        (r#"{"data":{"ok":true,"tokens":["t"]}}"#, Success),
        (r#"{"data":{"ok":"true","tokens":["t"]}}"#, Failure),
        (r#"{"data":{"ok":true,"tokens":[""]}}"#, Failure),
        (r#"{"data":null}"#, Failure),
        ("Welcome back", Success),
        ("<html>", Failure),
    ] {
        assert_eq!(
            rules.judge(&reply(200, &[], Some(body)), &[]).outcome,
            outcome,
            "{body}"
        );
    }
}

#[test]
fn the_body_is_asked_for_only_when_it_matters_and_never_guessed() {
    let rules = rules("success = { status = 200, not.has = 'errors' }");
    assert!(rules.reads_body() && rules.needs_body(&reply(200, &[], None)));
    assert!(!rules.needs_body(&reply(401, &[], None)));
    assert_eq!(rules.judge(&reply(401, &[], None), &[]).outcome, Failure);
    let large = " ".repeat(MAX_REPLY_BODY + 1);
    for unreadable in [
        reply(200, &[], None),
        reply(200, &[], Some(&large)),
        reply(200, &["content-encoding: gzip"], Some("x")),
    ] {
        assert_eq!(rules.judge(&unreadable, &[]), BLIND);
    }
}

#[test]
fn the_log_decides_only_what_it_shows() {
    let logged_headers = &["Location".to_owned()];
    let logged = Reply {
        seen: Seen::Log { logged_headers },
        ..reply(302, &[], None)
    };
    for (rule, decidable) in [
        ("success.location = 'x'", true),
        ("success.headers.x-user = '.'", false),
        ("success.cookie = 'session'", false),
        ("success.not.body = 'x'", false),
        ("success.status = 302\npass.cookie = 'pending'", false),
    ] {
        assert_eq!(
            rules(rule).needs_guard(logged_headers),
            !decidable,
            "{rule}"
        );
        assert_eq!(
            rules(rule).judge(&logged, &[]) == BLIND,
            !decidable,
            "{rule}"
        );
    }
}

#[test]
fn only_the_last_cookie_counts_and_it_must_be_live() {
    let rules = rules("success.cookie = 'in_*'");
    for (lines, outcome) in [
        (
            &["set-cookie: in_1=a; Expires=Fri, 01 Jan 2100 00:00:00 GMT"][..],
            Success,
        ),
        (
            &[
                "set-cookie: in_1=x; Max-Age=0",
                "set-cookie: in_1=a",
                "set-cookie: other=",
            ],
            Success,
        ),
        (
            &["set-cookie: in_1=a", "set-cookie: in_1=deleted; Max-Age=0"],
            Failure,
        ),
        (
            &["set-cookie: in_1=deleted; expires=Thu, 01-Jan-1970 00:00:01 GMT"],
            Failure,
        ),
        (&["set-cookie: in_1=%20"], Failure),
        (&["set-cookie: not_in_1=a"], Failure),
    ] {
        assert_eq!(
            rules.judge(&reply(200, lines, None), &[]).outcome,
            outcome,
            "{lines:?}"
        );
    }
}

#[test]
fn a_cookie_that_the_client_sent_in_any_disguise_is_not_new() {
    let rules = rules("success.cookie = 'session_id'");
    let outcome = |cookies: &str| {
        let witness = witness(&rules, cookies);
        assert!(witness.len() <= 64);
        rules
            .judge(&reply(302, &["set-cookie: session_id=abc"], None), &witness)
            .outcome
    };
    for cookies in ["", "session_id=old", "other=abc; consent={a: 1, b: 2}"] {
        assert_eq!(outcome(cookies), Success, "{cookies}");
    }
    for cookies in [
        "session_id=abc",
        "session_id=decoy; session_id = \"abc\"; session_id=decoy",
        "session_id=%61bc",
        "session.id=abc",
        "session_id=\"\\141bc\"",
        "\u{3000}session_id=abc",
        "other=1, session_id=abc",
        "other=1 session_id=abc",
        &format!("{}session_id=abc", "session_id=decoy; ".repeat(100)),
    ] {
        assert_eq!(outcome(cookies), Failure, "{cookies}");
    }
}

#[test]
fn a_rule_can_discount_a_client_that_was_signed_in() {
    let rules = rules("success.status = 200\npass = { status = 200, request_cookie = 'session' }");
    let outcome = |cookies| {
        rules
            .judge(&reply(200, &[], None), &witness(&rules, cookies))
            .outcome
    };
    assert_eq!(outcome("theme=dark"), Success);
    assert_eq!(outcome("session=abc"), Passed);
    assert_eq!(outcome("theme=dark, session=abc"), Passed);
}

#[test]
fn an_unworkable_rule_says_how_to_mend_it() {
    for (rule, mend) in [
        ("{}", "would match every reply"),
        ("{ status = [] }", "would match every reply"),
        ("200", "a table such as"),
        ("{ status = 99 }", "write 401"),
        ("{ status = '299-200' }", "write 401"),
        ("{ location = '(' }", "regular expression"),
        ("{ cookie = '*' }", "not a cookie name"),
        ("{ headers = { 'a b' = '.' } }", "not a header name"),
        ("[{ staus = 200 }]", "expected one of `status`"),
    ] {
        let error = toml::from_str::<Rules>(&format!("success = {rule}"))
            .unwrap_err()
            .to_string();
        assert!(error.contains(mend), "{error}");
    }
}

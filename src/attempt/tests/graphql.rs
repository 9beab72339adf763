use serde_json::{Value, json};

use super::{Refusal::*, *};

type Reading = Result<Option<(String, bool)>, Refusal>;

fn read_at(path: &str, argument: &str, body: &Value) -> Reading {
    let gate = Gate::new(&format!(
        "account.graphql = {{ field = 'login', argument = '{argument}' }}"
    ));
    let attempt = gate.attempt(path, JSON, &body.to_string())?;
    Ok(attempt.map(|attempt| (attempt.account.name().to_owned(), attempt.provable)))
}

fn read(argument: &str, query: &str) -> Reading {
    let variables = json!({ "email": "decoy", "who": "al", "input": { "email": "al" } });
    read_at(
        "/login",
        argument,
        &json!({ "query": query, "variables": variables, "operationName": null }),
    )
}

#[test]
fn the_name_is_what_the_argument_receives() {
    for (argument, query) in [
        (
            "email",
            r#"mutation { login(email: "al", password: "\"login(") { token } }"#,
        ),
        (
            "email",
            "mutation login($email: String, $who: String! = \"x\") { login(email: $who) { token } }",
        ),
        (
            "email",
            "mutation { # login(email: $email)\r\n login,(more: {email: $email} email: $who) { user { login } } }",
        ),
        (
            "email",
            "mutation { login(email: $who) { ...F } } fragment F on Session { token }",
        ),
        ("input.email", "mutation { login(input: $input) { token } }"),
        (
            "input.email",
            "mutation { login(input: { age: -1.5, email: $who }) { token } }",
        ),
    ] {
        assert_eq!(
            read(argument, query),
            Ok(Some(("al".into(), true))),
            "{query}"
        );
    }
}

#[test]
fn a_login_that_may_not_run_or_whose_reply_can_be_dressed_up_proves_nothing() {
    for query in [
        "mutation { x: login(email: $who) { token } login: refresh { token } }",
        "mutation { login(email: $who) { token: __typename } }",
        "mutation { login(email: $who) @skip(if: true) { token } }",
        "mutation A { login(email: $who) { token } } mutation B { refresh { token } }",
        "mutation { refresh { token } } fragment F on Mutation { login(email: $who) { token } }",
        "mutation { other { login(email: $who) { token } } }",
    ] {
        assert_eq!(
            read("email", query),
            Ok(Some(("al".into(), false))),
            "{query}"
        );
    }
}

#[test]
fn other_operations_pass_uncounted() {
    for query in [
        "{ viewer { login } }",
        r#"{ find(text: "login(") { id } }"#,
        r#"{ say(text: """hi""") }"#,
    ] {
        assert_eq!(read("email", query), Ok(None), "{query}");
        assert_eq!(
            read_at(
                "/login",
                "email",
                &json!([{ "query": query }, { "query": query }])
            ),
            Ok(None)
        );
    }
}

#[test]
fn many_or_hidden_logins_are_refused() {
    for (query, refusal) in [
        (
            "mutation { a: login(email: $who) { id } b: login(email: $who) { id } }",
            ManyLogins,
        ),
        (
            "mutation { login(email: $who, email: $email) { id } }",
            AmbiguousField,
        ),
        (
            "mutation { login(email: $who, n: 1email: $email) { id } }",
            AmbiguousField,
        ),
        (
            "mutation($x: String = \"bo\") { login(email: $x) { id } }",
            NoName,
        ),
        ("mutation { login(email: 7) { id } }", NotText),
        (
            r#"mutation { login(email: "\u0061l") { id } }"#,
            AmbiguousName,
        ),
        (
            r#"mutation { a(b: """ ") login(email: $who) c(d: " """) }"#,
            MalformedBody,
        ),
        (
            "mutation { #\r login(email: $who) { id } \n}",
            MalformedBody,
        ),
        ("mutation { ( login(email: $who) { id } }", MalformedBody),
    ] {
        assert_eq!(read("email", query), Err(refusal), "{query}");
    }
    let (login, other) = (r#"mutation { login(email: "al") { id } }"#, "{ id }");
    for (path, body, refusal) in [
        (
            "/login",
            json!([{ "query": other }, { "query": login }]),
            ManyLogins,
        ),
        (
            "/login",
            json!({ "query": other, "Query": login }),
            HiddenQuery,
        ),
        (
            "/login",
            json!({ "query": other, "documentId": "1" }),
            HiddenQuery,
        ),
        (
            "/login",
            json!({ "query": other, "extensions": { "persistedQuery": {} } }),
            HiddenQuery,
        ),
        ("/login", json!({ "variables": {} }), HiddenQuery),
        ("/login?query=x", json!({ "query": other }), HiddenQuery),
    ] {
        assert_eq!(read_at(path, "email", &body), Err(refusal), "{path} {body}");
    }
}

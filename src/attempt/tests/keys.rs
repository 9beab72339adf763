use super::{Credential::*, *};

fn key(text: &str) -> Result<Credential<'_>, Refusal> {
    Ok(Key(text.as_bytes().into()))
}

#[test]
fn one_unambiguous_key_is_read_from_the_header_or_the_query() {
    let keys = KeyReader::new("Authorization", Some("api_key"), Some("^sk_[a-z]+$")).unwrap();
    for (path, values, expected) in [
        ("/", &["Bearer sk_a"][..], key("sk_a")),
        ("/", &["bearer  sk_a"], key("sk_a")),
        ("/", &["sk_a"], key("sk_a")),
        ("/?x=1&api_key=sk%5Fa", &[], key("sk_a")),
        ("/?api_key=sk_a", &["Bearer sk_a"], key("sk_a")),
        ("/", &[], Ok(Absent)),
        ("/", &["Bearer pk_a"], Ok(Malformed)),
        ("/?api_key=", &[], Ok(Malformed)),
        (
            "/?api_key=sk_b",
            &["Bearer sk_a"],
            Err(Refusal::AmbiguousCredential),
        ),
        (
            "/?api_key=sk_b",
            &["Basic YTpi"],
            Err(Refusal::AmbiguousCredential),
        ),
        (
            "/?api_key=sk_a&api_key=sk_b",
            &[],
            Err(Refusal::AmbiguousField),
        ),
        (
            "/?api_key=sk_a&api.key=sk_b",
            &[],
            Err(Refusal::AmbiguousField),
        ),
        (
            "/",
            &["Bearer sk_a,Bearer sk_b"],
            Err(Refusal::RepeatedHeader),
        ),
        (
            "/",
            &["Bearer sk_a", "Bearer sk_b"],
            Err(Refusal::RepeatedHeader),
        ),
    ] {
        let pairs: Vec<_> = values
            .iter()
            .map(|value| ("authorization", *value))
            .collect();
        assert!(
            keys.read(&post(path, &pairs, b"")) == expected,
            "{path} {values:?}"
        );
    }
}

#[test]
fn without_a_format_a_password_is_still_never_a_key() {
    let keys = KeyReader::new("authorization", None, None).unwrap();
    let overlong = "k".repeat(MAX_KEY + 1);
    for (value, expected) in [
        ("Token abc", key("Token abc")),
        (&overlong[1..], key(&overlong[1..])),
        ("Basic YTpi", Ok(Password)),
        ("BASIC\tYTpi", Ok(Password)),
        ("Bearer", Ok(Malformed)),
        ("Bearer a b", Ok(Malformed)),
        (&overlong, Ok(Malformed)),
    ] {
        assert!(
            keys.read(&post("/", &[("authorization", value)], b"")) == expected,
            "{value}"
        );
    }
}

#[test]
fn unworkable_key_settings_name_their_key() {
    assert_eq!(KeyReader::new("", None, None).unwrap_err().key, "header");
    assert_eq!(KeyReader::new("", Some(""), None).unwrap_err().key, "query");
    assert_eq!(
        KeyReader::new("x-key", None, Some("[")).unwrap_err().key,
        "format"
    );
}

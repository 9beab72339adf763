use super::{Refusal::*, *};

const EMAIL: &str = r#"Content-Disposition: form-data; name="email""#;

fn gate_for(field: &str) -> Gate {
    Gate::new(&format!("account.field = {field:?}\n{ALL_FORMATS}"))
}

#[test]
fn every_format_gives_the_same_name() {
    let typed = "Content-Type: text/plain; charset=utf-8\r\nContent-Transfer-Encoding: binary\r\ncontent-disposition: form-data; name=email";
    for (content_type, body) in [
        (
            JSON,
            r#"{"email":"å l","password":"x","email_hint":1,"more":{"email":2}}"#,
        ),
        (
            "Application/JSON;charset=\"UTF-8\"",
            r#" {"\u0065mail":"\u00e5 l"} "#,
        ),
        ("application/vnd.api+json", r#"{"email":"å l"}"#),
        (FORM, "password=a;b&%65mail=%C3%A5+l&email2=x&&"),
        (MULTIPART, &multipart(&[(EMAIL, "å l")])),
        (
            "multipart/form-data; boundary=\"XyZ\"",
            &multipart(&[(typed, "å l")]),
        ),
    ] {
        assert_eq!(
            gate_for("email").name(content_type, body).as_deref(),
            Ok("å l"),
            "{body}"
        );
    }
}

#[test]
fn a_nested_field_is_a_path_in_json_and_a_literal_in_forms() {
    let rails = gate_for("user[email]");
    assert_eq!(
        rails
            .name(JSON, r#"{"email":"x","user":{"email":"al"}}"#)
            .unwrap(),
        "al"
    );
    assert_eq!(
        rails
            .name(FORM, "user%5Bemail%5D=al&user[password]=x")
            .unwrap(),
        "al"
    );
    assert_eq!(
        gate_for("Input.Email")
            .name(FORM, "Input.Email=al")
            .unwrap(),
        "al"
    );
    for body in [
        r#"{"user":{"email":"al"},"user":{}}"#,
        r#"{"user":{"email":"al"},"User":{"email":"bo"}}"#,
        r#"{"user":{"email":"al"},"user.email":"bo"}"#,
    ] {
        assert_eq!(rails.name(JSON, body), Err(AmbiguousField), "{body}");
    }
    assert_eq!(
        rails.name(JSON, r#"{"user":[{"email":"al"}]}"#),
        Err(NoName)
    );
}

#[test]
fn a_second_spelling_of_the_field_is_refused_in_every_format() {
    for (field, twin) in [
        ("email", "email"),
        ("email", "EMAIL"),
        ("email", " email"),
        ("email", "email[]"),
        ("email", "email[x]"),
        ("email", "[email]"),
        ("email", "email\0x"),
        ("email", "email\0å"),
        ("email", "emaİl"),
        ("user", "uſer"),
        ("user_name", "user.name"),
        ("user_name", "user name"),
        ("user_name", "user[name"),
        ("user_name", "userName"),
    ] {
        let gate = gate_for(field);
        let quoted = serde_json::to_string(twin).unwrap();
        let json = format!(r#"{{"{field}":"al",{quoted}:"bo"}}"#);
        assert_eq!(gate.name(JSON, &json), Err(AmbiguousField), "{json}");
        let mut form = form_urlencoded::Serializer::new(String::new());
        let form = form.extend_pairs([(twin, "bo"), (field, "al")]).finish();
        assert_eq!(gate.name(FORM, &form), Err(AmbiguousField), "{form}");
        let [one, other] = [field, twin].map(|name| EMAIL.replace("email", name));
        let body = multipart(&[(&one, "al"), (&other, "bo")]);
        assert!(gate.name(MULTIPART, &body).is_err(), "{body}");
    }
    let php_drops_the_tail = "user[email]=al&user[email]x=bo";
    assert_eq!(
        gate_for("user[email]").name(FORM, php_drops_the_tail),
        Err(AmbiguousField)
    );
}

#[test]
fn doubtful_json_and_forms_are_refused() {
    for (content_type, body, refusal) in [
        (JSON, "", NoName),
        (JSON, "{}", NoName),
        (JSON, r#"[{"email":"al"}]"#, NoName),
        (JSON, r#"{"email":" \u200b"}"#, NoName),
        (JSON, r#"{"email":7}"#, NotText),
        (JSON, r#"{"email":null}"#, NotText),
        (JSON, r#"{"email":["al"]}"#, NotText),
        (JSON, r#"{"email":{"$ne":""}}"#, NotText),
        (JSON, r#"{"email":"al\u0000x"}"#, AmbiguousName),
        (JSON, r#"{"email":"al"}{"email":"bo"}"#, MalformedBody),
        (JSON, r#"{"email":"al","#, MalformedBody),
        (JSON, r#"{"email":"al\ud800"}"#, MalformedBody),
        (FORM, "email=al%ff", NotText),
        (FORM, "email=al&x=1;email=bo", AmbiguousField),
        (FORM, "email=al;x=1", AmbiguousField),
        (FORM, "email=al&%u0065mail=bo", AmbiguousField),
        (FORM, "email=%u0061l", AmbiguousField),
        (FORM, r#" {"email":"bo","x":"&email=al&"}"#, MalformedBody),
        ("text/plain", r#"{"email":"al"}"#, MediaType),
        ("", r#"{"email":"al"}"#, MediaType),
        (
            "application/x-www-form-urlencoded +json",
            r#"{"email":"al"}"#,
            MediaType,
        ),
        (
            "application/x-www-form-urlencoded; x=/json",
            "email=al",
            MediaType,
        ),
        (
            "application/json; charset=utf-7",
            r#"{"email":"al"}"#,
            Charset,
        ),
        (
            "application/json,text/plain",
            r#"{"email":"al"}"#,
            RepeatedHeader,
        ),
    ] {
        assert_eq!(
            gate_for("email").name(content_type, body),
            Err(refusal),
            "{content_type} {body}"
        );
    }
    assert_eq!(Gate::new("").name(FORM, "email=al"), Err(MediaType));
}

#[test]
fn multipart_that_parsers_split_differently_is_refused() {
    let other = EMAIL.replace("email", "other");
    let plain = multipart(&[(EMAIL, "al")]);
    let beside = |head: &str, value: &str| multipart(&[(EMAIL, "al"), (head, value)]);
    for body in [
        format!("preamble\r\n{plain}"),
        format!("{plain}{}", multipart(&[(EMAIL, "bo")])),
        plain.replace("\r\n", "\n"),
        plain.replace("--XyZ--\r\n", ""),
        beside(&other, &format!("x\n--XyZ\nx: {EMAIL}\n\nbo")),
        beside(&format!("{EMAIL}\r\n{other}"), "bo"),
        beside(&format!("{other}; name=\"email\""), "bo"),
        beside(&format!("{other}; name*=utf-8''email"), "bo"),
        beside(&format!("{other}\r\n ; name=email"), "bo"),
        beside(&format!("X-Note: {EMAIL}\r\n{other}"), "bo"),
        beside(&EMAIL.replace("email", "e\\mail"), "bo"),
        beside(&EMAIL.replace("email", "%65mail"), "bo"),
        beside(&EMAIL.replace("email", "_charset_"), "utf-16"),
        multipart(&[(&format!("{EMAIL}; filename=\"x\""), "al")]),
        multipart(&[(
            &format!("{EMAIL}\r\nContent-Transfer-Encoding: quoted-printable"),
            "=61l",
        )]),
        multipart(&[(
            &format!("{EMAIL}\r\nContent-Type: text/plain; charset=utf-7"),
            "+AGE-l",
        )]),
    ] {
        assert!(gate_for("email").name(MULTIPART, &body).is_err(), "{body}");
    }
    for content_type in [
        "multipart/form-data",
        "multipart/form-data; boundary=a; boundary=XyZ",
    ] {
        assert_eq!(gate_for("email").name(content_type, &plain), Err(MediaType));
    }
}

#[test]
fn the_query_may_only_repeat_the_name() {
    let read = |path, body| gate_for("email").attempt(path, FORM, body).map(name_of);
    assert_eq!(read("/login?next=/&email=al", "email=al").unwrap(), "al");
    assert_eq!(read("/login?email=bo", "email=al"), Err(QueryDisagrees));
    assert_eq!(read("/login?Email=bo", "email=al"), Err(AmbiguousField));
    assert_eq!(read("/login?email=bo", "password=x"), Err(NoName));
}

#[test]
fn a_partial_or_compressed_body_is_refused() {
    for (header, refusal) in [
        (("content-length", "99"), TruncatedBody),
        (("x-envoy-auth-partial-body", "true"), TruncatedBody),
        (("content-encoding", "identity, gzip"), CompressedBody),
        (("content-type", JSON), RepeatedHeader),
        (("content_type", JSON), RepeatedHeader),
    ] {
        let request = post("/login", &[("content-type", FORM), header], b"email=al");
        assert_eq!(gate_for("email").read(&request), Err(refusal), "{header:?}");
    }
}

#[test]
fn each_limit_admits_its_edge_and_refuses_the_next() {
    let gate = gate_for("email");
    let check = |content_type, limit: usize, refusal, body: &dyn Fn(usize) -> String| {
        assert!(gate.name(content_type, &body(limit)).is_ok(), "{refusal}");
        assert_eq!(gate.name(content_type, &body(limit + 1)), Err(refusal));
    };
    check(FORM, MAX_NAME, NameTooLong, &|n| {
        format!("email={}", "a".repeat(n))
    });
    check(FORM, MAX_BODY, BodyTooLarge, &|n| {
        format!("email=a&p={}", "a".repeat(n - 10))
    });
    check(FORM, MAX_FORM_FIELDS, TooManyFields, &|n| {
        format!("email=a{}", "&p".repeat(n - 1))
    });
    check(JSON, MAX_JSON_DEPTH, TooDeep, &|n| {
        format!(
            r#"{{"email":"a","p":{}{}}}"#,
            "[".repeat(n - 1),
            "]".repeat(n - 1)
        )
    });
    check(MULTIPART, MAX_FORM_FIELDS, TooManyFields, &|n| {
        let mut parts = vec![("Content-Disposition: form-data; name=p", ""); n];
        parts[0] = (EMAIL, "a");
        multipart(&parts)
    });
}

#[test]
fn a_request_that_may_reach_another_handler_proves_nothing() {
    for (path, content_type, body, provable) in [
        (
            "/login",
            FORM,
            "email=al&method=password&_method=POST",
            true,
        ),
        ("/login/", FORM, "email=al", false),
        ("/login", FORM, "email=al&_method=delete", false),
        ("/login", FORM, "email=al&.method=GET", false),
        ("/login?_method=GET", FORM, "email=al", false),
        ("/login", JSON, r#"{"email":"al","_method":"GET"}"#, false),
    ] {
        let attempt = gate_for("email")
            .attempt(path, content_type, body)
            .unwrap()
            .unwrap();
        assert_eq!(attempt.provable, provable, "{path} {body}");
    }
}

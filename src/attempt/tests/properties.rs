//! Random requests: no panic, and one reading or a refusal.

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};

use super::*;

/// Strung together from the tokens that parsers care about, which random bytes would rarely hit.
fn soup(tokens: &'static [&'static str]) -> impl Strategy<Value = String> {
    vec(select(tokens), 0..12).prop_map(|tokens| tokens.concat())
}

const PUNCTUATION: &[&str] = &[
    "email", "login", "Basic ", "a", "å", "İ", "=", "&", ";", "%", "%2e", "%ff", "+", "/", "..",
    "\\", "\"", "{", "}", "[", "]", "(", ")", ":", ",", "$", "#", "?", "<", ">", " ", "\0", "\r\n",
    "--XyZ",
];
const PAIRS: &[&str] = &[
    "&email=",
    "&EMAIL=",
    "&p=",
    "&e%6dail=",
    "al",
    "bo",
    "%41",
    "%c3%a5",
    "+",
    "%",
    ";",
    "=",
];
const MEMBERS: &[&str] = &[
    r#""email":"al","#,
    r#""\u0065mail":"bo","#,
    r#""Email":"cy","#,
    r#""email":1,"#,
    r#""p":"email","#,
    r#""p":{"email":"di"},"#,
    r#""q":[1,{}],"#,
    r#""r":null,"#,
    r#""s":"\"email\":","#,
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_request_panics(path in soup(PUNCTUATION), text in soup(PUNCTUATION), noise in vec(any::<u8>(), 0..8)) {
        static GATES: std::sync::LazyLock<[Gate; 4]> = std::sync::LazyLock::new(|| [
            &format!("{ALL_FORMATS}\nfold = 'wordpress'\nexempt_if.a = 'a'"),
            "account = 'basic'\nscope.segment = 1",
            "account.header = 'authorization'\nscope.query = 'a'",
            "account.graphql = { field = 'login', argument = 'a.email' }",
        ].map(|settings| Gate::at("/*/**", &[], settings).unwrap()));
        let keys = KeyReader::new("authorization", Some("email"), None).unwrap();
        let path = format!("/a/{path}");
        for (content_type, body) in [
            (JSON, [text.as_bytes(), &noise].concat()),
            (JSON, json!({ "email": text }).to_string().into()),
            (JSON, json!({ "query": format!("{{login(a:{text})}}") }).to_string().into()),
            (FORM, [b"email=", text.as_bytes(), &noise].concat()),
            (MULTIPART, multipart(&[(&format!("content-disposition: form-data; name={text}"), &text)]).into()),
            (&text, noise.clone()),
        ] {
            let pairs = [("content-type", content_type), ("authorization", &text)];
            let request = Request { host: &noise, ..post(&path, &pairs, &body) };
            if let Ok(Credential::Key(key)) = keys.read(&request) {
                prop_assert!(!key.is_empty());
            }
            for gate in GATES.iter() {
                if let Ok(Some(Attempt { account, .. })) = gate.read(&request) {
                    prop_assert!(account.name().len() <= MAX_NAME && !account.folded().is_empty());
                }
            }
        }
    }

    #[test]
    fn any_name_is_read_alike_in_every_format(name in "\\PC{1,40}") {
        let gate = Gate::new(ALL_FORMATS);
        let expected = Account::new(&name, "").map(|_| name.clone());
        let form = form_urlencoded::Serializer::new(String::new()).append_pair("email", &name).finish();
        let parts = multipart(&[("Content-Disposition: form-data; name=\"email\"", &name)]);
        prop_assert_eq!(&gate.name(JSON, &json!({ "email": name }).to_string()), &expected);
        prop_assert_eq!(&gate.name(FORM, &form), &expected);
        prop_assert_eq!(&gate.name(MULTIPART, &parts), &expected);
    }

    #[test]
    fn an_accepted_form_has_one_name_for_any_parser(body in soup(PAIRS)) {
        if let Ok(name) = Gate::new(ALL_FORMATS).name(FORM, &body) {
            for text in [body.clone(), body.replace(';', "&")] {
                let pairs = form_urlencoded::parse(text.as_bytes());
                let names: Vec<_> = pairs.filter(|(key, _)| key.eq_ignore_ascii_case("email")).collect();
                prop_assert_eq!(names, [("email".into(), name.as_str().into())]);
            }
        }
    }

    #[test]
    fn accepted_json_has_one_name_whichever_key_wins(members in vec(select(MEMBERS), 0..5)) {
        let document = |members: Vec<&str>| format!(r#"{{{}"z":0}}"#, members.concat());
        if let Ok(name) = Gate::new("").name(JSON, &document(members.clone())) {
            for members in [members.iter().rev().copied().collect(), members] {
                let folded: Value = serde_json::from_str(&document(members).to_lowercase()).unwrap();
                prop_assert_eq!(&folded["email"], &name);
            }
        }
    }

    #[test]
    fn case_and_normal_form_never_change_the_count(name in "\\PC{1,12}") {
        use unicode_normalization::UnicodeNormalization;
        for twin in [name.to_lowercase(), name.nfc().collect(), name.nfkd().collect()] {
            prop_assert_eq!(fold::wide(&twin), fold::wide(&name));
        }
    }
}

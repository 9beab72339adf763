use std::time::Duration;

use super::*;

fn error(text: &str) -> String {
    Config::parse(text).expect_err(text).to_string()
}

#[test]
fn a_file_without_gates_gets_the_default_login() {
    for text in [
        "",
        "[store]\nurl = 'memory'",
        "login = []",
        "\u{feff}[log]\r\nlevel = 'warn'\r\n",
    ] {
        let config = Config::parse(text).unwrap();
        let [gate] = &config.logins[..] else {
            panic!("{text}")
        };
        assert_eq!((gate.name.as_str(), gate.route.path()), ("login", "/login"));
        assert_eq!(
            (gate.budget.account_limit, gate.budget.address_limit),
            (5, 20)
        );
        assert_eq!(gate.pad, Duration::from_millis(500));
        assert!(gate.uniform_failures && gate.devices.is_some());
    }
    assert!(Config::parse("[[api]]").unwrap().logins.is_empty());
}

#[test]
fn the_default_ladder_scales_with_the_account_limit() {
    let config = Config::parse("[[login]]\naccount_limit = 3").unwrap();
    let ladder: Vec<_> = (config.logins[0].budget.locks.iter())
        .map(|rung| {
            (
                rung.failures,
                rung.duration.map(|time| time.as_secs()),
                rung.alert,
            )
        })
        .collect();
    assert_eq!(
        ladder,
        [
            (3, Some(900), false),
            (6, Some(3600), false),
            (9, Some(86_400), true),
            (12, None, true)
        ]
    );
}

#[test]
fn every_preset_loads_and_yields_to_the_gates_own_keys() {
    for (name, _) in PRESETS {
        let text = format!(
            "[[login]]\npreset = '{name}'\npath = '/mine'\ndenial = {{ redirect = '/locked' }}"
        );
        let gate = &Config::parse(&text).unwrap().logins[0];
        assert_eq!(gate.route.path(), "/mine");
        assert_eq!(gate.denial, Denial::Redirect("/locked".into()));
    }
}

#[test]
fn a_form_gate_without_a_preset_keeps_its_pages() {
    let config =
        Config::parse("[[login]]\nformats = ['form']\nsuccess = { status = 303 }").unwrap();
    assert_eq!(config.logins[0].denial, Denial::Page);
    assert!(!config.logins[0].uniform_failures);
}

#[test]
fn a_budget_can_be_shared_with_a_later_gate() {
    let text =
        "[[login]]\nname = 'mobile'\npath = '/m'\nbudget = 'login'\n[[login]]\naccount_limit = 7";
    let config = Config::parse(text).unwrap();
    assert_eq!(config.logins[0].budget, config.logins[1].budget);
    assert_eq!(config.logins[0].budget.account_limit, 7);
}

#[test]
fn origins_are_spelled_as_browsers_send_them() {
    let config = Config::parse(
        "[[api]]\ncors_origins = ['HTTPS://App.Example.com:443/', 'http://localhost:3000']",
    )
    .unwrap();
    assert_eq!(
        config.apis[0].cors_origins,
        ["https://app.example.com", "http://localhost:3000"]
    );
}

#[test]
fn errors_name_the_line_the_key_and_the_mend() {
    #[rustfmt::skip]
    let cases = [
        ("[[login]]\nacount_limit = 5", "line 2: login[0].acount_limit: unknown key", "account_limit"),
        ("[login]\npath = '/x'", "line 1: login:", "[[login]]"),
        ("[[login]]\npreset = 'rails'", "line 2: login[0].preset:", "devise"),
        ("[[login]]\n\naccount_limit = 0", "line 3: login[0].account_limit:", "use 1 to 1000"),
        ("[[login]]\nwindow = 900", "line 2: login[0].window:", "\"15m\""),
        ("[[login]]\nwindow = '15M'", "line 2: login[0].window:", "`m` for minutes"),
        ("[[login]]\nwindow = '2d'", "line 2: login[0].window:", "use 1s to 1d"),
        ("[[login]]\npad = '2s'\npad_max = '1s'", "line 3: login[0].pad_max:", "use 2s to 5s"),
        ("[[login]]\nlocks = []", "line 2: login[0].locks:", "default ladder"),
        ("[[login]]\nlocks = [{ failures = 6, for = '1m' }]", "line 2: login[0].locks[0].failures:", "raise the limit"),
        ("[[login]]\nlocks = [\n{ failures = 5, for = '1m' },\n{ failures = 5, for = '2m' }]", "line 4: login[0].locks[1].failures:", "must climb"),
        ("[[login]]\nlocks = [\n{ failures = 5, for = '2m' },\n{ failures = 9, for = '1m' }]", "line 4: login[0].locks[1].for:", "must climb"),
        ("[[login]]\nlocks = [\n{ failures = 5, for = 'manual' },\n{ failures = 9, for = '1m' }]", "line 4: login[0].locks[1]:", "the last"),
        ("\n[[login]]\nformats = ['form']", "line 2: login[0].success:", "preset"),
        ("[[login]]\n[[login]]\nname = 'b'", "line 2: login[1].path:", "different paths or hosts"),
        ("[[api]]\n[[api]]\nname = 'b'\nhosts = ['a.test']", "line 2: api[1].prefix:", "last"),
        ("[[api]]\n[[api]]\nname = 'b'\nprefix = '/v1/b/'", "line 4: api[1].prefix:", "the wider one last"),
        ("[[login]]\n[[api]]\nname = 'login'", "line 3: api[0].name:", "its own name"),
        ("[[login]]\nname = 'a:{b}'", "line 2: login[0].name:", "a-z"),
        ("[[login]]\nname = 'portcullis'", "line 2: login[0].name:", "another name"),
        ("[[login]]\nbudget = 'web'", "line 2: login[0].budget:", "name a [[login]] gate"),
        ("[[login]]\n[[login]]\nname = 'b'\nbudget = 'login'\nwindow = '1m'", "line 5: login[1].window:", "set it there"),
        ("[[login]]\n[[login]]\nname = 'b'\npreset = 'wordpress'\nbudget = 'login'", "line 5: login[1].budget:", "same `fold`"),
        ("[[login]]\ndenial = { redirect = \"/a\\r\\nx: y\" }", "line 2: login[0].denial.redirect:", "percent-encoded"),
        ("[[login]]\ndevices = { cookie = 'a; b' }", "line 2: login[0].devices.cookie:", "letters"),
        ("[[login]]\ndevices = { domain = 'a; Path=/' }", "line 2: login[0].devices.domain:", "bare domain"),
        ("[[login]]\ndevices = { same_site = 'none', secure = false }", "line 2: login[0].devices.secure:", "remove"),
        ("[[login]]\ncors_origins = ['*']", "line 2: login[0].cors_origins[0]:", "https://"),
        ("[[api]]\ndeny_status = 200", "line 2: api[0].deny_status:", "429 or 403"),
        ("[[api]]\nconsumer = { limit = 3 }", "line 2: api[0].consumer:", "exactly one"),
        ("[[api]]\nwhen_spent = { ban = '0s' }", "line 2: api[0].when_spent.ban:", "use 1s"),
        ("[server]\nlisten = '0.0.0.0:9001'", "line 2: server.listen:", "PORTCULLIS_GRPC_TOKEN"),
        ("[server]\nadmin = '0.0.0.0:9001'", "line 2: server.admin:", "port of their own"),
        ("[server]\nthreads = '2'", "line 2: server.threads:", "without quotes"),
        ("[server]\nthreads =\u{a0}2", "line 2:", "U+00A0"),
        ("[server]\nthreads = 0", "line 2: server.threads:", "use 1 to"),
    ];
    for (text, start, mend) in cases {
        let error = error(text);
        assert!(
            error.starts_with(start) && error.contains(mend),
            "{text:?} gave: {error}"
        );
    }
}

#[test]
fn errors_and_debug_hide_a_stores_password() {
    for text in [
        "store = 'redis://u:hunter2@h'",
        "[store]\nurl = 'redis://u:hunter2@h",
        "[store]\nurl = 'reddis://u:hunter2@h'",
        "[store]\nuri = 'redis://u:hunter2@h'",
        "[store]\nurl = redis://u:hunter2@h",
    ] {
        assert!(!error(text).contains("hunter2"), "{}", error(text));
    }
    let config = Config::parse("[store]\nurl = 'redis://u:hunter2@h'").unwrap();
    assert!(!format!("{config:?}").contains("hunter2"));
}

#[test]
fn any_one_guard_opens_the_grpc_port() {
    let open = "[server]\nlisten = '0.0.0.0:9001'\n";
    let with_token = Overrides {
        has_grpc_token: true,
        ..Overrides::default()
    };
    assert!(Config::parse_with(open, &with_token).is_ok());
    assert!(Config::parse(&format!("{open}network_guarded = true")).is_ok());
    assert!(
        Config::parse(&format!(
            "{open}tls = {{ cert = 'c', key = 'k', client_ca = 'a' }}"
        ))
        .is_ok()
    );
    assert!(Config::parse(&format!("{open}tls = {{ cert = 'c', key = 'k' }}")).is_err());
    let by_flag = Overrides {
        listen: "[::]:9001".parse().ok(),
        ..Overrides::default()
    };
    assert!(Config::parse_with("", &by_flag).is_err());
}

const LONG: &str = "0123456789abcdef0123456789abcdef";

fn secrets(variables: &[(&str, &str)]) -> Result<Secrets, ConfigError> {
    Secrets::lookup(&|name| {
        let found = variables
            .iter()
            .find(|(key, _)| Some(*key) == name.strip_prefix("PORTCULLIS_"));
        found.map(|(_, value)| value.into())
    })
}

#[test]
fn a_secret_file_means_the_same_however_it_was_saved() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (before, after) in [
        ("", ""),
        ("", "\n"),
        ("", "\r\n"),
        ("\u{feff}", " \r\n\r\n"),
    ] {
        std::fs::write(&file, format!("{before}{LONG}{after}")).unwrap();
        let read = secrets(&[("SECRET_FILE", file.path().to_str().unwrap())]).unwrap();
        assert_eq!(read.secret, Some(Secret::new(LONG)));
        assert!(!format!("{read:?}").contains(LONG));
    }
}

#[test]
fn unusable_secrets_are_refused_without_being_shown() {
    let cases: [(&[(&str, &str)], &str); 7] = [
        (&[("SECRET", &LONG[..31])], "too short"),
        (&[("ADMIN_TOKEN", &LONG[..15])], "too short"),
        (&[("ADMIN_TOKEN", "0123456789 abcdefgh")], "without spaces"),
        (&[("SECRET", LONG), ("SECRET_FILE", "x")], "keep one"),
        (&[("SECRET_FILE", LONG)], "cannot be read"),
        (&[("ALTERNATE_SECRET", LONG)], "set PORTCULLIS_SECRET too"),
        (
            &[("ADMIN_TOKEN", LONG), ("UNLOCK_TOKEN", LONG)],
            "of its own",
        ),
    ];
    for (variables, mend) in cases {
        let error = secrets(variables).unwrap_err().to_string();
        assert!(
            error.contains(mend) && !error.contains(&LONG[..10]),
            "{error}"
        );
    }
}

use std::process::Command;

use tempfile::TempDir;

use super::site::{Form, LIMIT, Site};
use crate::support::{PASSWORD, Process, free_port, program, repository, tools};

pub struct Django {
    pub site: Site,
    _server: Process,
    _folder: TempDir,
}

pub async fn start() -> Django {
    let (port, folder) = (free_port(), TempDir::new().unwrap());
    let packages = tools().join("django");
    assert!(
        packages.is_dir(),
        "Django is missing: run `scripts/tools django`"
    );
    let mut command = Command::new(program("python3"));
    command
        .env("PYTHONPATH", packages)
        .arg(repository().join("tests/suite/applications/django_site.py"))
        .arg(port.to_string())
        .arg(folder.path().join("db.sqlite3"))
        .args([PASSWORD, "alice", "Alice", "bob", "carol", "mallory"]);
    let mut server = Process::spawn(command);
    server.wait_for_port(port).await;
    let form = Form {
        preset: "django",
        path: "/accounts/login/",
        name_field: "username",
        password_field: "password",
        csrf: ("csrftoken", "csrfmiddlewaretoken"),
        success_status: 302,
    };
    Django {
        site: Site::start(form, port).await,
        _server: server,
        _folder: folder,
    }
}

#[tokio::test]
async fn logins_reset_and_the_sixth_guess_is_denied() {
    start().await.site.check_the_basics().await;
}

#[tokio::test]
async fn a_signed_in_client_cannot_reset_another_account() {
    let django = start().await;
    let site = &django.site;
    let mut mallory = site.signed_in("mallory").await;
    let key = mallory.cookies["sessionid"].clone();
    let in_octal = format!("\"\\{:03o}{}\"", key.as_bytes()[0], &key[1..]);
    for (victim, disguise) in [
        ("alice", key.clone()),
        ("bob", format!("\"{key}\"")),
        ("carol", in_octal),
    ] {
        mallory.cookies.insert("sessionid".into(), disguise);
        let reply = site
            .check_nothing_is_forgiven(&mut mallory, victim, "wrong")
            .await;
        assert_eq!(reply.status, 302, "Django redirects with no check");
        assert_eq!(reply.cookie("sessionid").unwrap().value(), key);
    }
}

#[tokio::test]
async fn a_stale_csrf_token_costs_nothing_and_clears_nothing() {
    let django = start().await;
    django.site.fail("alice", 2).await;
    let mut visitor = django.site.visitor().await;
    for _ in 0..=LIMIT {
        assert_eq!(
            visitor
                .log_in_with_token("alice", PASSWORD, "stale")
                .await
                .status,
            403
        );
    }
    assert_eq!(django.site.guesses_left("alice").await, LIMIT - 2);
}

#[tokio::test]
async fn other_spellings_share_the_count_but_do_not_clear_it() {
    let django = start().await;
    let site = &django.site;
    site.fail("alice", 2).await;
    site.signed_in("Alice").await;
    assert_eq!(
        site.guesses_left("alice").await,
        LIMIT - 2,
        "Alice is another user"
    );

    site.signed_in("ｂｏｂ").await;
    site.fail("ｂｏｂ", 2).await;
    assert_eq!(
        site.guesses_left("bob").await,
        LIMIT - 2,
        "full-width bob is bob"
    );
}

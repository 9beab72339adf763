//! From an attack to the owner's mail, and from its link back into the account.

use std::process::Command;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::json;
use tempfile::TempDir;

use super::mailpit::{Mail, Mailpit, directory};
use super::{QUICK_LOCK, alerts, attack, hmac, is_signed, outbox_bytes, stranger, wait_for_alerts};
use crate::support::{Answer, PASSWORD, Reply, SECRET, Stack, eventually, program, run};

const ALICE: &str = "alice@example.com";
const OWNERS: &[(&str, &str)] = &[(ALICE, "alice.home@example.org")];
const DOMAINS: &str = "domains = ['example.com']";

async fn open(stack: &Stack, mail: &Mail) -> Reply {
    stack
        .get(&mail.link()[url::Position::BeforePath..])
        .send()
        .await
}

async fn submit(stack: &Stack, mail: &Mail) -> Reply {
    let link = mail.link();
    let (_, token) = link
        .query_pairs()
        .find(|(name, _)| name == "token")
        .unwrap();
    stack
        .post(link.path())
        .form(&[("token", &token)])
        .send()
        .await
}

async fn log_in(stack: &Stack) -> u16 {
    stranger(stack.login(ALICE, PASSWORD)).send().await.status
}

async fn wait_until_unlocked(stack: &Stack) {
    eventually("no replica knows the lock", async || {
        // Enough calls that Envoy's round robin asks both replicas.
        let statuses = join_all((0..16).map(|_| log_in(stack))).await;
        statuses.iter().all(|status| *status == 200)
    })
    .await;
}

async fn operate(stack: &Stack, action: &str) {
    let call = stack.sidecars[0].admin("POST", &format!("/v1/{action}"));
    let reply = call.json(&json!({ "account": ALICE })).send().await;
    assert_eq!(reply.status, 200, "{reply:?}");
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn the_attacker_chooses_neither_the_host_nor_the_spelling_that_the_link_trusts() {
    let (mailpit, (owners, lookup)) = (Mailpit::start(&[]).await, directory(&[]).await);
    let owner = json!({ "email": "alice.home@example.org", "account": ALICE }).to_string();
    owners.script(move |_| Answer::status(200).body("application/json", owner.clone()));
    let stack = Stack::start(&(mailpit.settings(&lookup) + QUICK_LOCK)).await;
    for _ in 0..2 {
        let guess = stack
            .login("ålice@example.com", "guess")
            .header("host", ".");
        assert_eq!(stranger(guess).send().await.status, 401);
    }

    let unlocked = submit(&stack, &mailpit.wait_for(1).await).await;
    let cookie = unlocked.cookie("portcullis_login").unwrap();
    assert_eq!(log_in(&stack).await, 429);
    let login = stack
        .login(ALICE, PASSWORD)
        .header("cookie", cookie.stripped().to_string());
    assert_eq!(login.send().await.status, 200);
    assert!(
        stack
            .log()
            .lines()
            .any(|line| line.contains("portcullis::audit") && line.contains("link"))
    );
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn level_3_brings_one_mail_whose_link_unlocks_once_and_trusts_the_browser() {
    let (mailpit, (owners, lookup)) = (Mailpit::start(&[]).await, directory(OWNERS).await);
    let ladder = "[[login]]
        pad = '0s'
        window = '3s'
        account_limit = 2
        locks = [
            { failures = 2, for = '1s' },
            { failures = 4, for = '2s' },
            { failures = 6, for = '48h', alert = true },
        ]";
    let stack = Stack::start(&(mailpit.settings(&lookup) + ladder)).await;

    attack(&stack, ALICE).await;
    let mail = mailpit.wait_for(1).await;
    assert_eq!(mail.to, ["alice.home@example.org"]);
    assert!(mail.text.contains(ALICE) && mail.html.contains(mail.link().query().unwrap()));
    assert_eq!(mail.link().port(), Some(stack.envoy.port));
    let asked = owners.received();
    assert_eq!(asked.len(), 1, "levels 1 and 2 are not marked for mail");
    let url = lookup.split('\'').nth(1).unwrap();
    assert!(is_signed(&asked[0], &hmac(SECRET.as_bytes(), url)));

    for _ in 0..2 {
        let page = open(&stack, &mail).await;
        assert_eq!(page.status, 200);
        assert!(page.body.contains("<form") && page.header("set-cookie").is_none());
    }
    assert_eq!(log_in(&stack).await, 429);

    let unlocked = submit(&stack, &mail).await;
    assert_eq!(unlocked.status, 200);
    let device = unlocked
        .cookie("portcullis_login")
        .unwrap()
        .stripped()
        .to_string();
    wait_until_unlocked(&stack).await;

    attack(&stack, ALICE).await;
    let again = submit(&stack, &mail).await;
    assert_eq!((again.status, again.header("set-cookie")), (410, None));
    assert_eq!(log_in(&stack).await, 429);
    let trusted = stack.login(ALICE, PASSWORD).header("cookie", device);
    assert_eq!(trusted.send().await.status, 200);

    // The second lock outlasts the owner's 24 hours of quiet, so its mail waits for their end.
    wait_for_alerts(&stack, "mail", "deferred", 1).await;
    assert_eq!(mailpit.inbox().await.len(), 1);
    let kept = outbox_bytes(&stack).await + &stack.log();
    assert!(
        kept.contains("mail:jobs") && !kept.contains("alice"),
        "{kept}"
    );
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn the_link_never_lifts_an_operators_lock() {
    let mailpit = Mailpit::start(&[]).await;
    let stack = Stack::start(&(mailpit.settings(DOMAINS) + QUICK_LOCK)).await;
    attack(&stack, ALICE).await;
    let mail = mailpit.wait_for(1).await;
    operate(&stack, "lock").await;

    let submitted = submit(&stack, &mail).await;
    let mut login = stack.login(ALICE, PASSWORD);
    if let Some(device) = submitted.cookie("portcullis_login") {
        login = login.header("cookie", device.stripped().to_string());
    }
    // Long enough for an unlock to reach both replicas.
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(
        (login.send().await.status, log_in(&stack).await),
        (429, 429)
    );
    operate(&stack, "unlock").await;
    eventually("the operator's unlock works", async || {
        log_in(&stack).await == 200
    })
    .await;
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn a_second_lock_within_a_day_brings_no_second_mail() {
    let mailpit = Mailpit::start(&[]).await;
    let stack = Stack::start(&(mailpit.settings(DOMAINS) + &QUICK_LOCK.replace("48h", "2h"))).await;
    attack(&stack, ALICE).await;
    mailpit.wait_for(1).await;
    operate(&stack, "unlock").await;
    wait_until_unlocked(&stack).await;
    tokio::time::sleep(Duration::from_secs(1)).await;

    attack(&stack, "Alice@Example.com").await;
    wait_for_alerts(&stack, "mail", "suppressed", 1).await;
    assert_eq!(mailpit.inbox().await.len(), 1);
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn mail_outlives_an_smtp_outage_and_a_crash_in_the_middle_of_a_delivery() {
    let (mut mailpit, (owners, lookup)) = (Mailpit::start(&[]).await, directory(OWNERS).await);
    let mut stack = Stack::start(&(mailpit.settings(&lookup) + QUICK_LOCK)).await;
    mailpit.process.kill();
    attack(&stack, ALICE).await;
    wait_for_alerts(&stack, "mail", "failed", 1).await;
    eventually("the depth shows", async || {
        stack.metric("portcullis_outbox_depth", &[]).await == 2.0
    })
    .await;

    // A replica that waits for the lookup's answer holds the lease.
    owners.pause();
    owners.wait_for(owners.count() + 1).await;
    stack
        .sidecars
        .iter_mut()
        .for_each(|sidecar| sidecar.process.kill());
    owners.resume();
    for sidecar in &mut stack.sidecars {
        sidecar.restart().await;
    }

    mailpit.restart().await;
    let returned = Instant::now();
    let mail = mailpit.wait_for(1).await;
    assert!(returned.elapsed() < Duration::from_secs(30));
    eventually("the outbox empties", async || {
        stack.redis.keys("*:mail:due").await.is_empty()
    })
    .await;
    assert_eq!(mailpit.inbox().await.len(), 1);
    stack.envoy.wait_for_sidecars(2).await;
    assert_eq!(submit(&stack, &mail).await.status, 200);
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn smtp_needs_a_trusted_certificate_and_the_right_password() {
    let folder = TempDir::new().unwrap();
    let file = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    let mut openssl = Command::new(program("openssl"));
    openssl.current_dir(&folder).args(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
         -subj /CN=mail -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
            .split_whitespace(),
    );
    run(&mut openssl).await;
    std::fs::write(file("users"), "gate@example.com:smtp-password\n").unwrap();
    let (cert, key, users) = (file("cert.pem"), file("key.pem"), file("users"));
    let secure = |demand| {
        [
            "--smtp-tls-cert",
            &cert,
            "--smtp-tls-key",
            &key,
            "--smtp-auth-file",
            &users,
            demand,
        ]
    };
    let starttls = Mailpit::start(&secure("--smtp-require-starttls")).await;
    let implicit = Mailpit::start(&secure("--smtp-require-tls")).await;
    let plain = Mailpit::start(&["--smtp-auth-accept-any", "--smtp-auth-allow-insecure"]).await;

    let trust = format!("smtp_ca = '{cert}'");
    for (mailpit, scheme, query, ca, password, result) in [
        (
            &starttls,
            "smtp",
            "?tls=required",
            "",
            "smtp-password",
            "failed",
        ),
        (
            &starttls,
            "smtp",
            "?tls=required",
            &*trust,
            "wrong-password",
            "failed",
        ),
        (
            &plain,
            "smtp",
            "?tls=required",
            &trust,
            "smtp-password",
            "failed",
        ),
        (
            &starttls,
            "smtp",
            "?tls=required",
            &trust,
            "smtp-password",
            "sent",
        ),
        (&implicit, "smtps", "", &trust, "smtp-password", "sent"),
    ] {
        let server = format!("127.0.0.1:{}", mailpit.smtp_port);
        let settings = (mailpit.settings(DOMAINS) + ca + "\n").replace(
            &format!("smtp://{server}"),
            &format!("{scheme}://gate%40example.com@{server}{query}"),
        );
        let builder = Stack::builder()
            .config(&(settings + QUICK_LOCK))
            .replicas(1);
        let stack = builder
            .env("PORTCULLIS_SMTP_PASSWORD", password)
            .start()
            .await;
        attack(&stack, ALICE).await;
        wait_for_alerts(&stack, "mail", result, 1).await;
        assert_eq!(
            mailpit.inbox().await.len() as f64,
            alerts(&stack, "mail", "sent").await
        );
        assert!(!stack.log().contains(password));
    }
}

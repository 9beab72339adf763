//! Who gets mail, and what a stranger's name can do to it.

use super::mailpit::{Mailpit, directory};
use super::{QUICK_LOCK, attack, wait_for_alerts};
use crate::support::{Answer, Stack, eventually};

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn only_owners_get_mail_and_a_look_alike_takes_nothing_from_them() {
    let owners = &[
        ("alice", "alice@example.org"),
        ("ålice", "mallory@example.net"),
        ("bob", "bob@example.org"),
    ];
    let (mailpit, (_owners, lookup)) = (Mailpit::start(&[]).await, directory(owners).await);
    let stack = Stack::start(&(mailpit.settings(&lookup) + QUICK_LOCK)).await;

    attack(&stack, "invented@example.org").await;
    wait_for_alerts(&stack, "mail", "no_owner", 1).await;
    assert!(mailpit.inbox().await.is_empty());

    // Nobody owns this spelling, but it locks Bob out all the same.
    attack(&stack, "BÖB").await;
    let mail = mailpit.wait_for(1).await;
    assert_eq!(mail.to, ["bob@example.org"]);
    assert!(mail.text.contains(" bob\r\n"), "{}", mail.text);

    // This lock keeps out two owners, and each hears of it.
    attack(&stack, "ålice").await;
    mailpit.wait_for(3).await;
    let mut told: Vec<_> = mailpit
        .inbox()
        .await
        .into_iter()
        .skip(1)
        .flat_map(|mail| mail.to)
        .collect();
    told.sort();
    assert_eq!(told, ["alice@example.org", "mallory@example.net"]);
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn without_a_lookup_only_plain_names_in_the_listed_domains_get_mail() {
    let mailpit = Mailpit::start(&["--smtp-allowed-recipients", "^[^x]"]).await;
    let builder =
        Stack::builder().config(&(mailpit.settings("domains = ['example.com']") + QUICK_LOCK));
    let stack = builder.store("memory").replicas(1).start().await;
    let strangers = [
        "victim@example.org",
        "victim@sub.example.com",
        "victim%example.org@example.com",
    ];
    for name in strangers
        .into_iter()
        .chain(["xavier@example.com", "carol@example.com"])
    {
        attack(&stack, name).await;
    }
    wait_for_alerts(&stack, "mail", "no_owner", 3).await;
    // A mailbox that the server does not know is not tried again.
    wait_for_alerts(&stack, "mail", "rejected", 1).await;
    assert_eq!(mailpit.wait_for(1).await.to, ["carol@example.com"]);
    assert_eq!(mailpit.inbox().await.len(), 1);
    assert!(!stack.log().contains("xavier"), "{}", stack.log());
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn a_name_stays_text_and_a_bad_lookup_reply_is_not_believed() {
    const NAME: &str = "<img src=x>\r\nBcc: victim@example.org {{ 7*7 }}";
    let (mailpit, (owners, lookup)) = (Mailpit::start(&[]).await, directory(&[]).await);
    let templates = tempfile::tempdir().unwrap();
    std::fs::write(
        templates.path().join("subject.txt"),
        "Locked: {{ account }}",
    )
    .unwrap();
    let settings = format!(
        "{}templates = {:?}\n",
        mailpit.settings(&lookup),
        templates.path()
    );
    let stack = Stack::start(&(settings + QUICK_LOCK)).await;

    let owner = |email: &str, padding: usize| {
        let body = serde_json::json!({ "email": email }).to_string() + &" ".repeat(padding);
        Answer::status(200).body("application/json", body)
    };
    let answers = std::sync::Mutex::new(vec![
        owner("victim@example.org", 100_000),
        owner("owner@example.org\r\nBcc: victim@example.org", 0),
    ]);
    owners.script(move |_| {
        answers
            .lock()
            .unwrap()
            .pop()
            .unwrap_or_else(|| owner("owner@example.org", 0))
    });
    attack(&stack, NAME).await;

    let mail = mailpit.wait_for(1).await;
    let shown = NAME.replace(['\r', '\n'], "\u{fffd}");
    assert_eq!(mail.to, ["owner@example.org"]);
    assert_eq!(mail.subject, format!("Locked: {shown}"));
    assert!(mail.text.contains(&shown), "{}", mail.text);
    assert!(
        mail.html.contains("&lt;img src=x&gt;") && !mail.html.contains("<img"),
        "{}",
        mail.html
    );
    eventually("the outbox empties", async || {
        stack.redis.keys("*:mail:due").await.is_empty()
    })
    .await;
    assert_eq!(
        mailpit.inbox().await.len(),
        1,
        "both spellings have the same owner"
    );
}

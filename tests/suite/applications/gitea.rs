use std::fs;
use std::os::unix::{fs::chown, process::CommandExt};
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::site::{Form, LIMIT, Site, run};
use crate::support::{PASSWORD, Process, free_port, program};

const NOBODY: u32 = 65534;
const SETTINGS: &str = "
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[server]
HTTP_ADDR = 127.0.0.1
DISABLE_SSH = true
OFFLINE_MODE = true
";
/// A row is all that makes Gitea ask for a second factor, and its CLI cannot add one.
const ENROL: &str = "import sqlite3, sys
with sqlite3.connect(sys.argv[1]) as db:
    db.execute(\"insert into two_factor (uid) select id from user where name = 'frank'\")";

struct Gitea {
    site: Site,
    _server: Process,
    _folder: TempDir,
}

/// Gitea will not run as root, so root runs a copy of it as nobody.
fn gitea(folder: &Path) -> Command {
    let mut command = Command::new(folder.join("gitea"));
    command.current_dir(folder).env("HOME", folder);
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY).env("USER", "nobody");
    }
    command
}

async fn start() -> Gitea {
    let (port, folder) = (free_port(), TempDir::new().unwrap());
    let (home, settings) = (folder.path(), folder.path().join("app.ini"));
    // By a child, or a process that another test forks meanwhile would keep the copy busy.
    run(Command::new("cp").arg(program("gitea")).arg(home));
    fs::write(&settings, format!("{SETTINGS}HTTP_PORT = {port}\n")).unwrap();
    if rustix::process::geteuid().is_root() {
        for path in [home, &settings] {
            chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }
    let command = |arguments: &str| {
        let mut command = gitea(home);
        command
            .args(arguments.split(' '))
            .arg("--config")
            .arg(&settings);
        command
    };
    run(&mut command("migrate"));
    for name in ["alice", "bob", "carol", "dave", "erin", "frank", "mallory"] {
        let create = format!(
            "admin user create --username {name} --email {name}@example.com --must-change-password=false"
        );
        run(command(&create).args(["--password", PASSWORD]));
    }
    run(Command::new(program("python3"))
        .args(["-c", ENROL])
        .arg(home.join("data/gitea.db")));
    let mut server = Process::spawn(command("web"));
    server.wait_for_port(port).await;
    let form = Form {
        preset: "gitea",
        path: "/user/login",
        name_field: "user_name",
        password_field: "password",
        csrf: ("_csrf", "_csrf"),
        success_status: 303,
    };
    Gitea {
        site: Site::start(form, port).await,
        _server: server,
        _folder: folder,
    }
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn logins_reset_and_the_sixth_guess_is_denied() {
    let gitea = start().await;
    let site = &gitea.site;
    site.check_the_basics().await;

    // Gitea checks the password whatever the token, so the guess must count.
    let mut stale = site.visitor().await;
    assert_eq!(
        stale
            .log_in_with_token("dave", "wrong", "stale")
            .await
            .status,
        200
    );
    assert_eq!(site.guesses_left("dave").await, LIMIT - 1);
    assert_eq!(
        stale
            .log_in_with_token("erin", PASSWORD, "stale")
            .await
            .status,
        303
    );
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn nothing_but_a_finished_login_resets() {
    let gitea = start().await;
    let site = &gitea.site;
    let mut mallory = site.signed_in("mallory").await;
    let reply = site
        .check_nothing_is_forgiven(&mut mallory, "alice", "wrong")
        .await;
    assert_eq!(reply.status, 303, "Gitea redirects with no check");

    let mut visitor = site.visitor().await;
    let reply = site
        .check_nothing_is_forgiven(&mut visitor, "frank", PASSWORD)
        .await;
    assert_eq!(reply.header("location"), Some("/user/two_factor"));
    assert!(reply.cookie("i_like_gitea").is_some());

    visitor.cookies.clear();
    let reply = site
        .check_nothing_is_forgiven(&mut visitor, "bob", "wrong")
        .await;
    assert!(
        reply.cookie("i_like_gitea").is_some(),
        "a failure starts a session too"
    );

    // Gitea reads the query, where a second name could stand behind a decoy in the body.
    visitor.path = "/user/login?user_name=carol".into();
    visitor.multipart = true;
    assert_eq!(visitor.log_in("decoy", PASSWORD).await.status, 400);
    let call = site
        .stack
        .post(&visitor.path)
        .form(&[("password", PASSWORD)]);
    assert_eq!(visitor.send(call).await.status, 400);

    site.signed_in("DAVE").await;
    site.fail("DAVE", 2).await;
    assert_eq!(site.guesses_left("dave").await, LIMIT - 2);
}

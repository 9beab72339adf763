use std::collections::HashMap;
use std::fs;
use std::process::Command;

use portcullis::attempt::Account;
use tempfile::TempDir;

use super::site::{Form, LIMIT, Site, run};
use crate::support::{PASSWORD, Process, free_port, program, tools};

const INSTALL: &str = "
    define('WP_INSTALLING', true);
    require 'wp-load.php';
    require 'wp-admin/includes/upgrade.php';
    wp_install('Test', 'admin', 'admin@example.com', false, '', $argv[1]);
    foreach (array_slice($argv, 2) as $name) wp_create_user($name, $argv[1], \"$name@example.com\");
";
/// Prints each code point that WordPress turns into ASCII, and what it becomes.
const TRANSLITERATIONS: &str = "
    require 'wp-load.php';
    for ($point = 0xa0; $point < 0x3000; $point++) {
        $plain = sanitize_user(json_decode(sprintf('\"\\u%04x\"', $point)));
        if (!preg_match('/[^ -~]/', $plain)) echo \"$point\\t$plain\\n\";
    }
";

/// MariaDB on a Unix socket, beside an installed copy of WordPress.
struct Installation {
    _database: Process,
    folder: TempDir,
}

impl Installation {
    async fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let (data, socket) = (folder.path().join("data"), folder.path().join("socket"));
        fs::create_dir_all(data.join("wordpress")).unwrap();
        let mut command = Command::new(program("mariadbd"));
        command
            .args([
                "--no-defaults",
                "--skip-networking",
                "--skip-grant-tables",
                "--innodb-log-file-size=4M",
            ])
            .args(
                rustix::process::geteuid()
                    .is_root()
                    .then_some("--user=root"),
            )
            .arg(format!("--datadir={}", data.display()))
            .arg(format!("--socket={}", socket.display()));
        let mut database = Process::spawn(command);
        database
            .wait_until("MariaDB listens", async || socket.exists())
            .await;

        let root = folder.path().join("www");
        let package = tools().join("wordpress/usr/share/wordpress");
        run(Command::new("cp").arg("-R").arg(package).arg(&root));
        fs::write(root.join("wp-config.php"), include_str!("wp-config.php")).unwrap();
        let installation = Self {
            _database: database,
            folder,
        };
        let users = ["alice", "bob", "carol", "dave", "erin", "frank", "mallory"];
        run(installation
            .php()
            .args(["-r", INSTALL, PASSWORD])
            .args(users));
        installation
    }

    fn php(&self) -> Command {
        let mut command = Command::new(program("php"));
        command
            .current_dir(self.folder.path().join("www"))
            .args(["-d", "opcache.enable_cli=1"]);
        command
    }

    async fn serve(&self) -> (Site, Process) {
        let port = free_port();
        let mut command = self.php();
        command.args(["-S", &format!("127.0.0.1:{port}")]);
        let mut server = Process::spawn(command);
        server.wait_for_port(port).await;
        let form = Form {
            preset: "wordpress",
            path: "/wp-login.php",
            name_field: "log",
            password_field: "pwd",
            // WordPress has no CSRF token here. This is the nearest thing.
            csrf: ("wordpress_test_cookie", "testcookie"),
            success_status: 302,
        };
        (Site::start(form, port).await, server)
    }

    /// Each code point that the collation takes for ASCII text, or for nothing, and that text.
    fn ascii_twins(&self, collation: &str) -> Vec<(char, String)> {
        let query = format!(
            "select seq, hex(weight_string(convert(char(seq using utf32) using utf8mb4) collate {collation})) \
             from seq_1_to_131071 where seq not between 0xd800 and 0xdfff"
        );
        let mut client = Command::new(program("mariadb"));
        client
            .args(["--no-defaults", "-N", "-S"])
            .arg(self.folder.path().join("socket"));
        let weights = by_code_point(&run(client.args(["wordpress", "-e", &query])));
        let ascii: HashMap<_, _> = weights
            .iter()
            .filter(|(letter, _)| (' '..='~').contains(letter))
            .map(|(letter, weight)| (weight.as_bytes(), *letter))
            .collect();
        let twin = |weight: &str| -> Option<String> {
            weight
                .as_bytes()
                .chunks(4)
                .map(|one| ascii.get(one))
                .collect()
        };
        weights
            .iter()
            .filter_map(|(letter, weight)| Some((*letter, twin(weight)?)))
            .collect()
    }
}

fn by_code_point(table: &str) -> Vec<(char, String)> {
    let rows = table.lines().map(|line| line.split_once('\t').unwrap());
    rows.map(|(point, text)| (char::from_u32(point.parse().unwrap()).unwrap(), text.into()))
        .collect()
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn logins_reset_and_the_sixth_guess_is_denied() {
    let wordpress = Installation::new().await;
    let (site, _server) = wordpress.serve().await;
    site.check_the_basics().await;

    site.fail("dave", 4).await;
    let mut visitor = site.visitor().await;
    visitor.path = "/wp-login.php?interim-login=1".into();
    assert_eq!(visitor.log_in("dave", PASSWORD).await.status, 200);
    assert_eq!(
        site.guesses_left("dave").await,
        LIMIT,
        "a success can be 200"
    );

    let lost = site
        .stack
        .post("/wp-login.php?action=lostpassword")
        .form(&[("user_login", "dave")]);
    assert_eq!(
        visitor.send(lost).await.status,
        302,
        "a locked user can still ask for a reset"
    );
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn no_spelling_or_path_escapes_the_count() {
    let wordpress = Installation::new().await;
    let (site, _server) = wordpress.serve().await;
    let spellings = [
        "al%41ice",
        "al<b>ice",
        "al&amp;ice",
        "ålice",
        "ali\u{903}c€",
    ];
    for name in spellings {
        site.signed_in(name).await;
    }
    for name in spellings {
        site.fail(name, 1).await;
    }
    assert_eq!(site.guesses_left("alice").await, 0);

    let mut mallory = site.signed_in("mallory").await;
    site.check_nothing_is_forgiven(&mut mallory, "bob", "wrong")
        .await;
    site.check_nothing_is_forgiven(&mut mallory, "carol", "")
        .await;
    mallory.path = "/wp-login.php?reauth=1".into();
    let reply = site
        .check_nothing_is_forgiven(&mut mallory, "dave", "wrong")
        .await;
    assert!(
        reply
            .header_values("set-cookie")
            .concat()
            .contains("wordpress_logged_in_")
    );

    let mut visitor = site.visitor().await;
    visitor.path = "/wp-login.php/x".into();
    let reply = site
        .check_nothing_is_forgiven(&mut visitor, "erin", PASSWORD)
        .await;
    assert_eq!(reply.status, 302, "a subpath logs in");

    visitor.path = "/wp-login.php?action=bogus".into();
    assert_eq!(visitor.log_in("frank", PASSWORD).await.status, 302);
    let mut visitor = site.visitor().await;
    visitor.path = "/wp-login.php?action=bogus".into();
    site.check_nothing_is_forgiven(&mut visitor, "frank", "wrong")
        .await;

    // PHP drops the space, and the last field wins.
    let twins = [("log", "decoy"), (" log", "admin"), ("pwd", PASSWORD)];
    assert_eq!(
        visitor
            .send(site.stack.post("/wp-login.php").form(&twins))
            .await
            .status,
        400
    );
}

#[tokio::test]
#[ignore = "run by scripts/test --extended"]
async fn whatever_mariadb_or_wordpress_takes_for_ascii_is_counted_with_it_or_refused() {
    let wordpress = Installation::new().await;
    let mut twins = by_code_point(&run(wordpress.php().args(["-r", TRANSLITERATIONS])));
    assert!(twins.contains(&('å', "a".into())));
    for collation in [
        "general_ci",
        "unicode_ci",
        "unicode_520_ci",
        "uca1400_ai_ci",
    ] {
        let found = wordpress.ascii_twins(&format!("utf8mb4_{collation}"));
        assert!(found.contains(&('é', "e".into())), "{collation}");
        twins.extend(found);
    }
    let fold = |middle: &str| {
        Account::new(&format!("x{middle}x"), "").map(|name| name.folded().to_owned())
    };
    twins.retain(|(letter, text)| {
        fold(&letter.to_string()).is_ok_and(|folded| Ok(folded) != fold(text))
    });
    assert_eq!(twins, [], "each of these buys a fresh budget");
}

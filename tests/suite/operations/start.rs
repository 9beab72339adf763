//! `check-config`, and what `serve` refuses to start with.

use std::fs;

use super::run;
use crate::support::{binary, repository};

#[tokio::test]
async fn flags_beat_the_environment_which_beats_the_file() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(
        folder.path().join("p.toml"),
        "store.url = 'redis://file'\nserver.listen = 'unix:file'",
    )
    .unwrap();
    fs::write(
        folder.path().join("url"),
        "\u{feff}redis://:hunter2@env\r\n",
    )
    .unwrap();
    let env = [
        ("PORTCULLIS_STORE_FILE", "url"),
        ("PORTCULLIS_LISTEN", "unix:env"),
    ];
    let flags = ["--store", "redis://flag", "--listen", "unix:flag"];
    for (env, flags, winner) in [
        (&[][..], &[][..], "file"),
        (&env, &[], "env"),
        (&env, &flags, "flag"),
    ] {
        let mut command = binary();
        command
            .current_dir(&folder)
            .args(["check-config", "p.toml"])
            .args(flags)
            .envs(env.iter().copied());
        let ran = run(command).await;
        assert!(
            ran.out.contains(&format!("gRPC unix:{winner},"))
                && ran.out.contains(&format!("redis://{winner}:")),
            "{ran:?}"
        );
    }
}

#[tokio::test]
async fn serve_refuses_an_unsafe_start_and_says_what_to_do() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("p.toml"), "[[login]]\naccount_limit = 0").unwrap();
    for (arguments, says) in [
        ("serve", "name the store"),
        (
            "serve --store redis://:hunter2@127.0.0.1:1",
            "PORTCULLIS_SECRET",
        ),
        (
            "serve --store redis:/:hunter2@127.0.0.1:1",
            "--store: not a store URL",
        ),
        (
            "serve --store memory --config p.toml",
            "p.toml:2: login[0].account_limit",
        ),
        (
            "serve --store memory --config missing.toml",
            "missing.toml: cannot be read",
        ),
        ("check-config p.toml", "p.toml:2: login[0].account_limit"),
    ] {
        let mut command = binary();
        command.current_dir(&folder).args(arguments.split(' '));
        let ran = run(command).await;
        assert!(
            ran.code == 2 && ran.err.contains(says) && !ran.err.contains("hunter2"),
            "{arguments}: {ran:?}"
        );
    }
}

#[test]
fn the_examples_in_the_reference_load() {
    let mut examples = 0;
    for page in ["docs/configuration.md", "docs/operations.md"] {
        let text = fs::read_to_string(repository().join(page)).unwrap();
        for block in text.split("```toml\n").skip(1) {
            portcullis::config::Config::parse(block.split("```").next().unwrap()).unwrap();
            examples += 1;
        }
    }
    assert!(examples > 0);
}

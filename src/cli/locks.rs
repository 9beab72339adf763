//! `portcullis locks`.

use std::io::{self, Write};
use std::time::Duration;

use super::connection::Connection;
use super::{Exit, table};
use crate::admin::MAX_PAGE;
use crate::admin::wire::{ListedLock, Lock, LockPage};
use crate::config::values::show_duration;

#[derive(clap::Args)]
pub struct Args {
    /// List at most this many, those that end soonest first
    #[arg(long, default_value = "100", value_name = "COUNT")]
    limit: std::num::NonZeroUsize,
    /// List every lock
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let client = args.connection.client()?;
    let wanted = if args.all {
        usize::MAX
    } else {
        args.limit.get()
    };
    let (mut rows, mut listed, mut cursor) = (Vec::new(), 0, None::<String>);
    let total = loop {
        let limit = (wanted - listed).min(MAX_PAGE).to_string();
        let mut query = vec![("limit", limit.as_str())];
        query.extend(cursor.as_deref().map(|cursor| ("cursor", cursor)));
        let page: LockPage = client.get("locks", &query).await?;
        listed += page.locks.len();
        for lock in &page.locks {
            if args.json {
                table::print_json(lock)?;
            } else {
                rows.push(row(lock));
            }
        }
        cursor = page.next;
        if cursor.is_none() || listed >= wanted {
            break page.total;
        }
    };
    match args.json {
        true => {}
        false if rows.is_empty() => writeln!(io::stdout(), "Nothing is locked.")?,
        false => table::print(
            &["GATE", "LOCK", "SINCE", "ENDS", "ACCOUNT OR ADDRESS"],
            &rows,
        )?,
    }
    if cursor.is_some() && (listed as u64) < total {
        writeln!(
            io::stderr(),
            "Listed {listed} of {total}. Add --all for the rest."
        )?;
    }
    Ok(Exit::Done)
}

fn row(ListedLock { subject, lock }: &ListedLock) -> Vec<String> {
    let name = subject
        .account
        .as_ref()
        .or(subject.address.as_ref())
        .map_or("(name unavailable)", String::as_str);
    let scope = subject
        .scope
        .as_ref()
        .map(|scope| format!(" (at {scope})"))
        .unwrap_or_default();
    vec![
        subject.gate.clone().unwrap_or_default(),
        kind(lock),
        lock.since.clone(),
        end(lock),
        format!("{name}{scope}"),
    ]
}

pub fn kind(lock: &Lock) -> String {
    match (lock.holder.as_str(), lock.level) {
        ("operator", _) => "operator".into(),
        (_, 0) => "ban".into(),
        ("device", level) => format!("level {level}, devices"),
        (_, level) => format!("level {level}"),
    }
}

pub fn end(lock: &Lock) -> String {
    match lock.seconds_left {
        Some(seconds) => format!("in {}", show_duration(Duration::from_secs(seconds))),
        None => "when unlocked".into(),
    }
}

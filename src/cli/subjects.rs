//! `status`, `lock`, `unlock` and `revoke-devices`.

use std::collections::HashSet;
use std::io::{self, Write};

use anyhow::Context;

use super::connection::Connection;
use super::{Exit, locks, table};
use crate::admin::wire::{
    BulkUnlock, Changed, GateStatus, ListedLock, LockOrder, Overview, Status, Subject, Unlocked,
};
use crate::config::ConfigError;

/// Fits the limit on a body even if every name and scope is all escapes.
const UNLOCKS_PER_CALL: usize = 250;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").required(true))]
pub struct Args {
    /// The account's name, as typed at the login
    #[arg(group = "subject")]
    account: Option<String>,
    /// A client's IP address, in place of an account
    #[arg(long, group = "subject", value_name = "IP", conflicts_with = "scope")]
    address: Option<String>,
    /// The account's tenant, for a gate that has a scope
    #[arg(long)]
    scope: Option<String>,
    /// Only this gate [default: every gate that could count the subject]
    #[arg(long, value_name = "NAME")]
    gate: Option<String>,
    /// Print the admin API's reply
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct LockArgs {
    /// How long, such as 1h or 7d [default: until unlocked]
    #[arg(long = "for", value_name = "DURATION")]
    length: Option<String>,
    #[command(flatten)]
    args: Args,
}

#[derive(clap::Args)]
pub struct UnlockArgs {
    /// Unlock every lock on standard input, in the form that `locks --json` prints
    #[arg(long, group = "subject", conflicts_with_all = ["gate", "scope"])]
    stdin: bool,
    #[command(flatten)]
    args: Args,
}

impl Args {
    fn subject(&self) -> Subject {
        Subject {
            gate: self.gate.clone(),
            account: self.account.clone(),
            scope: self.scope.clone(),
            address: self.address.clone(),
        }
    }

    fn report(&self, reply: &impl serde::Serialize, sentence: &str) -> anyhow::Result<Exit> {
        if self.json {
            table::print_json(reply)?;
        } else {
            writeln!(io::stdout(), "{sentence}")?;
        }
        Ok(Exit::Done)
    }
}

pub async fn status(args: Args) -> anyhow::Result<Exit> {
    let status: Status = args
        .connection
        .client()?
        .post("status", &args.subject())
        .await?;
    if args.json {
        table::print_json(&status)?;
    } else {
        let header = ["GATE", "LANE", "FAILED", "UNSETTLED", "REMEMBERED", "STATE"];
        table::print(
            &header,
            &status.gates.iter().flat_map(lanes).collect::<Vec<_>>(),
        )?;
    }
    Ok(if status.gates.iter().any(|gate| gate.denied) {
        Exit::Denied
    } else {
        Exit::Done
    })
}

fn lanes(status: &GateStatus) -> impl Iterator<Item = Vec<String>> {
    status.counts.iter().map(|counts| {
        let of_devices = counts.lane == "device";
        let applies = |holder: &str| holder == "operator" || (holder == "device") == of_devices;
        let mut state: Vec<_> = (status.locks.iter().filter(|lock| applies(&lock.holder)))
            .map(|lock| format!("locked ({}), ends {}", locks::kind(lock), locks::end(lock)))
            .collect();
        if state.is_empty() {
            state.push(
                if status.denied && !of_devices {
                    "limit reached"
                } else {
                    "open"
                }
                .into(),
            );
        }
        if status.shadow {
            state.push("shadow mode, not enforced".into());
        }
        if let Some(time) = status.devices_revoked_at.as_ref().filter(|_| of_devices) {
            state.push(format!("revoked at {time}"));
        }
        vec![
            status.gate.clone(),
            counts.lane.clone(),
            counts.failed.to_string(),
            (counts.pending + counts.unknown).to_string(),
            counts.remembered.to_string(),
            state.join("; "),
        ]
    })
}

pub async fn lock(LockArgs { length, args }: LockArgs) -> anyhow::Result<Exit> {
    let lasting = match length.as_deref() {
        None | Some("manual") => "until unlocked".into(),
        Some(length) => format!("for {length}"),
    };
    let order = LockOrder {
        subject: args.subject(),
        length,
    };
    let changed: Changed = args.connection.client()?.post("lock", &order).await?;
    args.report(
        &changed,
        &format!("Locked at {} {lasting}.", changed.gates.join(", ")),
    )
}

pub async fn unlock(UnlockArgs { stdin, args }: UnlockArgs) -> anyhow::Result<Exit> {
    let client = args.connection.client()?;
    if !stdin {
        let unlocked: Unlocked = client.post("unlock", &args.subject()).await?;
        return args.report(
            &unlocked,
            if unlocked.cleared > 0 {
                "Unlocked."
            } else {
                "There was no lock or count to clear."
            },
        );
    }
    // Read whole first, so that a bad line changes nothing.
    let lines = serde_json::Deserializer::from_reader(io::stdin().lock()).into_iter();
    let mut listed: Vec<ListedLock> = lines.collect::<Result<_, _>>().map_err(|error| {
        ConfigError::new(
            "--stdin",
            format_args!("expected lines from `portcullis locks --json`: {error}"),
        )
    })?;
    let total = listed.len();
    let Overview { gates, .. } = client.get("overview", &[]).await?;
    let gates: HashSet<_> = gates.into_iter().map(|gate| gate.name).collect();
    listed.retain(|lock| lock.subject.gate.iter().all(|name| gates.contains(name)));
    if listed.len() < total {
        let skipped = total - listed.len();
        writeln!(
            io::stderr(),
            "Skipping {skipped}: their gates are no longer configured."
        )?;
    }

    let mut cleared = 0;
    // A subject can have both kinds, and an operator's lock goes only if its own line was given.
    for by_operator in [true, false] {
        let kind = listed
            .iter()
            .filter(|lock| (lock.lock.holder == "operator") == by_operator);
        let subjects: Vec<_> = kind.map(|lock| lock.subject.clone()).collect();
        for batch in subjects.chunks(UNLOCKS_PER_CALL) {
            let order = BulkUnlock {
                subjects: batch.to_vec(),
                keep_operator_locks: !by_operator,
            };
            let unlocked = client.post::<Unlocked>("bulk-unlock", &order).await;
            cleared += unlocked
                .with_context(|| format!("stopped after unlocking at least {cleared}"))?
                .cleared;
        }
    }
    args.report(
        &Unlocked { cleared },
        &format!("Unlocked {cleared} of {total}."),
    )
}

pub async fn revoke_devices(args: Args) -> anyhow::Result<Exit> {
    let changed: Changed = args
        .connection
        .client()?
        .post("revoke-devices", &args.subject())
        .await?;
    args.report(
        &changed,
        &format!(
            "Revoked the trusted devices at {}.",
            changed.gates.join(", ")
        ),
    )
}

//! What many keys cost, in memory and in time.

use anyhow::Result;

use super::UNSEEN;
use crate::Options;
use crate::load::Load;
use crate::report::{self, megabytes, whole};
use crate::rig::{ACCOUNT_LIMIT, Cost, HOLDING_OFF, ONE_STRIKE, Rig};
use crate::template::Attempt;

pub async fn run(options: &Options) -> Result<()> {
    report::table("Memory", &["What", "Keys", "MB", "MB per 1,000,000"]);
    let row = |what, keys: u64, bytes: f64| {
        let scaled = megabytes(bytes * 1e6 / keys as f64);
        report::row(what, &[whole(keys as f64), megabytes(bytes), scaled]);
    };

    let rig = Rig::start(options, HOLDING_OFF).await?;
    let idle = megabytes(rig.sidecar_bytes("VmRSS:")?);
    report::row("Sidecar, idle", &["0".into(), idle, String::new()]);
    let empty = rig.redis_bytes().await?;
    drop(rig);

    // An address that is exempt from its limit leaves no key.
    for (what, client) in [
        (
            "Redis, accounts tried once",
            "[client]\nallow = ['240.0.0.0/4']\n",
        ),
        (
            "Redis, the same with their addresses, one for ten accounts",
            "",
        ),
    ] {
        let rig = Rig::start(options, &format!("{client}{HOLDING_OFF}")).await?;
        rig.fail(options.keys, Attempt::stuffing).await?;
        row(what, options.keys, rig.redis_bytes().await? - empty);
    }

    let rig = Rig::start(options, HOLDING_OFF).await?;
    let locked = options.keys / 50;
    let locking = |n| Attempt {
        account: n % locked,
        ..Attempt::stuffing(n)
    };
    rig.fail(locked * ACCOUNT_LIMIT, locking).await?;
    row(
        "Redis, locked accounts",
        locked,
        rig.redis_bytes().await? - empty,
    );
    drop(rig);

    let rig = struck(options, options.keys / 2).await?;
    row(
        "Sidecar, knowing of blocked addresses and accounts",
        options.keys,
        rig.sidecar_bytes("VmRSS:")?,
    );
    Ok(())
}

pub async fn scale(options: &Options) -> Result<()> {
    let columns = [&["Work", "Keys"][..], &Cost::COLUMNS, &["CPU a call"]].concat();
    report::table("Ten times the keys", &columns);
    let mut smaller = None;
    for pairs in [options.keys / 20, options.keys / 2] {
        let rig = struck(options, pairs).await?;
        let denying = async |n| rig.gate.deny(blocked(n, pairs)).await;
        let denials = rig
            .measure(options.timed().starting_at(UNSEEN), denying)
            .await?;
        // Few enough that the smaller store stays small.
        let load = Load::count(options.keys / 20).starting_at(UNSEEN);
        let failing = async |n| rig.gate.fail(Attempt::solitary(n)).await;
        let costs = [denials, rig.measure(load, failing).await?];
        let base = *smaller.get_or_insert(costs.each_ref().map(Cost::micros));
        for ((work, cost), base) in ["Denial", "Admission, report and lock"]
            .iter()
            .zip(costs)
            .zip(base)
        {
            let (keys, change) = (
                whole(2.0 * pairs as f64),
                100.0 * (cost.micros() / base - 1.0),
            );
            report::row(
                work,
                &[vec![keys], cost.cells(), vec![format!("{change:+.0}%")]].concat(),
            );
        }
    }
    Ok(())
}

/// A sidecar that has already denied each of `pairs` accounts and as many addresses.
async fn struck(options: &Options, pairs: u64) -> Result<Rig> {
    let rig = Rig::start(options, ONE_STRIKE).await?;
    rig.fail(pairs, Attempt::solitary).await?;
    let denying = async |n| rig.gate.deny(blocked(n, pairs)).await;
    Load::count(2 * pairs)
        .starting_at(UNSEEN)
        .run(denying)
        .await?;
    Ok(rig)
}

/// Alternates between blocked addresses and locked accounts.
fn blocked(number: u64, pairs: u64) -> Attempt {
    match number % 2 {
        0 => Attempt::from_addresses(number / 2, pairs),
        _ => Attempt::at_accounts(number / 2, pairs),
    }
}

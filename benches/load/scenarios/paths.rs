//! Admissions by every less usual path, with the usual one first for comparison.

use anyhow::Result;

use super::decisions::{admissions, failures};
use crate::Options;
use crate::messages::Report;
use crate::report;
use crate::rig::{Cost, HOLDING_OFF, Rig, Store};
use crate::template::Attempt;
use crate::traffic::Shape;

/// Stays within the memory store's default cap.
const MEMORY_STORE_CALLS: u64 = 300_000;

pub async fn run(options: &Options) -> Result<()> {
    report::table("Other paths", &[&["Work"][..], &Cost::COLUMNS].concat());
    let forms =
        format!("{HOLDING_OFF}formats = ['form', 'multipart']\nsuccess = {{ status = 303 }}");
    let other_gate = |n| format!("[[login]]\nname = 'other{n}'\npath = '/tenant{n}/login'\n");
    let many_gates = (1..200).map(other_gate).collect::<String>() + HOLDING_OFF;
    let two_threads = format!("[server]\nthreads = 2\n{HOLDING_OFF}");
    for (work, config, shape) in [
        ("Admission, JSON", HOLDING_OFF, Shape::Json),
        ("Admission, form", &forms, Shape::Form),
        ("Admission, multipart", &forms, Shape::Multipart),
        ("Admission, 64 KiB of JSON", HOLDING_OFF, Shape::LargeJson),
        ("Admission, 64 KiB form", &forms, Shape::LargeForm),
        ("Admission, non-ASCII name", HOLDING_OFF, Shape::NonAscii),
        ("Admission, last of 200 gates", &many_gates, Shape::Json),
        ("Admission, two threads", &two_threads, Shape::Json),
    ] {
        let rig = Rig::start_with(options, config, Store::Redis, shape).await?;
        report::row(work, &admissions(&rig, options.timed()).await?.cells());
    }

    for (work, store, load) in [
        (
            "Admission and failure report, Cluster of 3",
            Store::Cluster,
            options.timed(),
        ),
        (
            "Admission and failure report, `memory`",
            Store::Memory,
            options.timed().at_most(MEMORY_STORE_CALLS),
        ),
    ] {
        let rig = Rig::start_with(options, HOLDING_OFF, store, Shape::Json).await?;
        report::row(work, &failures(&rig, load).await?.cells());
    }

    for (work, status) in [
        ("Admission, guard and report of a failure", 401),
        ("Admission, guard and report of a success", 200),
    ] {
        let rig = Rig::start(options, HOLDING_OFF).await?;
        let reply = Report::new(status, &[]);
        let guarded = async |n| rig.gate.guarded(Attempt::stuffing(n), &reply).await;
        report::row(work, &rig.measure(options.timed(), guarded).await?.cells());
    }
    Ok(())
}

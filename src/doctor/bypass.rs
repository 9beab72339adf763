//! Does another spelling of the path, or another Host, reach the application uncounted?

use super::finding::Findings;
use super::prober::{Answer, Prober, Variation};
use super::takes;

const UNKNOWN_HOST: &str = "portcullis-doctor.invalid";

pub async fn check(
    prober: &mut Prober<'_>,
    first: &Answer,
    all: &mut Findings,
) -> anyhow::Result<()> {
    let gate = prober.gate;
    let at = |path: &str| Variation {
        path: Some(path.to_owned()),
        ..Variation::default()
    };
    let mut paths = spellings(&prober.path());
    paths.retain(|path| takes(gate, &[], "", path));
    let mut variations: Vec<_> = paths.iter().map(|path| at(path)).collect();
    variations.push(at("/portcullis-doctor-no-such-page"));
    let mut answers = prober.send_all(&variations).await?;
    let elsewhere = answers.pop().map(|answer| answer.status);

    // Passing the gate by does no harm if the answer is "no such page", in whatever form.
    let slipped = |answer: &Answer| {
        let turned_away = matches!(answer.status, 301 | 307 | 308 | 404 | 405 | 421);
        answer.seen.is_none()
            && !turned_away
            && (answer.status == first.status || Some(answer.status) != elsewhere)
    };
    let slips: Vec<_> = (paths.iter().zip(&answers))
        .filter(|(_, answer)| slipped(answer))
        .map(|(path, answer)| format!("{path} ({})", answer.status))
        .collect();
    if slips.is_empty() {
        all.ok(
            "variants",
            format!(
                "None of {} other spellings of the path slips past.",
                paths.len()
            ),
        );
    } else {
        all.fault("variants", format!(
            "These spellings slip past the gate and are answered: {}. Widen the route that Envoy sends to Portcullis, \
             and turn on normalize_path and merge_slashes.", slips.join(", ")
        ));
    }

    let other_host = Variation {
        header: Some(("host", UNKNOWN_HOST.into())),
        ..Variation::default()
    };
    let answer = prober.send(&other_host).await?;
    if slipped(&answer) && answer.status != 400 {
        let mend = match gate.hosts.is_empty() {
            true => "Make Envoy's gated route cover every host that reaches the application.",
            false => "Remove `hosts` from the gate, or make Envoy serve only those hosts.",
        };
        let status = answer.status;
        all.fault("host", format!("A request with an invented Host slips past the gate and is answered ({status}). {mend}"));
    } else {
        all.ok("host", "An invented Host does not slip past.");
    }
    Ok(())
}

/// What one router or another takes for `path`.
fn spellings(path: &str) -> Vec<String> {
    let stem = path.trim_end_matches('/');
    let mut spellings = vec![
        path.to_ascii_uppercase(),
        if stem == path {
            format!("{stem}/")
        } else {
            stem.to_owned()
        },
        format!("/{path}"),
        format!("/x/..;{path}"),
        format!("{stem};x"),
        format!("{stem}.json"),
        format!("{stem}/x"),
    ];
    if let Some((first, rest)) = path.get(1..).and_then(|name| name.split_at_checked(1)) {
        spellings.extend(first.bytes().map(|byte| format!("/%{byte:02x}{rest}")));
    }
    spellings.retain(|spelling| spelling != path && !spelling.is_empty());
    spellings
}

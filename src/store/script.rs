//! The scripts under `lua/`, each bundled with the modules that it requires.

use std::{fmt::Write, sync::LazyLock};

macro_rules! lua {
    ($name:literal) => {
        include_str!(concat!("../../lua/", $name, ".lua"))
    };
}

/// Each stands after those that it requires.
const MODULES: [(&str, &str); 5] = [
    ("batch", lua!("batch")),
    ("window", lua!("window")),
    ("lockout", lua!("lockout")),
    ("ladder", lua!("ladder")),
    ("account", lua!("account")),
];

/// Calls that travel together run in this order, so that a report precedes the next attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Script {
    Settle,
    ApiSettle,
    Reserve,
    ApiReserve,
    Operator,
    Index,
    Journal,
    Identity,
    Outbox,
}

pub struct Bundle {
    pub source: String,
    pub sha: String,
}

impl Script {
    /// In the enum's order.
    pub const ALL: &[(Self, &str)] = &[
        (Self::Settle, lua!("settle")),
        (Self::ApiSettle, lua!("api_settle")),
        (Self::Reserve, lua!("reserve")),
        (Self::ApiReserve, lua!("api_reserve")),
        (Self::Operator, lua!("operator")),
        (Self::Index, lua!("index")),
        (Self::Journal, lua!("journal")),
        (Self::Identity, lua!("identity")),
        (Self::Outbox, lua!("outbox")),
    ];

    pub fn bundle(self) -> &'static Bundle {
        static BUNDLES: LazyLock<Vec<Bundle>> =
            LazyLock::new(|| Script::ALL.iter().map(|(_, text)| bundle(text)).collect());
        &BUNDLES[self as usize]
    }

    /// Whether it lets requests in, and so must not run on a store that is full or evicts.
    pub fn admits(self) -> bool {
        matches!(self, Self::Reserve | Self::ApiReserve)
    }
}

/// Redis has no `require`, so the modules are inlined behind a local one.
fn bundle(script: &str) -> Bundle {
    let (shebang, body) = script.split_once('\n').unwrap_or_default();
    let mut source = format!(
        "{}\nlocal modules = {{}}\nlocal function require(name) return modules[name] end\n",
        shebang.trim_end()
    );
    let is_required = |(name, _): &(&str, &str)| body.contains(&format!("require('{name}')"));
    let needed = MODULES
        .iter()
        .rposition(is_required)
        .map_or(0, |last| last + 1);
    for (name, text) in &MODULES[..needed] {
        let _ = writeln!(source, "modules.{name} = (function()\n{text}\nend)()");
    }
    source.push_str(body);
    let sha = redis::Script::new(&source).get_hash().to_owned();
    Bundle { source, sha }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scripts_are_listed_in_order_and_run_on_a_full_store_unless_they_admit() {
        for (at, (script, text)) in Script::ALL.iter().enumerate() {
            assert_eq!(*script as usize, at);
            assert_eq!(text.starts_with("#!lua flags=allow-oom"), !script.admits());
        }
    }
}

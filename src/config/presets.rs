//! A preset is a `[[login]]` table that lies under the gate's own keys.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::ConfigError;

macro_rules! presets {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("presets/", $name, ".toml")))),*]
    };
}

pub const PRESETS: &[(&str, &str)] = presets![
    "json",
    "django",
    "wordpress",
    "gitea",
    "devise",
    "spring",
    "laravel",
    "oauth2-password",
    "basic",
    "graphql"
];

pub(super) fn apply(root: &mut DeTable<'_>) -> Result<(), ConfigError> {
    let Some(logins) = root.get_mut("login") else {
        return Ok(());
    };
    let DeValue::Array(gates) = logins.get_mut() else {
        return Err(ConfigError::new(
            "login",
            "start each gate with [[login]], in double brackets",
        ));
    };
    for (index, gate) in gates.iter_mut().enumerate() {
        if let DeValue::Table(gate) = gate.get_mut() {
            fill(gate).map_err(|error| error.under(&format!("login[{index}]")))?;
        }
    }
    Ok(())
}

/// A key of the gate replaces the preset's whole: half of each of two rules would mean nothing.
fn fill(gate: &mut DeTable<'_>) -> Result<(), ConfigError> {
    let name = gate.remove("preset");
    let name = name
        .as_ref()
        .map_or(Some("json"), |name| name.get_ref().as_str());
    let Some((_, text)) = PRESETS.iter().find(|(known, _)| Some(*known) == name) else {
        let names: Vec<_> = PRESETS.iter().map(|(name, _)| *name).collect();
        return Err(ConfigError::new(
            "preset",
            format_args!("no such preset: use one of {}", names.join(", ")),
        ));
    };
    let mut preset = DeTable::parse(text)
        .map_err(|error| ConfigError::new("preset", error.message()))?
        .into_inner();

    if takes_forms(gate) && !takes_forms(&preset) {
        // A form often answers a wrong password with 200, which an API's rule takes for success.
        preset.remove("success");
        preset.remove("uniform_failures");
        if !lists_format(gate, "json") {
            preset.insert(
                Spanned::new(0..0, "denial".into()),
                Spanned::new(0..0, DeValue::String("page".into())),
            );
        }
    }
    for (key, value) in preset {
        gate.entry(key).or_insert(value);
    }
    Ok(())
}

fn takes_forms(gate: &DeTable<'_>) -> bool {
    lists_format(gate, "form") || lists_format(gate, "multipart")
}

fn lists_format(gate: &DeTable<'_>, format: &str) -> bool {
    let formats = gate
        .get("formats")
        .and_then(|formats| formats.get_ref().as_array());
    formats.is_some_and(|formats| {
        formats
            .iter()
            .any(|item| item.get_ref().as_str() == Some(format))
    })
}

//! The words of the owner's mail.

use std::path::Path;

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use crate::config::read_text;

const MAX_TEMPLATE: u64 = 256 << 10;

/// The name's ending decides what is escaped.
const BUILT_IN: [(&str, &str); 3] = [
    ("subject.txt", include_str!("templates/subject.txt")),
    ("body.txt", include_str!("templates/body.txt")),
    ("body.html", include_str!("templates/body.html")),
];

/// The sources, in the order of [`BUILT_IN`].
#[derive(Debug, Clone, PartialEq)]
pub struct Templates([String; 3]);

/// What a template can use.
#[derive(Default, Serialize)]
pub struct Facts {
    pub account: String,
    pub scope: String,
    pub site: String,
    pub level: u32,
    /// None if the lock lasts until it is lifted.
    pub until: Option<String>,
    pub unlock_url: String,
}

pub struct Letter {
    pub subject: String,
    pub text: String,
    pub html: String,
}

impl Templates {
    /// A file that `folder` lacks stays built in.
    pub fn load(folder: Option<&Path>) -> Result<Self, String> {
        let mut templates = Self(BUILT_IN.map(|(_, source)| source.to_owned()));
        let Some(folder) = folder else {
            return Ok(templates);
        };
        if BUILT_IN.iter().all(|(name, _)| !folder.join(name).exists()) {
            return Err("name a folder that holds subject.txt, body.txt or body.html".into());
        }
        for ((name, _), source) in BUILT_IN.iter().zip(&mut templates.0) {
            let file = folder.join(name);
            if file.exists() {
                let text =
                    read_text(&file, MAX_TEMPLATE).map_err(|mend| format!("{name} {mend}"))?;
                *source = text.trim_start_matches('\u{feff}').into();
            }
        }
        // A mistake should stop the start, not a mail.
        for until in [None, Some("some time".into())] {
            let trial = templates.write(&Facts {
                until,
                ..Facts::default()
            });
            trial.map_err(|error| error.to_string())?;
        }
        Ok(templates)
    }

    pub fn write(&self, facts: &Facts) -> Result<Letter, minijinja::Error> {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        let [subject, text, html] = std::array::from_fn(|at| {
            environment.render_named_str(BUILT_IN[at].0, &self.0[at], Serde(facts))
        });
        let subject = subject?.split_whitespace().collect::<Vec<_>>().join(" ");
        Ok(Letter {
            subject,
            text: text?,
            html: html?,
        })
    }
}

/// A stranger's text, without what would start a line or turn the words around it backwards.
pub fn inert(text: &str) -> String {
    let active = |letter: char| {
        letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.replace(active, "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(name: &str, source: &str) -> Result<Templates, String> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(name), source).unwrap();
        Templates::load(Some(folder.path()))
    }

    #[test]
    fn a_name_stays_text_in_an_operators_templates_too() {
        let account = inert("<b>\"x\"\r\nBcc: {{ site }}\u{202e}");
        let facts = Facts {
            account,
            site: "example.com".into(),
            ..Facts::default()
        };
        let shown = "<b>\"x\"\u{fffd}\u{fffd}Bcc: {{ site }}\u{fffd}";

        let letter = load("subject.txt", "\u{feff}Locked:\r\n{{ account }}\r\n")
            .unwrap()
            .write(&facts)
            .unwrap();
        assert_eq!(letter.subject, format!("Locked: {shown}"));
        assert!(letter.text.contains(shown), "{}", letter.text);

        let letter = load("body.html", "<p>{{ account }}")
            .unwrap()
            .write(&facts)
            .unwrap();
        assert!(
            letter.html.starts_with("<p>&lt;b&gt;&quot;x&quot;"),
            "{}",
            letter.html
        );
    }

    #[test]
    fn a_mistake_in_either_branch_is_found_at_load() {
        for source in [
            "{{ acount }}",
            "{% if until %}",
            "{% if until %}{{ x }}{% endif %}",
        ] {
            let error = load("body.txt", source).unwrap_err();
            assert!(error.contains("body.txt"), "{error}");
        }
    }
}

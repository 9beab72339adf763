//! What `doctor` found, one sentence or two at a time.

use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Ok,
    Warning,
    Fault,
}

#[derive(Serialize)]
pub struct Finding {
    pub verdict: Verdict,
    pub check: &'static str,
    /// Absent for the store.
    pub gate: Option<String>,
    pub message: String,
}

#[derive(Default)]
pub(super) struct Findings {
    gate: Option<String>,
    list: Vec<Finding>,
}

impl Findings {
    pub fn turn_to(&mut self, gate: &str) {
        self.gate = Some(gate.to_owned());
    }

    pub fn ok(&mut self, check: &'static str, message: impl Into<String>) {
        self.add(Verdict::Ok, check, message.into());
    }

    pub fn warning(&mut self, check: &'static str, message: impl Into<String>) {
        self.add(Verdict::Warning, check, message.into());
    }

    pub fn fault(&mut self, check: &'static str, message: impl Into<String>) {
        self.add(Verdict::Fault, check, message.into());
    }

    fn add(&mut self, verdict: Verdict, check: &'static str, message: String) {
        self.list.push(Finding {
            verdict,
            check,
            gate: self.gate.clone(),
            message,
        });
    }

    pub fn into_list(self) -> Vec<Finding> {
        self.list
    }
}

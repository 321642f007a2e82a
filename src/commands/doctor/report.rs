//! What the checks found, printed as each ends.

use std::fmt::Display;
use std::io::{self, Write};

use serde::Serialize;

use crate::output::{print_json, printable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Outcome {
    Pass,
    /// It works, but less well than it could.
    Warn,
    Fail,
    /// It could not be tried.
    Skip,
}

#[derive(Debug, Serialize)]
pub(super) struct Finding {
    pub(super) outcome: Outcome,
    check: &'static str,
    pub(super) detail: String,
    /// What to change.
    #[serde(skip_serializing_if = "Option::is_none")]
    advice: Option<String>,
}

impl Outcome {
    pub(super) fn of(self, check: &'static str, detail: impl Display) -> Finding {
        Finding { outcome: self, check, detail: detail.to_string(), advice: None }
    }
}

impl Finding {
    pub(super) fn advise(self, advice: impl Display) -> Self {
        Self { advice: Some(advice.to_string()), ..self }
    }

    fn print(&self) -> io::Result<()> {
        let word = match self.outcome {
            Outcome::Pass => "pass",
            Outcome::Warn => "WARN",
            Outcome::Fail => "FAIL",
            Outcome::Skip => "skip",
        };
        let out = &mut io::stdout().lock();
        writeln!(out, "{word}  {:10}  {}", self.check, printable(&self.detail))?;
        self.advice.iter().try_for_each(|advice| writeln!(out, "{:18}{}", "", printable(advice)))
    }
}

pub(super) struct Report {
    is_json: bool,
    findings: Vec<Finding>,
}

impl Report {
    pub(super) fn new(is_json: bool) -> Self {
        Self { is_json, findings: Vec::new() }
    }

    pub(super) fn add(&mut self, finding: Finding) {
        if !self.is_json {
            // A closed output must not leave the scratch keyspace behind. `finish` reports it.
            _ = finding.print();
        }
        self.findings.push(finding);
    }

    /// Prints the totals, or everything as JSON. Returns whether nothing failed.
    pub(super) fn finish(self) -> io::Result<bool> {
        let count = |outcome| self.findings.iter().filter(|it| it.outcome == outcome).count();
        let [passed, warned, failed, skipped] =
            [Outcome::Pass, Outcome::Warn, Outcome::Fail, Outcome::Skip].map(count);
        if self.is_json {
            print_json(&serde_json::json!({"passed": failed == 0, "findings": self.findings}))?;
        } else {
            let rest = format!("{warned} warned, {failed} failed, {skipped} skipped");
            writeln!(io::stdout(), "\n{passed} passed, {rest}.")?;
        }
        Ok(failed == 0)
    }
}

impl Extend<Finding> for Report {
    fn extend<I: IntoIterator<Item = Finding>>(&mut self, findings: I) {
        findings.into_iter().for_each(|finding| self.add(finding));
    }
}

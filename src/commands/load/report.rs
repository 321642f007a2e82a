//! What a load prints on standard output when it ends.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use pilotfish_loader::{LineCounts, LoadStats, Plan};
use pilotfish_model::table_name;
use serde::Serialize;

use crate::commands::query::cell_text;
use crate::output::{Align, Table, printable, seconds, thousands};

/// The flags of this command that the suggested one needs as well.
const CONNECTION_FLAGS: [&str; 2] = ["--db", "--config"];

#[derive(Serialize)]
pub(super) struct Report {
    table: String,
    index: String,
    loaded: u64,
    /// Those of `loaded` that an interrupted run had written.
    resumed: u64,
    rejected: u64,
    rejects_file: Option<String>,
    lines: LineCounts,
    /// From the start of the command to the last write.
    seconds: f64,
    /// Whether the command waited, and saw searches find the rows.
    pub(super) searchable: bool,
}

impl Report {
    pub(super) fn new(plan: &Plan, stats: &LoadStats, rejects: &Path, elapsed: Duration) -> Self {
        Self {
            table: plan.table.to_string(),
            index: plan.index_name().to_string(),
            loaded: stats.loaded,
            resumed: stats.resumed,
            rejected: stats.rejected,
            rejects_file: (stats.rejected > 0).then(|| rejects.display().to_string()),
            lines: plan.lines.clone(),
            seconds: elapsed.as_secs_f64(),
            searchable: false,
        }
    }

    pub(super) fn summary(&self) -> String {
        let (loaded, time) = (rows(self.loaded), seconds(self.seconds));
        let mut text = format!("Loaded {loaded} into {} in {time}", self.table);
        text += &match self.resumed {
            0 => format!(" ({} a second).", thousands((self.loaded as f64 / self.seconds) as u64)),
            resumed => format!(", {} of them in an earlier run.", thousands(resumed)),
        };
        if let Some(file) = &self.rejects_file {
            text += &format!("\nRejected {}: see {}.", rows(self.rejected), printable(file));
        }
        text
    }
}

pub(super) fn rows(count: u64) -> String {
    format!("{} row{}", thousands(count), if count == 1 { "" } else { "s" })
}

/// What becomes of each line of the text files.
pub(super) fn lines(LineCounts { read, rows, skipped }: &LineCounts) -> String {
    let skipped = skipped.iter().map(|(reason, count)| format!(", {} {reason}", thousands(*count)));
    format!(
        "Lines read: {} ({} with a row{}).",
        thousands(*read),
        thousands(*rows),
        String::from_iter(skipped)
    )
}

/// A command to paste, and the CQL that an application would send.
pub(super) fn print_query_to_try(plan: &Plan, stats: &LoadStats) -> io::Result<()> {
    let Some(row) = stats.first_rows.first() else { return Ok(()) };
    let (table, key) = (table_name(&plan.table), row.key_text(plan));
    let words = ["pilotfish", "query", &table, "--like", &key].map(str::to_owned);
    let words = words.into_iter().chain(connection_flags());
    let command: Vec<_> = words.map(|word| shell_word(&printable(&word))).collect();
    let out = &mut io::stdout().lock();
    writeln!(out, "\nTry:\n  {}", command.join(" "))?;
    writeln!(out, "or, from an application:\n  {};", plan.search())
}

/// The connection flags as they were typed. Those from variables and files will be found there again.
fn connection_flags() -> Vec<String> {
    let mut words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let mut flags = Vec::new();
    while let Some(word) = words.next() {
        if CONNECTION_FLAGS.iter().any(|flag| word.starts_with(flag)) {
            let value = if word.contains('=') { None } else { words.next() };
            flags.extend([word].into_iter().chain(value));
        }
    }
    flags
}

fn shell_word(word: &str) -> String {
    let is_safe = |letter: char| letter.is_ascii_alphanumeric() || "-_.,:/=@".contains(letter);
    if word.chars().all(is_safe) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// CQL that can be given to cqlsh as it is; the insert and the first rows are comments.
pub(super) fn print_dry_run(plan: &Plan, stats: &LoadStats) -> io::Result<()> {
    let out = &mut io::stdout().lock();
    for statement in plan.statements_before() {
        writeln!(out, "{statement};")?;
    }
    let (loaded, rejected) = (rows(stats.loaded), thousands(stats.rejected));
    writeln!(out, "-- {loaded} would be written, and {rejected} rejected:\n-- {};", plan.insert())?;
    let mut table = Table::new(plan.columns().map(|column| (column.name.as_str(), Align::Left)));
    for row in &stats.first_rows {
        table.add(row.to_json(plan).iter().map(|json| cell_text(json)));
    }
    table.to_string().lines().try_for_each(|line| writeln!(out, "--   {line}"))?;
    plan.statement_after().iter().try_for_each(|statement| writeln!(out, "{statement};"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_stays_one_word_in_the_suggested_command() {
        assert_eq!(shell_word("kettle-7"), "kettle-7");
        assert_eq!(shell_word("it's $(x)"), r"'it'\''s $(x)'");
    }
}

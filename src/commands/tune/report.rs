//! What was measured, and the index that follows from it.

use std::fmt;

use bytesize::ByteSize;
use pilotfish_actors::RecallEstimate;
use pilotfish_model::{CreateIndex, Quantization};
use serde::{Serialize, Serializer};

use super::plot::Plot;
use super::subject::Subject;
use super::sweep::{Curve, Point, Sweep};
use crate::output::Align::{Left, Right};
use crate::output::{Table, printable, thousands};

/// A smaller index is preferred unless its searches take this many times as long as the fastest's.
const SLOWDOWN_FOR_MEMORY: f64 = 1.5;

/// Leaves room in an index's name for what tells it from the others.
const LONGEST_STEM: usize = 36;

#[derive(Serialize)]
pub(super) struct Report {
    table: String,
    column: String,
    similarity: String,
    /// The rows that were indexed.
    rows: usize,
    /// An estimate, if the table is `sampled`.
    table_rows: u64,
    sampled: bool,
    queries: usize,
    held_out: bool,
    limit: usize,
    target_recall: f64,
    #[serde(skip)]
    is_local: bool,
    measured: Vec<Row>,
    pub(super) recommended: Option<Recommendation>,
}

/// One quantization at one beam.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Row {
    #[serde(serialize_with = "as_text")]
    pub(super) quantization: Quantization,
    ef: usize,
    pub(super) recall: f64,
    recall_margin: Option<f64>,
    #[serde(skip)]
    standard_error: f64,
    pub(super) median_seconds: f64,
    p99_seconds: f64,
    memory_bytes: u64,
}

#[derive(Serialize)]
pub(super) struct Recommendation {
    #[serde(flatten)]
    row: Row,
    cql: String,
}

fn as_text<S: Serializer>(quantization: &Quantization, out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(quantization)
}

impl Report {
    pub(super) fn new(
        subject: &Subject,
        sweep: &Sweep,
        held_out: bool,
        target_recall: f64,
        curves: Vec<Curve>,
    ) -> Self {
        let measured: Vec<_> = curves.into_iter().flat_map(rows_of).collect();
        let recommend = |row| Recommendation { row, cql: statement(subject, &row, target_recall) };
        Self {
            table: subject.statement.table.to_string(),
            column: subject.statement.vector_column.clone(),
            similarity: subject.options.similarity.to_string(),
            rows: sweep.sample.vectors.len(),
            table_rows: sweep.sample.table_rows,
            sampled: !sweep.sample.is_whole,
            queries: sweep.queries.len(),
            held_out,
            limit: sweep.limit,
            target_recall,
            is_local: !subject.statement.partition.is_empty(),
            recommended: best(&measured, target_recall).map(recommend),
            measured,
        }
    }

    fn curves(&self) -> impl Iterator<Item = &[Row]> + Clone {
        self.measured.chunk_by(|one, other| one.quantization == other.quantization)
    }

    /// A line for each beam, and a column for each quantization.
    fn table(&self) -> Table {
        let names: Vec<_> = self.curves().map(|it| it[0].quantization.to_string()).collect();
        let mut table =
            Table::new([("EF", Left)].into_iter().chain(names.iter().map(|it| (&**it, Right))));
        let cell = |row: &Row| format!("{:.3} {:>6}", row.recall, latency(row.median_seconds));
        for (line, row) in self.curves().next().into_iter().flatten().enumerate() {
            let cells = self.curves().map(|curve| format!(" {}", cell(&curve[line])));
            table.add([row.ef.to_string()].into_iter().chain(cells));
        }
        let sizes = self.curves().map(|curve| ByteSize(curve[0].memory_bytes).to_string());
        table.add(["Memory".to_owned()].into_iter().chain(sizes));
        table
    }

    fn write_method(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { table, similarity, limit, queries, .. } = self;
        let (rows, all) = (thousands(self.rows as u64), thousands(self.table_rows));
        let rows = match self.sampled {
            true => format!("a sample of {rows} of about {all} rows"),
            false => format!("{rows} rows"),
        };
        let source = if self.held_out { "held-out rows" } else { "queries from the file" };
        let column = printable(&self.column);
        writeln!(
            out,
            "\n{table} ({column}, {similarity}): {rows}, searched for {queries} {source}."
        )?;
        writeln!(
            out,
            "Recall@{limit} and median latency, in the index alone, on one core of this machine."
        )?;
        writeln!(out, "Memory is that of the whole table's vectors and graph.")
    }

    fn write_advice(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let target = self.target_recall;
        if self.queries < RecallEstimate::FEWEST_SAMPLES {
            writeln!(out, "These are too few queries to trust; give a few hundred.")?;
        }
        if self.sampled {
            writeln!(
                out,
                "The whole table will need a wider beam than the sample; --rows reads more."
            )?;
        }
        if self.is_local {
            writeln!(
                out,
                "The rows were measured as one graph; each of a local index's may need a narrower beam."
            )?;
        }
        let Some(Recommendation { row, cql }) = &self.recommended else {
            return writeln!(
                out,
                "Nothing reached a recall of {target}; try a wider --ef, or a finer --quantization."
            );
        };
        let Row { quantization, ef, recall, .. } = row;
        let margin = row.recall_margin.map(|it| format!(" ±{it:.3}")).unwrap_or_default();
        writeln!(
            out,
            "For a recall of {target}, take {quantization} at ef {ef}, which gave {recall:.3}{margin}:\n"
        )?;
        cql.lines().try_for_each(|line| writeln!(out, "{}", printable(line)))?;
        if cql.contains("'target_recall'") {
            return Ok(());
        }
        writeln!(
            out,
            "\nTo have the index keep that recall by itself, give it the option 'target_recall': '{target}'."
        )?;
        writeln!(
            out,
            "ScyllaDB refuses that option; there, start the service with --target-recall {target}."
        )
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_method(out)?;
        let plot = Plot { rows: &self.measured, target: self.target_recall };
        writeln!(out, "\n{}\n{plot}", self.table())?;
        self.write_advice(out)
    }
}

pub(super) fn latency(seconds: f64) -> String {
    match seconds {
        ..0.001 => format!("{:.0} µs", seconds * 1e6),
        _ => crate::output::seconds(seconds),
    }
}

fn rows_of(Curve { quantization, memory_bytes, points }: Curve) -> impl Iterator<Item = Row> {
    points.into_iter().map(move |Point { beam, recall, median_seconds, p99_seconds }| Row {
        quantization,
        ef: beam,
        recall: recall.mean,
        recall_margin: recall.margin(),
        standard_error: recall.standard_error(),
        median_seconds,
        p99_seconds,
        memory_bytes,
    })
}

/// The smallest index that reaches the target and is not much slower than the fastest that does,
/// at its narrowest such beam. Where any clears the target by a standard error, only those count.
fn best(rows: &[Row], target: f64) -> Option<Row> {
    [1.0, 0.0].into_iter().find_map(|errors| {
        let enough = rows.iter().filter(|row| row.recall - errors * row.standard_error >= target);
        let fastest = enough.clone().map(|row| row.median_seconds).reduce(f64::min)?;
        let quick = enough.filter(|row| row.median_seconds <= SLOWDOWN_FOR_MEMORY * fastest);
        quick.min_by_key(|row| (row.memory_bytes, row.ef)).copied()
    })
}

/// Keeps the columns and the other options of the index that it is to replace.
fn statement(subject: &Subject, Row { quantization, ef, .. }: &Row, target: f64) -> String {
    let stem: String = subject.statement.table.table.chars().take(LONGEST_STEM).collect();
    let name = Some(format!("{stem}_{quantization}_ef{ef}"));
    let mut statement = CreateIndex { name, ..subject.statement.clone() };
    let chosen = [
        ("similarity_function", subject.options.similarity.to_string()),
        ("quantization", quantization.to_string()),
        ("search_beam_width", ef.to_string()),
    ];
    statement.options.extend(chosen.map(|(name, value)| (name.to_owned(), value)));
    statement.options.entry("target_recall".to_owned()).and_modify(|it| *it = target.to_string());
    format!("{statement};")
}

#[cfg(test)]
mod tests {
    use Quantization::{B1, F16, F32, I8};

    use super::*;

    fn row(quantization: Quantization, ef: usize, recall: f64, micros: f64) -> Row {
        let bytes =
            [(F32, 32), (F16, 16), (I8, 8), (B1, 1)].into_iter().find(|it| it.0 == quantization);
        let (median_seconds, memory_bytes) = (micros / 1e6, bytes.unwrap().1);
        let (recall_margin, standard_error, p99_seconds) = (None, 0.005, median_seconds);
        Row {
            quantization,
            ef,
            recall,
            recall_margin,
            standard_error,
            median_seconds,
            p99_seconds,
            memory_bytes,
        }
    }

    #[test]
    fn the_smallest_index_is_chosen_that_surely_reaches_the_target_at_about_the_best_speed() {
        let rows = [
            row(F32, 32, 0.96, 40.0),
            row(F16, 24, 0.951, 30.0),
            row(F16, 32, 0.96, 45.0),
            row(F16, 48, 0.98, 55.0),
            row(I8, 128, 0.96, 150.0),
            row(B1, 128, 0.6, 20.0),
        ];
        let chosen = |target| best(&rows, target).map(|row| (row.quantization, row.ef));
        assert_eq!(
            [0.5, 0.95, 0.979, 0.99].map(chosen),
            [Some((B1, 128)), Some((F16, 32)), Some((F16, 48)), None]
        );
    }

    #[test]
    fn the_plot_puts_each_point_at_its_recall_and_latency() {
        let rows = [
            row(F32, 16, 0.8, 10.0),
            row(F32, 64, 1.0, 1000.0),
            row(I8, 32, 0.9, 100.0),
            row(B1, 16, 0.1, 1.0),
        ];
        let plot = Plot { rows: &rows, target: 0.94 }.to_string();
        let column = |recall: &str, mark| {
            plot.lines().find_map(|it| it.trim().strip_prefix(recall))?.find(mark)
        };
        assert_eq!([column("0.80 |", 'F'), column("1.00 |", 'F')], [Some(0), Some(63)], "{plot}");
        assert!(matches!(column("0.90 |", 'i'), Some(31 | 32)), "{plot}");
        assert!(column("0.94 |", '·').is_some() && plot.contains("F f32, i i8, *"), "{plot}");
    }
}

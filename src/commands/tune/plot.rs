//! Recall against latency, drawn in characters.

use std::fmt;

use pilotfish_model::Quantization;

use super::report::{Row, latency};

const WIDTH: usize = 64;
const LINES: usize = 11;

/// The recall at the bottom of the plot is the highest of these that leaves room under the target.
const FLOORS: [f64; 4] = [0.9, 0.8, 0.5, 0.0];

/// Latency is on a logarithmic scale. Points under the plot's floor are left out.
pub(super) struct Plot<'a> {
    pub(super) rows: &'a [Row],
    pub(super) target: f64,
}

fn mark(quantization: Quantization) -> char {
    match quantization {
        Quantization::F32 => 'F',
        Quantization::F16 => 'h',
        Quantization::Bf16 => 'b',
        Quantization::I8 => 'i',
        Quantization::B1 => '1',
    }
}

impl fmt::Display for Plot<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let best = self.rows.iter().map(|row| row.recall).fold(0.0, f64::max);
        let floor =
            FLOORS.into_iter().find(|it| *it <= self.target.min(best) - 0.06).unwrap_or(0.0);
        let shown: Vec<_> = self.rows.iter().filter(|row| row.recall >= floor).collect();
        let times = shown.iter().map(|row| row.median_seconds);
        let (fastest, slowest) =
            (times.clone().fold(f64::MAX, f64::min), times.fold(0.0, f64::max));

        let step = (1.0 - floor) / (LINES - 1) as f64;
        let line_of = |recall: f64| ((1.0 - recall) / step).round() as usize;
        let mut grid = [[' '; WIDTH]; LINES];
        let mut legend = Vec::new();
        for row in shown {
            let share = (row.median_seconds / fastest).ln() / (slowest / fastest).ln().max(0.1);
            let cell =
                &mut grid[line_of(row.recall)][(share * (WIDTH - 1) as f64).round() as usize];
            let mark = mark(row.quantization);
            *cell = if [' ', mark].contains(cell) { mark } else { '*' };
            legend.push(format!("{mark} {}", row.quantization));
        }
        legend.dedup();

        writeln!(out, "recall")?;
        for (line, cells) in grid.iter().enumerate() {
            let mut cells = String::from_iter(cells);
            if line == line_of(self.target) {
                cells = format!("{} target", cells.replace(' ', "·"));
            }
            writeln!(out, "  {:.2} |{}", 1.0 - step * line as f64, cells.trim_end())?;
        }
        let (left, right) = (latency(fastest), latency(slowest));
        writeln!(out, "       +{}", "-".repeat(WIDTH))?;
        writeln!(out, "        {left:<16}{:^32}{right:>16}", "median latency, log scale")?;
        writeln!(out, "        {}, * several", legend.join(", "))
    }
}

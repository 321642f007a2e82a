//! Prometheus's text format, version 0.0.4.

use std::fmt::{Display, Write};

pub(crate) type Labels<'a> = [(&'a str, &'a str)];

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Counter,
    Gauge,
    Histogram,
}

#[derive(Default)]
pub(crate) struct Exposition {
    text: String,
    family: &'static str,
}

impl Exposition {
    /// Starts the family that the next samples belong to.
    pub(crate) fn family(&mut self, name: &'static str, kind: Kind, help: &str) {
        let kind = match kind {
            Kind::Counter => "counter",
            Kind::Gauge => "gauge",
            Kind::Histogram => "histogram",
        };
        self.family = name;
        _ = writeln!(self.text, "# HELP {name} {help}\n# TYPE {name} {kind}");
    }

    pub(crate) fn sample(&mut self, labels: &Labels<'_>, value: impl Display) {
        self.line("", labels, value);
    }

    /// `counts` has an entry for each bound, and one more for the values above them all.
    pub(crate) fn histogram(
        &mut self,
        labels: &Labels<'_>,
        bounds: &[f64],
        counts: &[u64],
        sum: f64,
    ) {
        let bounds = bounds.iter().map(f64::to_string).chain(["+Inf".to_owned()]);
        let mut total = 0;
        for (bound, count) in bounds.zip(counts) {
            total += count;
            self.line("_bucket", &[labels, &[("le", &bound)]].concat(), total);
        }
        self.line("_sum", labels, sum);
        self.line("_count", labels, total);
    }

    pub(crate) fn finish(self) -> String {
        self.text
    }

    fn line(&mut self, suffix: &str, labels: &Labels<'_>, value: impl Display) {
        let pairs: Vec<_> =
            labels.iter().map(|(name, value)| format!("{name}=\"{}\"", escape(value))).collect();
        let labels =
            if pairs.is_empty() { String::new() } else { format!("{{{}}}", pairs.join(",")) };
        _ = writeln!(self.text, "{}{suffix}{labels} {value}", self.family);
    }
}

fn escape(value: &str) -> String {
    value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_add_up_and_a_label_cannot_break_out_of_its_quotes() {
        let mut out = Exposition::default();
        out.family("wait", Kind::Histogram, "Help.");
        out.histogram(&[("a", "\\\"\n")], &[0.5], &[2, 1], 4.5);
        let expected = r#"# HELP wait Help.
# TYPE wait histogram
wait_bucket{a="\\\"\n",le="0.5"} 2
wait_bucket{a="\\\"\n",le="+Inf"} 3
wait_sum{a="\\\"\n"} 4.5
wait_count{a="\\\"\n"} 3
"#;
        assert_eq!(out.finish(), expected);
    }
}

//! One scrape's samples, which the `prometheus` crate writes in the text format, version 0.0.4.
//!
//! The crate's registry is not used: the values are read at each scrape from where they are kept.

use prometheus::TextEncoder;
use prometheus::proto::{
    Bucket, Counter, Gauge, Histogram, LabelPair, Metric, MetricFamily, MetricType,
};

/// A sample's labels, as names and values.
pub(crate) type Labels<'a> = [(&'a str, &'a str)];

/// The metric families of one scrape, in the order in which they are written.
#[derive(Default)]
pub(crate) struct Exposition(Vec<MetricFamily>);

/// A metric family that is being given its samples.
pub(crate) struct Family<'a>(&'a mut MetricFamily);

impl Exposition {
    /// Adds a family that has no samples yet.
    pub(crate) fn family(&mut self, name: &str, kind: MetricType, help: &str) -> Family<'_> {
        let family = self.0.push_mut(MetricFamily::default());
        family.set_name(name.to_owned());
        family.set_field_type(kind);
        family.set_help(help.to_owned());
        Family(family)
    }

    /// Writes the families that have samples; the encoder refuses an empty one.
    pub(crate) fn encode(mut self) -> prometheus::Result<String> {
        self.0.retain(|family| !family.get_metric().is_empty());
        TextEncoder.encode_to_string(&self.0)
    }
}

impl Family<'_> {
    /// Adds a sample to a family of counters or of gauges.
    pub(crate) fn sample(&mut self, labels: &Labels<'_>, value: f64) {
        if self.0.get_field_type() == MetricType::COUNTER {
            let mut counter = Counter::default();
            counter.set_value(value);
            self.metric(labels).set_counter(counter);
        } else {
            let mut gauge = Gauge::default();
            gauge.set_value(value);
            self.metric(labels).set_gauge(gauge);
        }
    }

    /// Adds a histogram. `counts` has an entry for each bound, and one for the values above them all.
    pub(crate) fn histogram(
        &mut self,
        labels: &Labels<'_>,
        bounds: &[f64],
        counts: &[u64],
        sum: f64,
    ) {
        let mut cumulative = 0;
        let buckets = bounds.iter().zip(counts).map(|(&bound, count)| {
            cumulative += count;
            let mut bucket = Bucket::default();
            bucket.set_upper_bound(bound);
            bucket.set_cumulative_count(cumulative);
            bucket
        });
        let mut histogram = Histogram::default();
        histogram.set_bucket(buckets.collect());
        histogram.set_sample_count(counts.iter().sum());
        histogram.set_sample_sum(sum);
        self.metric(labels).set_histogram(histogram);
    }

    fn metric(&mut self, labels: &Labels<'_>) -> &mut Metric {
        let pairs = labels.iter().map(|&(name, value)| {
            let mut pair = LabelPair::default();
            pair.set_name(name.to_owned());
            pair.set_value(value.to_owned());
            pair
        });
        self.0.mut_metric().push_mut(Metric::from_label(pairs.collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_add_up_and_a_label_cannot_break_out_of_its_quotes() {
        let mut out = Exposition::default();
        out.family("wait", MetricType::HISTOGRAM, "Help.").histogram(
            &[("a", "\\\"\n")],
            &[0.5],
            &[2, 1],
            4.5,
        );
        let expected = r#"# HELP wait Help.
# TYPE wait histogram
wait_bucket{a="\\\"\n",le="0.5"} 2
wait_bucket{a="\\\"\n",le="+Inf"} 3
wait_sum{a="\\\"\n"} 4.5
wait_count{a="\\\"\n"} 3
"#;
        assert_eq!(out.encode().unwrap(), expected);
    }
}

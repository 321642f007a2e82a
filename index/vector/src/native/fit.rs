//! What codes take from a sample of the data: its centre, and whether it needs finer ones than usual.

use std::sync::Arc;

use super::codes::Codes;
use super::layout::CodeLayout;
use crate::floats;
use crate::format::VectorFormat;

/// How many times the squared residuals may grow before a new centre is worth a new graph.
const OFF_CENTRE: f64 = 2.0;

/// How many vectors of a sample have their nearest neighbour in it looked for.
const PROBES: usize = 16;

/// Codes are too coarse if their error between neighbours in a sample is this share of what a walk
/// can bear. Neighbours among all the rows are nearer still.
const COARSE: f64 = 0.7;

pub(super) struct Fit {
    pub(super) layout: CodeLayout,
    pub(super) centre: Arc<[f32]>,
}

impl Fit {
    /// `None` if the format has no codes.
    pub(super) fn to(sample: &[Vec<f32>], format: &VectorFormat) -> Option<Self> {
        let usual = Self { layout: CodeLayout::of(format)?, centre: centre_of(sample, format) };
        let finer = usual.layout.finer(format).filter(|_| usual.coarseness(sample) > COARSE);
        Some(Self { layout: finer.unwrap_or(usual.layout), ..usual })
    }

    /// Whether a fit to this sample would make much better codes than these.
    pub(super) fn would_improve(codes: &Codes, sample: &[Vec<f32>]) -> bool {
        let Some(new) = Self::to(sample, &codes.format) else { return false };
        let old = Self { layout: codes.layout, centre: codes.centre.clone() };
        old.spread(sample) > OFF_CENTRE * new.spread(sample)
            || new.layout.words() > old.layout.words() && old.coarseness(sample) > 1.0
    }

    /// The typical squared residual, which an estimate's variance goes with.
    fn spread(&self, sample: &[Vec<f32>]) -> f64 {
        median(sample.iter().map(|vector| floats::squared_distance(vector, &self.centre)))
    }

    /// The typical error between neighbours in a sample, as a share of what a walk can bear.
    fn coarseness(&self, sample: &[Vec<f32>]) -> f64 {
        let gap = |probe: &Vec<f32>| {
            let gaps = sample.iter().map(|other| floats::squared_distance(probe, other));
            gaps.filter(|gap| *gap > 0.0).fold(f64::INFINITY, f64::min)
        };
        let probes = sample.iter().step_by(sample.len().div_ceil(PROBES).max(1));
        let ratio = (self.spread(sample) / median(probes.map(gap))).sqrt();
        self.layout.relative_error(ratio) / self.layout.max_relative_error()
    }
}

/// The mean of the vectors, less any so long that they would drag it away from the others.
fn centre_of(sample: &[Vec<f32>], format: &VectorFormat) -> Arc<[f32]> {
    let squared = |vector: &Vec<f32>| floats::dot(vector, vector);
    let max = 16.0 * median(sample.iter().map(squared));
    let inliers: Vec<_> = sample.iter().filter(|vector| squared(vector) <= max).collect();
    let sum = |i: usize| inliers.iter().map(|vector| f64::from(vector[i])).sum::<f64>();
    (0..format.dimensions).map(|i| floats::finite(sum(i) / inliers.len().max(1) as f64)).collect()
}

/// Zero if there are no values.
fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut all: Vec<_> = values.collect();
    all.sort_unstable_by(f64::total_cmp);
    all.get(all.len() / 2).copied().unwrap_or(0.0)
}

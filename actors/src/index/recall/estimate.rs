//! The mean recall of a sample of searches, and how far off it may be.

/// Standard errors on each side of a mean that hold the truth 19 times in 20.
const CONFIDENCE_95: f64 = 1.96;

/// The mean recall of a sample of searches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RecallEstimate {
    /// The mean share of true neighbours found.
    pub mean: f64,
    /// How many searches it is the mean of.
    pub samples: usize,
    standard_error: f64,
    /// By how much the mean may be too high because true neighbours were left unread.
    doubt: f64,
}

impl RecallEstimate {
    /// Recall is skewed, so the mean of fewer searches is too far from normal to be given a margin.
    pub const FEWEST_SAMPLES: usize = 30;

    /// The estimate from each search's recall, if there is any.
    pub fn of(recalls: impl IntoIterator<Item = f64>) -> Option<Self> {
        let (samples, sum, squares) = (recalls.into_iter())
            .fold((0, 0.0, 0.0), |(count, sum, squares), it| {
                (count + 1, sum + it, squares + it * it)
            });
        let count = samples as f64;
        // Searches that miss most of their neighbours are rare, so a sample may well have none. One
        // is allowed for, or a run of perfect searches would claim to have no error at all.
        let deviations = squares - sum * sum / count + 1.0;
        let standard_error = deviations.sqrt() / count;
        (samples > 0).then_some(Self { mean: sum / count, samples, standard_error, doubt: 0.0 })
    }

    /// Half the width of the mean's 95% confidence interval, unless there are too few samples.
    pub fn margin(&self) -> Option<f64> {
        let margin = CONFIDENCE_95 * self.standard_error + self.doubt;
        (self.samples >= Self::FEWEST_SAMPLES).then_some(margin)
    }

    /// The standard error of the mean.
    pub fn standard_error(&self) -> f64 {
        self.standard_error
    }

    pub(super) fn doubted_by(self, doubt: f64) -> Self {
        Self { doubt, ..self }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn a_few_searches_have_no_margin_and_perfect_ones_still_have_some() {
        let perfect = |count| RecallEstimate::of(vec![1.0; count]);
        assert_eq!(perfect(0), None);
        assert_eq!(perfect(29).unwrap().margin(), None);
        assert!((0.06..0.07).contains(&perfect(30).unwrap().margin().unwrap()));
    }

    #[test]
    fn the_margin_holds_the_truth_though_bad_searches_are_rare() {
        let mut random = StdRng::seed_from_u64(1);
        for samples in [30, 100, 400] {
            let holds = |_: &_| {
                let recall = |_| if random.random_bool(0.03) { 0.2 } else { 1.0 };
                let estimate = RecallEstimate::of((0..samples).map(recall)).unwrap();
                (estimate.mean - 0.976).abs() <= estimate.margin().unwrap()
            };
            assert!((0..400).filter(holds).count() >= 372, "{samples} samples");
        }
    }
}

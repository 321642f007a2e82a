//! Choosing the narrowest beam that reaches a target recall. Pure and synchronous.
//!
//! Each sampled search gives its recall at every beam of a ladder, so the choice is read off the
//! mean curve. It is no feedback loop, and has nothing to oscillate.

use std::collections::VecDeque;

use super::estimate::RecallEstimate;

/// The beams at which each sample is repeated. The last is the widest that an index may have.
///
/// The usual limits are among them. No beam is narrower than its search's limit, so the curve bends
/// there, and a line drawn across that bend would choose too narrow a beam.
pub(super) const LADDER: [usize; 23] = [
    1, 2, 3, 5, 7, 10, 14, 20, 28, 37, 50, 70, 100, 140, 200, 300, 500, 700, 1000, 1400, 2000,
    3000, 4096,
];

/// One search's recall at each beam of the [`LADDER`].
pub(super) type Curve = [f32; LADDER.len()];

/// This many searches put the standard error at about 0.004, where recall is 0.95.
const WINDOW: usize = 1000;

/// With fewer searches, the choice can be off by more than 0.01.
const SETTLED: usize = 400;

/// How many of the latest searches are compared with the earlier ones: few to notice a great shift
/// soon, and many to notice a slight one.
const SHIFT_SPANS: [usize; 5] = [32, 64, 128, 256, 500];

/// The test is repeated at every sample, so it asks for many standard errors.
const SHIFT_SIGMAS: f64 = 4.5;

pub(super) struct Tuner {
    target: f64,
    /// The latest curves, each with its mean, which says how easy the search was.
    window: VecDeque<(Curve, f64)>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Choice {
    pub(super) beam: usize,
    /// The recall of the widest beam, if that surely falls short of the target.
    pub(super) shortfall: Option<f64>,
}

impl Tuner {
    pub(super) fn new(target: f64) -> Self {
        Self { target, window: VecDeque::new() }
    }

    pub(super) fn is_settled(&self) -> bool {
        self.window.len() >= SETTLED
    }

    pub(super) fn add(&mut self, curve: Curve) {
        let ease = f64::from(curve.iter().sum::<f32>()) / curve.len() as f64;
        self.window.push_back((curve, ease));
        self.window.drain(..self.window.len().saturating_sub(WINDOW));
        if self.has_shifted() {
            // The latest go too: they were singled out for being unusual, so they are no fair sample.
            self.window.clear();
        }
    }

    /// `None` while there are too few searches to go by.
    pub(super) fn choose(&self) -> Option<Choice> {
        let at = |rung: usize| RecallEstimate::of(self.window.iter().map(|it| it.0[rung].into()));
        let widest = at(LADDER.len() - 1)?;
        let shortfall = (widest.mean + widest.margin()? < self.target).then_some(widest.mean);
        // The last thousandths before the curve's end take beams many times as wide.
        let worthwhile = widest.mean - (1.0 - self.target) / 10.0;
        let most = if widest.mean < self.target { worthwhile } else { worthwhile.max(self.target) };

        let mut below = None;
        for (rung, &beam) in LADDER.iter().enumerate() {
            let here = at(rung)?;
            // Falling short is worse than going over, so it aims above the target by its own error.
            let excess = here.mean - (self.target + here.standard_error()).min(most);
            if excess >= 0.0 {
                let beam = below.map_or(beam, |below| interpolate(below, (beam, excess)));
                return Some(Choice { beam, shortfall });
            }
            below = Some((beam, excess));
        }
        None
    }

    /// Whether the latest searches are easier or harder than chance explains.
    fn has_shifted(&self) -> bool {
        let (count, eases) = (self.window.len(), self.window.iter().map(|(_, ease)| *ease));
        let mean = eases.clone().sum::<f64>() / count as f64;
        let variance = eases.clone().map(|ease| (ease - mean).powi(2)).sum::<f64>() / count as f64;
        SHIFT_SPANS.into_iter().filter(|span| 2 * span <= count).any(|span| {
            let latest = eases.clone().rev().take(span).sum::<f64>() / span as f64;
            // The variance of the mean of so many, drawn from the window without replacement.
            let of_mean = variance * (1.0 / span as f64 - 1.0 / count as f64);
            (latest - mean).abs() > SHIFT_SIGMAS * of_mean.sqrt() + 1e-6
        })
    }
}

/// The beam at which the excess of recall is zero. Recall grows about evenly with its logarithm.
fn interpolate((narrow, lack): (usize, f64), (wide, excess): (usize, f64)) -> usize {
    let share = lack / (lack - excess);
    (narrow as f64 * (wide as f64 / narrow as f64).powf(share)).round() as usize
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    /// Searches for ten rows. Each row is found from some beam on, or with `1 - ceiling` never.
    #[derive(Clone, Copy)]
    struct Traffic {
        hardness: f64,
        ceiling: f64,
    }

    impl Traffic {
        fn recall(self, beam: usize) -> f64 {
            self.ceiling * beam as f64 / (beam as f64 + self.hardness)
        }

        fn feed(self, tuner: &mut Tuner, searches: usize, random: &mut StdRng) -> Choice {
            for _ in 0..searches {
                let rows: [f64; 10] = random.random();
                let found = |beam| rows.iter().filter(|row| **row < self.recall(beam)).count();
                tuner.add(LADDER.map(|beam| found(beam) as f32 / 10.0));
            }
            tuner.choose().unwrap()
        }
    }

    const EASY: Traffic = Traffic { hardness: 2.0, ceiling: 1.0 };
    const HARD: Traffic = Traffic { hardness: 8.0, ceiling: 1.0 };

    #[test]
    fn the_beam_reaches_the_target_and_follows_a_shift_either_way() {
        let random = &mut StdRng::seed_from_u64(1);
        for target in [0.8, 0.95, 0.99] {
            let mut tuner = Tuner::new(target);
            // Half a window follows each shift, so the earlier searches must have been forgotten.
            for traffic in [EASY, HARD, EASY] {
                let Choice { beam, shortfall } = traffic.feed(&mut tuner, 500, random);
                let excess = traffic.recall(beam) - target;
                assert!((-0.01..0.02).contains(&excess), "{target}: {excess:+} at {beam}");
                assert_eq!(shortfall, None);
            }
        }
    }

    #[test]
    fn steady_searches_are_not_taken_for_a_shift() {
        let (mut tuner, random) = (Tuner::new(0.95), &mut StdRng::seed_from_u64(2));
        HARD.feed(&mut tuner, SETTLED, random);
        for _ in 0..20 {
            HARD.feed(&mut tuner, 100, random);
            assert!(tuner.is_settled());
        }
    }

    #[test]
    fn a_target_out_of_reach_is_reported_and_wastes_no_beam() {
        let (mut tuner, random) = (Tuner::new(0.95), &mut StdRng::seed_from_u64(3));
        assert!(tuner.choose().is_none());
        let choice = Traffic { ceiling: 0.6, ..EASY }.feed(&mut tuner, 300, random);
        assert!((0.57..0.63).contains(&choice.shortfall.unwrap()), "{choice:?}");
        assert!(choice.beam < 512, "{choice:?}");
    }
}

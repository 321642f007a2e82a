//! How a code lies in its row: whole cache lines of levels, and two factors in the last eight bytes.
//!
//! A walk waits for lines, so a code takes as few as its dimensions allow, and fills them. It then
//! has more components than its vector, which lessens the error in proportion.

use crate::format::{Storage, VectorFormat};
use crate::kernels::{self, CodeWidth, LINE, Word};

/// Words of factors at the end of a row.
pub(super) const FACTORS: usize = 2;

/// The components in a run of the last line, where the factors leave less room.
const SHORT_RUN: usize = 64 - FACTORS * size_of::<Word>();

/// The sizes of one index's codes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct CodeLayout {
    pub(super) width: CodeWidth,
    lines: usize,
}

impl CodeLayout {
    /// The usual layout of the codes for a format, or `None` where a code would not be much smaller
    /// than its vector.
    pub(super) fn of(format: &VectorFormat) -> Option<Self> {
        let at = |width| Self::at(format, width);
        // An estimate's error falls with the root of the components, so many need few bits each.
        let usual = match at(CodeWidth::FourBits) {
            four if at(CodeWidth::SevenBits).lines == four.lines => at(CodeWidth::SevenBits),
            four if four.lines <= 2 => four,
            _ => at(CodeWidth::TwoBits),
        };
        match (format.storage, at(CodeWidth::OneBit)) {
            (Storage::Nowhere, one) => Some(one),
            (Storage::Disk { is_lean: true, .. }, one) if one.lines < usual.lines => Some(one),
            _ => usual.if_worth_it(format),
        }
    }

    /// The layout for data that this one is too coarse for. It is longer, by which a snapshot tells
    /// them apart. One bit is only ever had to save memory.
    pub(super) fn finer(self, format: &VectorFormat) -> Option<Self> {
        let width = match self.width {
            CodeWidth::TwoBits => CodeWidth::FourBits,
            CodeWidth::FourBits => CodeWidth::SevenBits,
            CodeWidth::OneBit | CodeWidth::SevenBits => return None,
        };
        let is_lean = matches!(format.storage, Storage::Disk { is_lean: true, .. });
        Self::at(format, width).if_worth_it(format).filter(|it| it.lines > self.lines && !is_lean)
    }

    fn at(format: &VectorFormat, width: CodeWidth) -> Self {
        let bytes = format.dimensions.div_ceil(width.per_byte()) + 64 - SHORT_RUN;
        Self { width, lines: bytes.div_ceil(64) }
    }

    fn if_worth_it(self, format: &VectorFormat) -> Option<Self> {
        let is_smaller = format.words() >= 2 * LINE && 3 * self.words() <= 2 * format.words();
        (is_smaller && !format.is_signs()).then_some(self)
    }

    /// Words in a code and its factors.
    pub(super) fn words(self) -> usize {
        self.lines * LINE
    }

    /// How many numbers a rotated vector has: at least its dimensions, and a multiple of eight.
    pub(super) fn components(self) -> usize {
        (self.lines * 64 - 64 + SHORT_RUN) * self.width.per_byte()
    }

    /// How many runs of 64 the kernels read. Those of the last line end in eight that are no levels.
    pub(super) fn runs(self) -> usize {
        self.lines * self.width.per_byte()
    }

    /// The components of each run.
    #[inline(always)]
    pub(super) fn in_runs<T>(self, components: &[T]) -> impl Iterator<Item = &[T]> {
        let (whole, last) = components.split_at((self.lines - 1) * 64 * self.width.per_byte());
        whole.chunks_exact(64).chain(last.chunks_exact(SHORT_RUN))
    }

    /// A row with these levels, whose factors are zero.
    #[inline(always)]
    pub(super) fn pack(self, levels: &[u8]) -> Box<[Word]> {
        let (per_byte, mut lines) = (self.width.per_byte(), vec![[0; 64]; self.lines]);
        for (number, run) in self.in_runs(levels).enumerate() {
            for (byte, level) in lines[number / per_byte].iter_mut().zip(run) {
                *byte |= level << (number % per_byte * 8 / per_byte);
            }
        }
        let words = lines.as_flattened().as_chunks().0;
        words.iter().map(|four| Word::new(u32::from_le_bytes(*four))).collect()
    }

    /// Fills the runs with twice each level's distance from the middle, and with zeros for the factors.
    #[inline(always)]
    pub(super) fn unpack(self, row: &[Word], runs: &mut [[i8; 64]]) {
        let (top, per_byte) = (self.top_level(), self.width.per_byte());
        for (runs, line) in runs.chunks_mut(per_byte).zip(row.as_chunks::<LINE>().0) {
            let words = kernels::load_line(line);
            for (number, run) in runs.iter_mut().enumerate() {
                let shifted = words.map(|word| (word >> (number * 8 / per_byte)).to_le_bytes());
                for (out, byte) in run.iter_mut().zip(shifted.as_flattened()) {
                    *out = (2 * (byte & top)).wrapping_sub(top).cast_signed();
                }
            }
        }
        runs.iter_mut().rev().take(per_byte).for_each(|run| run[SHORT_RUN..].fill(0));
    }

    pub(super) fn top_level(self) -> u8 {
        kernels::top_level(self.width.per_byte())
    }

    /// A walk gives up codes for vectors once their error is this share of the distances. The more
    /// they save over the vectors, the more recall they may cost. The values are our own tuning.
    pub(super) fn max_relative_error(self) -> f64 {
        match self.width {
            CodeWidth::OneBit => 0.12,
            CodeWidth::TwoBits => 0.08,
            CodeWidth::FourBits => 0.05,
            CodeWidth::SevenBits => 0.02,
        }
    }

    /// The usual error of an estimate, as a share of the squared distance, where the residual is so
    /// many times as long as that distance.
    pub(super) fn relative_error(self, ratio: f64) -> f64 {
        let error = f64::from(self.step_and_error().1);
        2.0 * ratio * (error / (1.0 - error) / self.components() as f64).sqrt()
    }

    /// The step of the uniform quantizer that rounds a standard normal number with the least
    /// squared error, and that error. Both are from Max, "Quantizing for minimum distortion" (IRE
    /// Transactions on Information Theory, 1960).
    pub(super) fn step_and_error(self) -> (f32, f32) {
        match self.width {
            CodeWidth::OneBit => (1.596, 0.363),
            CodeWidth::TwoBits => (0.996, 0.119),
            CodeWidth::FourBits => (0.335, 0.012),
            CodeWidth::SevenBits => (0.057, 0.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use pilotfish_model::IndexOptions;

    use super::*;
    use crate::Kernels;

    #[test]
    fn a_code_has_room_for_its_dimensions_and_gives_its_levels_back() {
        for dimensions in
            (31..500).step_by(7).chain([56, 57, 112, 113, 240, 241, 448, 449, 480, 481, 16_000])
        {
            for storage in [Storage::Memory, Storage::Nowhere] {
                let mut format =
                    VectorFormat::new(&IndexOptions::new(dimensions), Kernels::PORTABLE);
                format.storage = storage;
                let Some(layout) = CodeLayout::of(&format) else { panic!("{dimensions}") };
                assert!(layout.components() >= dimensions && layout.components().is_multiple_of(8));
                assert!(layout.finer(&format).is_none_or(|it| it.words() > layout.words()));
                let top = layout.top_level();
                let levels =
                    Vec::from_iter((0..layout.components()).map(|i| (i * i / 7) as u8 & top));
                let (row, mut runs) = (layout.pack(&levels), vec![[1; 64]; layout.runs()]);
                assert!(row[row.len() - FACTORS..].iter().all(|it| kernels::float(it) == 0.0));
                layout.unpack(&row, &mut runs);
                let found =
                    runs.as_flattened().iter().filter(|it| **it != 0).map(|it| i16::from(*it));
                assert!(found.eq(levels.iter().map(|it| 2 * i16::from(*it) - i16::from(top))));
            }
        }
    }
}

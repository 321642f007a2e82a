//! Dot products of a query with codes, four at a time, in loops that are compiled for each layout.

use super::chunks::View;
use super::codes::Codes;
use crate::kernels::{CodeWidth, Kernels, LINE, Line};
use crate::node::Node;

/// A loop over codes. It is a trait because a closure cannot be generic.
pub(super) trait Pass {
    type Output;

    fn run<const PER_BYTE: usize>(self, reader: Reader<'_, PER_BYTE>) -> Self::Output;
}

/// Multiplies a query with the lines of codes that come after the `skipped` ones.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a, const PER_BYTE: usize> {
    pub(super) kernels: Kernels,
    query: &'a [[[i8; 64]; PER_BYTE]],
    rows: View<'a>,
    /// How many lines of each code it passes over.
    skipped: usize,
}

/// Runs a pass with the runs of a query, for all but the first `skipped` lines of the codes.
#[inline(always)]
pub(super) fn read<P: Pass>(
    codes: &Codes,
    runs: &[[i8; 64]],
    skipped: usize,
    pass: P,
) -> P::Output {
    let rows = codes.rows.view();
    codes.format.kernels.specialised(
        #[inline(always)]
        |kernels| match codes.layout.width {
            CodeWidth::OneBit => unrolled::<8, P>(kernels, rows, (runs, skipped), pass),
            CodeWidth::TwoBits => unrolled::<4, P>(kernels, rows, (runs, skipped), pass),
            CodeWidth::FourBits => unrolled::<2, P>(kernels, rows, (runs, skipped), pass),
            CodeWidth::SevenBits => unrolled::<1, P>(kernels, rows, (runs, skipped), pass),
        },
    )
}

/// Gives codes of two lines a loop of their own, since counting so few would be much of the work.
#[inline(always)]
fn unrolled<const PER_BYTE: usize, P: Pass>(
    kernels: Kernels,
    rows: View<'_>,
    (runs, skipped): (&[[i8; 64]], usize),
    pass: P,
) -> P::Output {
    let query = runs.as_chunks::<PER_BYTE>().0;
    let reader = |lines: usize, skipped: usize| {
        let rows = rows.of_width(lines * LINE);
        Reader { kernels, query: &query[skipped..lines], rows, skipped }
    };
    match (query.len(), skipped) {
        (2, 0) => pass.run(reader(2, 0)),
        (2, 1) => pass.run(reader(2, 1)),
        (lines, _) => pass.run(reader(lines, skipped)),
    }
}

impl<'a, const PER_BYTE: usize> Reader<'a, PER_BYTE> {
    /// The dot products of four nodes, and the lines that end in their factors. Meanwhile it
    /// prefetches what it would read of the `next`.
    #[inline(always)]
    pub(super) fn dots(self, four: [Node; 4], next: [Node; 4]) -> ([i32; 4], [&'a Line; 4]) {
        let last = self.query.len().checked_sub(1).expect("a code has a line");
        let lines = |node: Node| -> &[Line] {
            &self.rows.row(node.row()).as_chunks().0[self.skipped..][..self.query.len()]
        };
        let start =
            |node: Node| self.rows.address(node.row()).cast::<Line>().wrapping_add(self.skipped);
        // `map` would not be inlined, and so not compiled for the kernels' instruction set.
        let codes = [lines(four[0]), lines(four[1]), lines(four[2]), lines(four[3])];
        let next = [start(next[0]), start(next[1]), start(next[2]), start(next[3])];
        let dots = self.kernels.dots(self.query, codes, next);
        (dots, [&codes[0][last], &codes[1][last], &codes[2][last], &codes[3][last]])
    }
}

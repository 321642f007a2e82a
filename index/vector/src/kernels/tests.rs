//! Every kernel that this CPU runs, against the definition of what it computes.

use half::{bf16, f16};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::*;
use crate::node::Node;

fn words(bytes: &[u8]) -> Vec<Word> {
    let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, byte| word << 8 | u32::from(*byte));
    bytes.chunks(4).map(word).map(Word::new).collect()
}

#[test]
fn code_dots_are_exact_even_at_the_extremes() {
    let mut random = StdRng::seed_from_u64(1);
    for width in [CodeWidth::OneBit, CodeWidth::TwoBits, CodeWidth::FourBits, CodeWidth::SevenBits]
    {
        let per_byte = width.per_byte();
        for case in 0..200 {
            let blocks = if case < 2 { 125 } else { random.random_range(1..14) };
            let query: Vec<i8> = (0..blocks * 64 * per_byte)
                .map(|_| [127, -127].get(case).copied().unwrap_or(random.random_range(-127..=127)))
                .collect();
            let codes: [Vec<u8>; 4] = std::array::from_fn(|code| {
                (0..blocks * 64).map(|_| if code == 0 { 0xff } else { random.random() }).collect()
            });
            let expected = codes.each_ref().map(|code| {
                let level = |i: usize| {
                    let byte = code[i / (64 * per_byte) * 64 + i % 64];
                    let run = i / 64 % per_byte;
                    ((byte >> (run * 8 / per_byte)) & top_level(per_byte)) << lift(per_byte, run)
                };
                (0..query.len()).map(|i| i32::from(level(i)) * i32::from(query[i])).sum::<i32>()
            });
            let codes = codes.map(|code| words(&code));
            for kernels in Kernels::available() {
                let found = kernels.code_dots(width, &query, codes.each_ref().map(Vec::as_slice));
                assert_eq!(found, expected, "{kernels:?}, {width:?}, case {case}");
            }
        }
    }
}

/// A random element's bytes and value.
fn element_of(element: Element, random: &mut StdRng) -> (Vec<u8>, f32) {
    let value = random.random_range(-2.0..2.0_f32);
    let (half, brain, byte) = (f16::from_f32(value), bf16::from_f32(value), random.random::<u8>());
    match element {
        Element::F32 => (value.to_le_bytes().into(), value),
        Element::F16 => (half.to_le_bytes().into(), half.to_f32()),
        Element::Bf16 => (brain.to_le_bytes().into(), brain.to_f32()),
        Element::U8 => (vec![byte], byte.into()),
    }
}

#[test]
fn comparisons_agree_with_double_precision_at_every_length() {
    let mut random = StdRng::seed_from_u64(2);
    for element in [Element::F32, Element::F16, Element::Bf16, Element::U8] {
        for length in (1..200).chain([384, 1537, 16_000]) {
            let query: Vec<f32> = (0..length).map(|_| random.random_range(-2.0..2.0)).collect();
            let (bytes, values): (Vec<_>, Vec<_>) =
                (0..length).map(|_| element_of(element, &mut random)).unzip();
            let (gain, offset) = if element == Element::U8 { (0.02, -99.5) } else { (0.7, 0.0) };
            let stored = Stored { element, words: &words(&bytes.concat()), gain, offset };
            let pairs = || {
                let held = values.iter().map(|value| f64::from(gain * (value + offset)));
                query.iter().map(|asked| f64::from(*asked)).zip(held)
            };
            let dot: f64 = pairs().map(|(a, b)| a * b).sum();
            let squared: f64 = pairs().map(|(a, b)| (a - b).powi(2)).sum();
            for kernels in Kernels::available() {
                let errors = [
                    f64::from(kernels.compare::<true>(&query, stored)) - dot,
                    f64::from(kernels.compare::<false>(&query, stored)) - squared,
                ];
                let close = errors.iter().all(|error| error.abs() < 1e-5 * f64::from(length));
                assert!(close, "{kernels:?}, {element:?}, length {length}: {errors:?}");
            }
        }
    }
}

#[test]
fn keys_are_inserted_as_in_a_sorted_vector() {
    let mut random = StdRng::seed_from_u64(4);
    for kernels in Kernels::available() {
        for length in [1, 2, 10, 11, 25] {
            let mut blocks = vec![[u64::MAX; 8]; length];
            let mut expected = blocks.concat();
            for _ in 0..length * 20 {
                let key = random.random_range(0..200) << 56 | random.random_range(0..2);
                let position = expected.partition_point(|other| *other <= key);
                if position < expected.len() {
                    assert_eq!(kernels.insert(&mut blocks, key), position, "{kernels:?}");
                    expected.insert(position, key);
                    expected.pop();
                }
                assert_eq!(blocks.concat(), expected, "{kernels:?}");
                let even: u32 = (0..8).filter(|at| expected[*at] % 2 == 0).map(|at| 1 << at).sum();
                assert_eq!(kernels.even_keys(&blocks[0]), even, "{kernels:?}");
            }
        }
    }
}

#[test]
fn a_word_is_found_at_any_position_of_any_length() {
    for (kernels, length) in
        Kernels::available().into_iter().flat_map(|it| (0..40).map(move |n| (it, n)))
    {
        let words: Vec<_> = (0..length).map(Word::new).collect();
        assert!((0..45).all(|value| kernels.contains(&words, value) == (value < length)));
    }
}

#[test]
fn distances_follow_their_formula_at_any_magnitude_and_keep_their_nodes() {
    let mut random = StdRng::seed_from_u64(5);
    for case in 0..600 {
        let size = [1e-30, 1.0, 1e30][case % 3];
        let mut draw = |size: f64| size * random.random_range(-1.0..1.0);
        let [constant, linear, square, shift, slope] =
            [size * size, size, 1.0, size, size / 1e4].map(&mut draw);
        let coefficients = Coefficients { constant, linear, square, shift, slope };
        let factors = [0, 1, 2, 3].map(|i| {
            [draw(size), if i == case % 7 { 0.0 } else { draw(size).abs() }].map(|it| it as f32)
        });
        let (dots, bound) = ([0; 4].map(|_| draw(3e4) as i32), Distance::of(draw(size * size)));
        let lines = factors.map(|factors| {
            let bits =
                |at: usize| at.checked_sub(LINE - 2).map_or(u32::MAX, |it| factors[it].to_bits());
            std::array::from_fn(|at| Word::new(bits(at)))
        });
        for kernels in Kernels::available() {
            let mut four = [7, 8, 9, 10].map(|node| Candidate::unmeasured(Node(node)));
            let nearer =
                kernels.distances(&coefficients, (dots, lines.each_ref()), bound, &mut four);
            let within = kernels.within(&coefficients, (dots, lines.each_ref()), bound.score());
            assert_eq!(within, nearer, "{kernels:?}, case {case}");
            for (i, Candidate { node, distance }) in four.into_iter().enumerate() {
                let [base, rescale] = factors[i].map(f64::from);
                let own = constant + linear * base + square * base * base;
                let score = own + rescale * (shift - slope * f64::from(dots[i]));
                let expected = if rescale == 0.0 { Distance::EMPTY } else { Distance::of(score) };
                assert!(distance.0.abs_diff(expected.0) <= 1, "{kernels:?}, case {case}");
                assert_eq!((node.row(), nearer >> i & 1 == 1), (7 + i, distance < bound));
            }
        }
    }
}

#[test]
fn hamming_counts_the_bits_that_differ() {
    let mut random = StdRng::seed_from_u64(3);
    for length in 1..70 {
        let query: Vec<u32> = (0..length).map(|_| random.random()).collect();
        let flips: Vec<u32> = (0..length).map(|_| random.random_range(0..32)).collect();
        let flipped = query.iter().zip(&flips).map(|(word, flips)| word ^ ((1 << flips) - 1));
        let stored: Vec<Word> = flipped.map(Word::new).collect();
        for kernels in Kernels::available() {
            assert_eq!(kernels.hamming(&query, &stored), flips.iter().sum::<u32>(), "{kernels:?}");
        }
    }
}

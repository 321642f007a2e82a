//! The rows that `make.py` wrote to each of its tables, worked out again from their ids.

pub(crate) struct Row {
    pub(crate) id: i32,
    pub(crate) vector: Vec<f32>,
}

/// Those of a table's first `written` rows that were not deleted, and have a vector.
pub(crate) fn rows(written: i32, dimensions: usize) -> Vec<Row> {
    let ids = (0..written).filter(|id| id % 10 != 3 && id % 100 != 9);
    ids.map(|id| Row { id, vector: vector(id, dimensions) }).collect()
}

/// Near a space of eight dimensions, so that a row has clear neighbours.
pub(crate) fn vector(id: i32, dimensions: usize) -> Vec<f32> {
    let component = |at| {
        let shared: i32 = (0..8).map(|axis| draw(id, axis) * draw(10_000 + axis, at)).sum();
        (shared + 4 * draw(id, 8 + at)) as f32 / 1024.0
    };
    (0..dimensions as i32).map(component).collect()
}

/// An odd number from -15 to 15.
fn draw(a: i32, b: i32) -> i32 {
    let mixed = ((a * 65_537 + b + 1) as u32).wrapping_mul(0x9E37_79B1);
    let mixed = (mixed ^ mixed >> 15).wrapping_mul(0x85EB_CA6B);
    2 * (mixed >> 28) as i32 - 15
}

impl Row {
    /// The value of any column but the vector's.
    pub(crate) fn get(&self, column: &str) -> serde_json::Value {
        let id = self.id as usize;
        match column {
            "tenant" => (id % 32).into(),
            "id" => id.into(),
            "region" => ["north", "south", "east"][id % 32 % 3].into(),
            "colour" => (!id.is_multiple_of(11)).then_some(["red", "green", "blue"][id % 3]).into(),
            "price" => (id * 37 % 100).into(),
            "shelf" => {
                (id % 50 != 7).then_some(if id.is_multiple_of(4) { 1 + id % 3 } else { 0 }).into()
            }
            _ => panic!("there is no column {column}"),
        }
    }
}

pub(crate) fn dot(left: &[f32], right: &[f32]) -> f32 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

pub(crate) fn cosine(left: &[f32], right: &[f32]) -> f32 {
    dot(left, right) / (dot(left, left) * dot(right, right)).sqrt()
}

/// The share of the `limit` best of `rows` that were found. A row that ties with the last counts.
pub(crate) fn recall(
    found: &[i32],
    rows: &[&Row],
    limit: usize,
    similarity: impl Fn(&[f32]) -> f32,
) -> f64 {
    let mut ranked: Vec<_> = rows.iter().map(|row| (similarity(&row.vector), row.id)).collect();
    ranked.sort_by(|left, right| right.0.total_cmp(&left.0));
    let good = ranked.iter().take_while(|(score, _)| *score >= ranked[limit - 1].0);
    good.filter(|(_, id)| found.contains(id)).count() as f64 / limit as f64
}

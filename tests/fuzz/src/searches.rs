//! A search as JSON and as a frame, followed as far as its rows, and a shard's answer.

use std::sync::LazyLock;

use pilotfish_http_api::wire::fuzzing;
use pilotfish_model::{Edit, Filter, PrimaryKey, Put, RowId};
use pilotfish_store::{Backend, Request, Searcher, route, sort_hits};

use crate::table::{COLUMNS, SAMPLES, definition, sample_values};

/// One row, with every type in its key.
static INDEX: LazyLock<Searcher> = LazyLock::new(|| {
    let searcher = Searcher::new(definition(&COLUMNS).into(), Backend::Native).unwrap();
    let put = Some(Put { values: Vec::new(), vector: Some([1.0, 2.0].into()) });
    searcher.store().apply(Edit { row: RowId(0), key: sample_key(), put }).unwrap();
    searcher
});

fn sample_key() -> PrimaryKey {
    PrimaryKey::new(sample_values().iter().map(Vec::as_slice))
}

pub(crate) fn request(input: &[u8]) -> Option<()> {
    fuzzing::read_request(input).and_then(search)
}

pub(crate) fn frame(input: &[u8]) -> Option<()> {
    fuzzing::read_frame(input).and_then(search)
}

fn search((vector, filter): (Vec<f32>, Option<Filter>)) -> Option<()> {
    let (index, filter) = (INDEX.definition(), filter.unwrap_or_default());
    route(&[index], &filter).ok()?;
    let request = Request { predicate: &filter.bind(index).ok()?, ..Request::new(&vector, 2) };
    let mut hits = Vec::new();
    INDEX.search(&request, &mut hits).ok()?;
    assert!(hits.len() <= 1 && hits.iter().all(|hit| hit.distance.is_finite()), "{hits:?}");
    Some(())
}

pub(crate) fn hits(input: &[u8]) -> Option<()> {
    let index = INDEX.definition();
    let mut hits = fuzzing::read_hits(index, input)?;
    sort_hits(&mut hits, &index.key_columns);
    hits.iter().for_each(|hit| _ = index.key_to_text(&hit.key));
    Some(())
}

/// The members of some searches, less their vectors.
fn members() -> impl Iterator<Item = String> {
    let simple = SAMPLES.iter().zip(["==", "<", ">=", "<=", ">"].iter().cycle()).enumerate().map(
        |(at, ((_, value), operator))| {
            format!(r#"{{"type":"{operator}","lhs":"c{at}","rhs":{value}}}"#)
        },
    );
    let others = [
        r#"{"type":"IN","lhs":"c0","rhs":[7,null,"8"]},{"type":"<","lhs":"c7","rhs":null}"#,
        r#"{"type":"()IN()","lhs":["c1","c2"],"rhs":[["a",1.0],["b",2e3]]}"#,
        r#"{"type":"()>=()","lhs":["c3","c4"],"rhs":[1,2]}"#,
        r#"{"type":">","lhs":{"column":"c0","part":"token"},"rhs":-7}"#,
    ];
    let filtered = simple.chain(others.map(str::to_owned)).map(|restrictions| {
        format!(r#""limit":3,"filter":{{"restrictions":[{restrictions}],"allow_filtering":true}}"#)
    });
    filtered.chain([r#""ef":9,"exact":true,"fresh":false,"pinned":true,"other":[{}]"#.to_owned()])
}

pub(crate) fn requests() -> Vec<Vec<u8>> {
    let vectors = ["[0.25,-1]", "[ 1.1754944E-38 , 0.30000001192092896 ]", "[12345678e-3,-0.0]"];
    let body = |(members, vector)| format!(r#"{{"vector":{vector},{members}}}"#).into();
    members().zip(vectors.iter().cycle()).map(body).collect()
}

pub(crate) fn frames() -> Vec<Vec<u8>> {
    let start = b"\0\0\x03\xe8\0\0\0\0\0\x02ks\0\x04by_v\0\x02\x3f\x80\0\0\x40\0\0\0";
    members().map(|members| [start, format!("{{{members}}}").as_bytes()].concat()).collect()
}

pub(crate) fn lists_of_hits() -> Vec<Vec<u8>> {
    let key = sample_key();
    let row = [&1_f32.to_le_bytes(), &(key.packed().len() as u32).to_le_bytes(), &key.packed()[..]];
    (0..3).map(|count| [&b"PFH1"[..], &row.concat().repeat(count)].concat()).collect()
}

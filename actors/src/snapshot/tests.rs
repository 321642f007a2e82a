use std::sync::{Arc, LazyLock};
use std::time::Duration;

use pilotfish_merge::{Interest, Rows, Subscriber, TargetState};
use pilotfish_model::{
    Action, Change, ColumnId, Embedding, IndexName, Now, PrimaryKey, Rejection, Value,
};
use pilotfish_store::{Request, Searcher};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::*;
use crate::sample::definition;

/// The rows of [`sample`], as version 1 wrote them. It must never be written again.
const VERSION_1: &[u8] = include_bytes!("version-1.snapshot");

const LOG_FROM: Timestamp = Timestamp(1_800_000_000_000_000);
const HEADER: usize = MAGIC.len() + 4;

/// Enough for the index to have a graph.
const ROWS: i32 = 300;

const INDEX: Subscriber = Subscriber(0);
const NOW: Now = Now { wall: Timestamp(LOG_FROM.0 + 1_000_000), moment: Moment(1 << 40) };

fn wanted() -> Wanted<'static> {
    static OWNER: LazyLock<IndexDefinition> = LazyLock::new(definition);
    let (shard, backend) = (Shard::WHOLE, Backend::Native);
    Wanted { owner: &OWNER, indexes: vec![&OWNER], shard, backend, log_start: LOG_FROM }
}

fn subscribed() -> Rows {
    let index = definition();
    let mut rows = Rows::new(index.table_schema().into(), Duration::from_secs(60));
    let values = index.value_columns.iter().cloned().map(Some).collect();
    let interest = Interest::new(&index, values);
    rows.subscribe(INDEX, &interest, Now { wall: LOG_FROM, moment: Moment(1) });
    rows
}

/// The rows and the index of a snapshot, and the time from which the log must be read.
fn open(wanted: &Wanted, file: &[u8]) -> Result<(Rows, Searcher, Timestamp), Unusable> {
    let (Snapshot { store, table }, mut rows) = (read(wanted, NOW.moment, file)?, subscribed());
    rows.import(INDEX, table.rows, &table.value_columns, NOW);
    let (store, _) = store.restore(|row, key| rows.claim(INDEX, row, key)).unwrap();
    rows.end_restoring(&[INDEX]);
    Ok((rows, Searcher::on(Arc::new(store), definition().into()), table.log_from))
}

fn write(rows: &mut Rows, searcher: &Searcher, shard: Shard, out: impl Write) -> io::Result<()> {
    let header = Header::new([&**searcher.definition()].into_iter(), shard, LOG_FROM);
    let (mut out, mut bytes) =
        (header.write(out)?, rows.begin_export(INDEX, &header.value_columns, LOG_FROM).unwrap());
    searcher.store().save(&mut out)?;
    while let Some((more, _)) = rows.export(INDEX, NOW.moment) {
        bytes.extend(more);
    }
    out.write_all(&bytes)?;
    out.finish().map(drop)
}

fn key(id: i32) -> PrimaryKey {
    PrimaryKey::new([&id.to_be_bytes()[..]])
}

fn vector(id: i32) -> Vec<f32> {
    let (sin, cos) = (id as f32 / 100.0).sin_cos();
    vec![cos, sin]
}

/// Row 1 is rejected, 2 waits for a re-read, 3 has a TTL, and 4 is deleted.
fn sample() -> Vec<u8> {
    sample_of(Shard::WHOLE)
}

fn sample_of(shard: Shard) -> Vec<u8> {
    let mut rows = subscribed();
    rows.catch_up(INDEX, Now { wall: LOG_FROM, moment: Moment(2) });
    rows.end_pass(Some(INDEX), NOW);
    let mut apply = |id, action| rows.apply(Change { key: key(id), at: NOW.wall, action }, NOW);
    for id in 0..ROWS {
        let vector =
            Value::Embedding(Embedding::new(if id == 1 { vec![0.0; 2] } else { vector(id) }));
        let colour = Value::Bytes([&b"red"[..], b"green"][id as usize % 2].into());
        let cells = vec![(ColumnId(0), Some(vector)), (ColumnId(1), Some(colour))];
        apply(id, Action::Write { cells, ttl: (id == 3).then_some(90) });
    }
    apply(2, Action::Touch);
    apply(4, Action::DeleteRow);
    let searcher = Searcher::new(definition().into(), Backend::Native).unwrap();
    rows.take_output(INDEX)
        .edits
        .into_iter()
        .for_each(|edit| searcher.store().apply(edit).unwrap());
    let mut file = Vec::new();
    write(&mut rows, &searcher, shard, &mut file).unwrap();
    file
}

fn assert_is_the_sample(file: &[u8]) {
    let (rows, searcher, log_from) = open(&wanted(), file).unwrap();
    assert_eq!((log_from, searcher.store().count()), (LOG_FROM, ROWS as usize - 2));
    assert_eq!(rows.lag(INDEX), None);
    let facts = |id| rows.facts(INDEX, &key(id));
    assert_eq!(facts(1).unwrap().state, TargetState::Rejected(Rejection::Zero));
    assert!(facts(2).unwrap().awaits_read);
    assert_eq!(facts(3).unwrap().expires, Some(LOG_FROM.seconds() + 91));
    assert_eq!(facts(4), None);
    for id in 5..ROWS {
        let colour = [Some([&b"red"[..], b"green"][id as usize % 2].into())];
        let held = searcher.holds(facts(id).unwrap().row.unwrap(), &key(id), &colour, vector(id));
        assert_eq!(held, pilotfish_store::Held::Same);
    }
    let mut hits = Vec::new();
    searcher.search(&Request::new(&vector(200), 1), &mut hits).unwrap();
    assert_eq!(hits[0].key, key(200));
}

#[test]
fn what_is_written_is_read_back() {
    assert_is_the_sample(&sample());
}

#[test]
fn version_1_still_opens() {
    assert_is_the_sample(VERSION_1);
}

#[test]
fn a_snapshot_of_something_else_is_refused_with_the_reason() {
    let file = sample();
    let reason = |wanted: Wanted, file: &[u8]| open(&wanted, file).err().unwrap().to_string();
    let owner = &IndexDefinition { version: None, ..definition() };
    assert!(
        reason(Wanted { owner, indexes: vec![owner], ..wanted() }, &file).contains("earlier index")
    );
    assert!(reason(Wanted { log_start: Timestamp::MAX, ..wanted() }, &file).contains("TTL"));
    assert!(reason(Wanted { backend: Backend::Usearch, ..wanted() }, &file).contains("engine"));
    assert!(reason(wanted(), b"PK\x03\x04 some archive").contains("not a Pilotfish snapshot"));
    assert!(reason(wanted(), b"PILOTFSH\x03\0\0\0").contains("later release"));
}

#[test]
fn a_snapshot_opens_only_for_the_shard_that_wrote_it() {
    let shards = ["0/1", "0/2", "1/2", "1/20"].map(|text| text.parse::<Shard>().unwrap());
    for writer in shards {
        let file = sample_of(writer);
        for shard in shards {
            match open(&Wanted { shard, ..wanted() }, &file[..]) {
                Ok(_) => assert_eq!(shard, writer),
                Err(why) => assert!(shard != writer && matches!(why, Unusable::OtherIndex)),
            }
        }
    }
}

#[test]
fn any_cut_or_changed_byte_is_noticed() {
    let file = sample();
    let mut random = StdRng::seed_from_u64(7);
    let ends = (0..40).chain(file.len() - 20..file.len());
    for at in ends.chain((0..100).map(|_| random.random_range(0..file.len()))) {
        let mut changed = file.clone();
        changed[at] ^= 1 << (at % 8);
        assert!(open(&wanted(), &changed[..]).is_err(), "byte {at} changed");
        assert!(open(&wanted(), &file[..at]).is_err(), "cut at {at}");
    }
}

#[test]
fn a_disk_that_fills_at_any_point_fails_the_write() {
    let file = sample();
    let (mut rows, searcher, _) = open(&wanted(), &file[..]).unwrap();
    let mut write_within = |room| write(&mut rows, &searcher, Shard::WHOLE, &mut vec![0; room][..]);
    for room in [0, HEADER, HEADER + 1, file.len() / 2, file.len() - 1] {
        assert!(write_within(room).is_err(), "{room} bytes were enough");
    }
    write_within(file.len()).unwrap();
}

#[test]
fn damage_under_good_checksums_causes_no_panic() {
    let file = sample();
    let mut contents = Vec::new();
    BlockReader::new(&file[HEADER..]).read_to_end(&mut contents).unwrap();
    let mut random = StdRng::seed_from_u64(7);
    let mut refused = 0;
    for _ in 0..1000 {
        let mut damaged = contents.clone();
        let at = random.random_range(0..damaged.len() - 4);
        let bytes =
            [[0xff; 4], [0; 4], [0, 0, 0, 0x7f], random.random()][random.random_range(0..4)];
        damaged[at..at + 4].copy_from_slice(&bytes);
        let mut file = file[..HEADER].to_vec();
        let mut out = BlockWriter::new(&mut file);
        out.write_all(&damaged).unwrap();
        out.finish().unwrap();
        match open(&wanted(), &file[..]) {
            Ok((_, searcher, _)) => {
                _ = searcher.search(&Request::new(&vector(9), 10), &mut Vec::new())
            }
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 100, "only {refused} were refused");
}

#[test]
fn a_stream_of_many_blocks_comes_back_whole() {
    let bytes: Vec<u8> = (0..700_000_u32).map(|at| (at % 251) as u8).collect();
    let (mut file, mut back) = (Vec::new(), Vec::new());
    let mut out = BlockWriter::new(&mut file);
    out.write_all(&bytes).unwrap();
    out.finish().unwrap();
    BlockReader::new(&file[..]).read_to_end(&mut back).unwrap();
    assert!(back == bytes);
}

#[test]
fn a_folder_has_one_user_and_keeps_no_unfinished_file() {
    let dir = tempfile::tempdir().unwrap();
    let folder = Folder::open(dir.path()).unwrap();
    assert!(matches!(Folder::open(dir.path()), Err(FolderError::InUse(_))));
    let (_, left_by_a_crash) = folder.begin().unwrap().keep().unwrap();
    drop(folder);
    let folder = Folder::open(dir.path()).unwrap();
    assert!(!left_by_a_crash.exists());

    let odd = IndexName { keyspace: "..".into(), index: "/a/".repeat(500) };
    folder.keep(folder.begin().unwrap(), &odd).unwrap();
    assert_eq!(folder.path_of(&odd).parent(), Some(dir.path()));
}

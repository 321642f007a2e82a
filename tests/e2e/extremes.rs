//! A filtered search selects the rows that a plain SELECT does, for every type at its extremes, in
//! every place that a column can have.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use crate::harness::{Cluster, Keyspace, shared, shared_default, soak_rounds, soak_seed};

/// Each type, and values of it with `|` between them. One that begins with `#` is bytes, in hex.
const TYPES: [(&str, &str); 24] = [
    ("tinyint", "-128|-1|0|127"),
    ("smallint", "-32768|-1|0|255|256|32767"),
    ("int", "#|-2147483648|-1|0|256|2147483647"),
    ("bigint", "#|-9223372036854775808|0|9007199254740992|9007199254740993|9223372036854775807"),
    ("varint", "#|-99999999999999999999999|-129|-128|0|1|#0001|128|99999999999999999999999"),
    (
        "decimal",
        "#|-1E+300|-2.5|-2.50|0|0.00|1E-400|0.1000000000000000000001|0.1|1E+1|10|1E+300|\
         #7fffffff01|#800000000a",
    ),
    (
        "float",
        "#|-Infinity|-3.4028235E38|-1.4E-45|-0.0|0.0|0.1|3.4028235E38|Infinity|NaN|#ffc00001",
    ),
    (
        "double",
        "#|-Infinity|-1.7976931348623157E308|-0.0|0.0|4.9E-324|0.3|0.30000000000000004|\
         1.7976931348623157E308|Infinity|NaN",
    ),
    ("boolean", "#|false|true|#02"),
    ("ascii", "''|' '|'A'|'a'|'aa'|'~'|#00|#7f"),
    ("text", "''|#00|'Z'|'a'|#6100|'a\"''\\'|'null'|'ż'|'\u{ff5e}'|'😀'"),
    ("blob", "0x|0x00|0x0000|0x00ff|0x7f|0x80|0xff|0xff00"),
    (
        "inet",
        "#|'0.0.0.0'|'::'|'::1'|'10.0.0.9'|'10.0.0.10'|'255.255.255.255'|'ffff::'|\
         #00000000000000000000ffff0a000009",
    ),
    (
        "uuid",
        "#|00000000-0000-0000-0000-000000000000|ffffffff-0000-1000-8000-000000000000|\
         00000000-0001-1000-7f00-000000000000|00000000-0001-1000-8000-000000000000|\
         7fffffff-ffff-4fff-bfff-ffffffffffff|80000000-0000-4000-8000-000000000000|\
         ffffffff-ffff-ffff-ffff-ffffffffffff",
    ),
    (
        "timeuuid",
        "00000000-0000-1000-8080-808080808080|ffffffff-0000-1000-8000-000000000000|\
         00000000-0001-1000-8080-000000000000|00000000-0001-1000-8000-000000000000|\
         00000000-0001-1000-7f00-000000000000|ffffffff-ffff-1fff-7f7f-7f7f7f7f7f7f",
    ),
    (
        "timestamp",
        "#|-9223372036854775808|-62167219200001|-12219292800001|-1|0|253402300799999|\
         253402300800000|9223372036854775807",
    ),
    ("date", "0|1|'0000-01-01'|'1399-12-31'|'1582-10-10'|'1970-01-01'|2150416545|4294967295"),
    (
        "time",
        "#8000000000000000|#ffffffffffffffff|'00:00:00'|1|'23:59:59.999999999'|#00004e94914f0000|\
         #7fffffffffffffff",
    ),
    (
        "frozen<tuple<int, text>>",
        "(null, null)|(null, 'a')|(blobAsInt(0x), 'a')|(-1, 'z')|(4, null)|(4, '')|(4, 'a')",
    ),
    ("frozen<list<double>>", "[]|[-Infinity]|[-0.0]|[0.0]|[0.0, 0.0]|[1, -1]|[NaN]"),
    ("frozen<set<text>>", "{}|{''}|{'', 'a'}|{'b', 'a'}|{'ab'}|{'😀'}"),
    ("frozen<map<decimal, int>>", "{}|{-1: 9}|{1.0: 1}|{1.00: 1}|{1: 1, 10: 0}|{1: 2}|{1E+300: 0}"),
    ("frozen<place>", "{city: null}|{floor: -1}|{city: ''}|{city: 'a'}|{city: 'a', floor: 0}"),
    ("vector<float, 2>", "[-3.4E38, 5]|[-1, 5]|[0, -1]|[0, 0]|[0, 1]"),
];

/// As many as the type with the most values has, and some with nulls.
const ROWS: usize = 16;

const OPERATORS: [&str; 6] = ["=", "<", "<=", ">", ">=", "IN"];
const ANN: &str = "ORDER BY v ANN OF [1, 0] LIMIT 99 ALLOW FILTERING";

#[derive(Clone, Copy, PartialEq)]
enum Place {
    PartitionKey,
    Clustering,
    Regular,
}

struct Column {
    name: String,
    cql_type: &'static str,
    literals: Vec<String>,
}

fn columns(has_type: impl Fn(&str) -> bool) -> Vec<Column> {
    let column = |(at, (cql_type, values)): (usize, (&'static str, &str))| {
        let literal = |value: &str| match value.strip_prefix('#') {
            Some(hex) => format!("blobAs{cql_type}(0x{hex})"),
            None => value.to_owned(),
        };
        let name = format!("c{at}_{}", cql_type.replace(|it: char| !it.is_alphabetic(), ""));
        Column { name, cql_type, literals: values.split('|').map(literal).collect() }
    };
    TYPES.into_iter().filter(|(name, _)| has_type(name)).enumerate().map(column).collect()
}

/// Half of its rows reach the index through the scan, and half through the log.
async fn table(cluster: &Cluster, columns: &[Column], place: Place) -> Keyspace {
    let list =
        |item: &dyn Fn(&Column) -> String| columns.iter().map(item).collect::<Vec<_>>().join(", ");
    let (names, types) =
        (list(&|it| it.name.clone()), list(&|it| format!("{} {}", it.name, it.cql_type)));
    // Cassandra cannot read `{}` as a map in descending order.
    let order = |it: &Column| if it.cql_type.contains("map") { "ASC" } else { "DESC" };
    let descending = list(&|it| format!("{} {}", it.name, order(it)));
    let (key, listed) = match place {
        Place::PartitionKey => (format!("(({names}), id))"), String::new()),
        Place::Clustering => {
            (format!("(id, {names})) WITH CLUSTERING ORDER BY ({descending})"), String::new())
        }
        Place::Regular => ("(id))".to_owned(), format!(", {names}")),
    };
    let insert = |id: usize| {
        let values = list(&|it| match it.literals.get(id) {
            None if place == Place::Regular => "null".to_owned(),
            _ => it.literals[id % it.literals.len()].clone(),
        });
        format!("INSERT INTO ks.t (id, v, {names}) VALUES ({id}, [1, {id}], {values})")
    };
    let ks = cluster.db.keyspace().await;
    ks.run("CREATE TYPE ks.place (city text, floor int)").await;
    ks.run(format!("CREATE TABLE ks.t (id int, v vector<float, 2>, {types}, PRIMARY KEY {key}"))
        .await;
    ks.run_all((0..ROWS).step_by(2).map(insert)).await;
    ks.run(format!("CREATE CUSTOM INDEX by_v ON ks.t (v{listed}) USING 'vector_index'")).await;
    cluster.service.index_serving(&ks, "by_v").await;
    ks.run_all((1..ROWS).step_by(2).map(insert)).await;
    cluster.service.index_when(&ks, "by_v", |it| it.count == ROWS as u64).await;
    ks
}

/// Each filter, and those of the plain SELECTs whose rows together are its answer.
type Filters = BTreeMap<String, Vec<String>>;

/// Each value of each column, after an operator that is chosen at random, twice a round.
fn filters(columns: &[Column], place: Place) -> Filters {
    let mut random = StdRng::seed_from_u64(soak_seed() + place as u64);
    let mut filters = Filters::new();
    for Column { name, literals, .. } in columns {
        for literal in literals.iter().cycle().take(2 * soak_rounds() * literals.len()) {
            let other = literals.choose(&mut random).unwrap();
            let operator = *OPERATORS.choose(&mut random).unwrap();
            let filter = match operator {
                "IN" => format!("{name} IN ({literal}, {other})"),
                _ => format!("{name} {operator} {literal}"),
            };
            let plain = match (operator, place) {
                // Cassandra 5.0.9 fails on IN for a part of the partition key.
                ("IN", Place::PartitionKey) => {
                    [literal, other].map(|it| format!("{name} = {it}")).into()
                }
                _ => vec![filter.clone()],
            };
            filters.insert(filter, plain);
        }
    }
    filters
}

/// Fails with every filter for which a search that ends in `ending` differs from a plain SELECT.
/// Returns how many searches were refused with the words `excuse`.
async fn compare(ks: &Keyspace, filters: &Filters, ending: &str, excuse: &str) -> usize {
    let outcome = async |(filter, parts): (&String, &Vec<String>)| {
        let mut plain = BTreeSet::new();
        for part in parts {
            plain.extend(
                ks.ints(format!("SELECT id FROM ks.t WHERE {part} ALLOW FILTERING")).await?,
            );
        }
        let plain = Vec::from_iter(plain);
        match ks.ints(format!("SELECT id FROM ks.t WHERE {filter} {ANN} {ending}")).await {
            Ok(found) if found == plain => Ok(0),
            Err(refusal) if refusal.contains(excuse) => Ok(1),
            other => Err(format!("{filter} {ending}: {other:?}, not {plain:?}")),
        }
    };
    let outcomes: Vec<_> = stream::iter(filters).map(outcome).buffered(8).collect().await;
    let wrong: Vec<_> = outcomes.iter().filter_map(|it| it.clone().err()).collect();
    assert!(wrong.is_empty(), "seed {}:\n{}", soak_seed(), wrong.join("\n"));
    outcomes.into_iter().flatten().sum()
}

async fn compare_in_default_dialect(place: Place, has_type: impl Fn(&str) -> bool) {
    let columns = columns(has_type);
    let ks = table(shared_default().await, &columns, place).await;
    let filters = filters(&columns, place);
    // With no row read, the coordinator cannot hide a wrong answer of the engine. It keeps to itself
    // the few values that JSON cannot carry.
    let unread = "WITH ann_options = {'read_rows': false}";
    let kept = compare(&ks, &filters, unread, "must evaluate all of WHERE").await;
    assert!(kept < filters.len() / 5, "only the coordinator took {kept} of {}", filters.len());
    assert_eq!(compare(&ks, &filters, "", "must evaluate all of WHERE").await, 0);
}

#[tokio::test]
async fn filters_on_partition_key_columns_match_as_in_a_plain_select() {
    compare_in_default_dialect(Place::PartitionKey, |_| true).await;
}

#[tokio::test]
async fn filters_on_clustering_columns_match_as_in_a_plain_select() {
    compare_in_default_dialect(Place::Clustering, |_| true).await;
}

#[tokio::test]
async fn filters_on_listed_columns_match_as_in_a_plain_select() {
    let is_listable = |name: &str| !name.contains("place") && !name.contains("vector");
    compare_in_default_dialect(Place::Regular, is_listable).await;
}

#[tokio::test]
async fn filters_that_scylladb_can_send_match_as_in_a_plain_select() {
    let mut columns = columns(|name| !name.contains('<'));
    let ks = table(shared().await, &columns, Place::Regular).await;
    // The rows keep the values that its JSON has no words for.
    let is_sent = |it: &String| !["blobAs", "Infinity", "NaN"].iter().any(|odd| it.contains(odd));
    columns.iter_mut().for_each(|column| column.literals.retain(is_sent));
    let mut filters = filters(&columns, Place::Regular);
    for column in columns.iter().filter(|it| ["float", "double"].contains(&it.cql_type)) {
        let open_ends = ["< Infinity", "<= Infinity", "> -Infinity", ">= -Infinity"];
        let open_ends = open_ends.map(|bound| format!("{} {bound}", column.name));
        filters.extend(open_ends.map(|filter| (filter.clone(), vec![filter])));
    }
    assert_eq!(compare(&ks, &filters, "", "Unsupported").await, 0);
}

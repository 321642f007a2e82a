//! The terms that a field makes of a value, and the fields of SAI indexes.

use pilotfish_model::{
    Column, ColumnKind, Field, Folding, IndexDefinition, Part, SaiIndex, Timestamp, View,
};

use crate::cases;

const TEXT: Folding = Folding { lowercase: true, nfc: true, ascii: true, ipv6: false };

fn field(of: &str, part: Part, folding: Folding) -> Option<Field> {
    Field::new(&Column::new("a", of.parse().unwrap(), ColumnKind::Regular), View { part, folding })
}

/// Whether a value has just these terms.
fn has_terms(field: &Field, value: &str, terms: &[&str]) -> bool {
    let key = |term: &&str| field.sort_key(&field.term_type().parse_text(term).unwrap()).unwrap();
    let wire = field.column().cql_type.parse_text(value).unwrap();
    field.sort_keys(&wire).unwrap() == terms.iter().map(key).collect::<Vec<_>>()
}

#[test]
fn a_collection_has_each_of_its_terms_once_and_in_order() {
    let map = r#"{"1": "b", "2": "a", "3": "b"}"#;
    for (of, part, value, terms) in [
        ("list<int>", Part::Values, "[3, -1, 3]", &["-1", "3"][..]),
        ("set<text>", Part::Values, "[]", &[]),
        ("map<int, text>", Part::Keys, map, &["1", "2", "3"]),
        ("map<int, text>", Part::Values, map, &["a", "b"]),
        ("map<int, text>", Part::Entries, map, &[r#"[1,"b"]"#, r#"[2,"a"]"#, r#"[3,"b"]"#]),
        ("list<int>", Part::Whole, "[3, 3]", &["[3, 3]"]),
    ] {
        let field = field(of, part, Folding::default()).unwrap();
        assert!(has_terms(&field, value, terms), "{part:?} of {value}");
    }
}

#[test]
fn a_column_has_only_the_parts_that_its_type_has() {
    for (of, part) in [("int", Part::Values), ("set<int>", Part::Keys), ("int", Part::Token)] {
        assert_eq!(field(of, part, Folding::default()), None, "{part:?} of {of}");
    }
}

#[test]
fn each_folding_overlooks_its_own_difference_and_no_other() {
    let none = Folding::default();
    let pairs = [
        (Folding { lowercase: true, ..none }, "ΟΔΟΣ", "οδος"),
        (Folding { nfc: true, ..none }, "e\u{301}", "é"),
        (Folding { ascii: true, ..none }, "Łódź ßæ 日本", "Lodz ssae 日本"),
    ];
    for (folding, ..) in pairs {
        let field = field("text", Part::Whole, folding).unwrap();
        for (needed, one, other) in pairs {
            assert_eq!(has_terms(&field, one, &[other]), folding == needed, "{one} by {folding:?}");
        }
    }
    assert!(has_terms(
        &field("set<text>", Part::Values, TEXT).unwrap(),
        r#"["CAFE\u0301", "cafe"]"#,
        &["Cafe"]
    ));
    let inet = field("inet", Part::Whole, Folding { ipv6: true, ..TEXT }).unwrap();
    assert!(has_terms(&inet, "10.0.0.1", &["::ffff:10.0.0.1"]));
}

fn sai(target: &str, options: &[(&str, &str)]) -> Option<SaiIndex> {
    let mut schema = cases::targeting(target);
    let options = [("class_name", "StorageAttachedIndex")].iter().chain(options);
    schema.options.extend(options.map(|&(name, value)| (name.into(), value.into())));
    SaiIndex::from_schema(&schema)
}

#[test]
fn a_sai_index_has_the_field_that_its_target_and_options_name() {
    let view = |target, options| sai(target, options).map(|index| index.field.view());
    let options = [("case_sensitive", "FALSE"), ("normalize", "true"), ("ascii", "true")];
    assert_eq!(view("\"lang\"", &options), Some(View { part: Part::Whole, folding: TEXT }));
    assert_eq!(view("price", &[]), Some(View::default()));
    assert_eq!(view("values(tags)", &[]), Some(Part::Values.into()));
    for target in ["emb", "tenant", "gone", "keys(tags)", "values(tags", ""] {
        assert_eq!(view(target, &[]), None, "{target}");
    }
    assert_eq!(view("price", &[("class_name", "org.example.Other")]), None);
}

#[test]
fn an_index_filters_on_what_it_lists_and_what_it_adopts() {
    let schema = cases::targeting(r#"{"tc":"emb","fc":["lang","tags"]}"#);
    let listed = IndexDefinition::from_schema(&schema).unwrap().unwrap();
    let folded = sai("lang", &[("ascii", "true")]).unwrap().field;
    let wider = listed.adopting([folded.clone(), sai("price", &[]).unwrap().field]);
    for (column, view, is_listed, is_held) in [
        ("lang", View::default(), true, true),
        ("tags", Part::Values.into(), true, true),
        ("tenant", Part::Token.into(), true, true),
        ("lang", folded.view(), false, true),
        ("price", View::default(), false, true),
        ("tags", View::default(), false, false),
        ("tags", View { part: Part::Values, folding: TEXT }, false, false),
    ] {
        let has = |index: &IndexDefinition| index.field(column, view).is_some();
        assert_eq!((has(&listed), has(&wider)), (is_listed, is_held), "{column} as {view:?}");
    }
}

#[test]
fn a_sai_index_that_was_made_again_is_adopted_under_another_version() {
    let mut schema = cases::targeting("price");
    schema.options.insert("class_name".into(), "sai".into());
    let [first, second] = [1, 2].map(|at| {
        schema.created = Some(Timestamp(at));
        SaiIndex::from_schema(&schema).unwrap().beside(&cases::definition())
    });
    assert!(first.shares_graph_with(&cases::definition()));
    assert_ne!(first.version, second.version);
}

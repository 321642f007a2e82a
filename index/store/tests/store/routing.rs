//! Which index answers, and what a refusal says.

use pilotfish_model::{Filter, IndexDefinition, IndexOptions, Quantization};
use pilotfish_store::{FilterError, route};
use serde_json::{Value, json};

use crate::fixture::{self, filter};

fn index(values: &[&str], local: &[&str]) -> IndexDefinition {
    fixture::definition(&["tenant text", "id int"], values, local)
}

fn strict(restrictions: Value) -> Filter {
    Filter { allow_filtering: false, ..filter(restrictions) }
}

fn refusal(index: &IndexDefinition, filter: &Filter) -> String {
    route(&[index], filter).unwrap_err().to_string()
}

#[test]
fn the_index_with_least_left_to_filter_answers() {
    let all = [&index(&[], &[]), &index(&["price int"], &[]), &index(&[], &["tenant"])];
    assert_eq!(route(&all, &strict(json!([]))), Ok(0));
    assert_eq!(route(&all, &filter(json!([["price", "<", 5]]))), Ok(1));
    assert_eq!(route(&all, &strict(json!([["tenant", "IN", ["a"]]]))), Ok(2));
    assert_eq!(route(&all, &filter(json!([[["tenant", "id"], "()==()", ["a", 1]]]))), Ok(2));
    assert_eq!(route(&all, &filter(json!([["tenant", ">", "a"]]))), Ok(0));
    assert_eq!(route(&all, &filter(json!([["tenant", "==", "a"], ["price", "<", 5]]))), Ok(1));
    assert_eq!(route(&[], &strict(json!([]))), Err(FilterError::NoIndex));
}

#[test]
fn a_tie_goes_to_the_newest_index_by_time_and_not_by_bytes() {
    let [older, newer, untimed] = [
        "ffffffff-0000-11f1-9d44-0a7be1c35f68",
        "00000000-0001-11f1-9d44-0a7be1c35f68",
        "ffffffff-ffff-7fff-9d44-0a7be1c35f68",
    ]
    .map(|version| IndexDefinition { version: version.parse().ok(), ..index(&[], &[]) });
    assert_eq!(route(&[&older, &untimed, &newer], &strict(json!([]))), Ok(2));
}

#[test]
fn an_index_that_lists_a_column_goes_before_a_newer_one_that_adopted_it() {
    let listing = index(&["price int"], &[]);
    let version = "00000000-0001-11f1-9d44-0a7be1c35f68".parse().ok();
    let newer = IndexDefinition { version, ..index(&[], &[]) }.adopting(listing.fields());
    assert_eq!(route(&[&newer], &filter(json!([["price", "<", 5]]))), Ok(0));
    assert_eq!(route(&[&newer, &listing], &filter(json!([["price", "<", 5]]))), Ok(1));
}

#[test]
fn a_filter_that_is_left_to_do_needs_allow_filtering() {
    let by_tenant = json!(["tenant", "==", "a"]);
    for (local, restrictions) in
        [(&[][..], json!([by_tenant])), (&["tenant"], json!([by_tenant, ["id", ">", 1]]))]
    {
        assert!(refusal(&index(&[], local), &strict(restrictions)).contains("add ALLOW FILTERING"));
    }
}

#[test]
fn a_refusal_prints_the_index_that_would_allow_the_filter_with_the_same_options() {
    let mut local = index(&["price int"], &["tenant"]);
    local.options =
        IndexOptions { quantization: Quantization::I8, search_beam: 90, ..IndexOptions::new(4) };
    assert_eq!(
        refusal(&local, &filter(json!([["tenant", "==", "a"], ["In\"Stock", "==", true]]))),
        "index shop.ix cannot filter on column \"In\\\"Stock\"; create an index that allows it: \
         CREATE CUSTOM INDEX \"items_emb_per_tenant_by_price_In_Stock\" ON \"shop\".\"items\" \
         ((\"tenant\"), \"emb\", \"price\", \"In\"\"Stock\") USING 'vector_index' WITH OPTIONS = \
         {'quantization': 'i8', 'search_beam_width': '90'}"
    );
}

#[test]
fn each_kind_of_refusal_suggests_the_fitting_kind_of_index() {
    let (global, local) = (index(&[], &[]), index(&[], &["tenant"]));
    for (index, filter, expected) in [
        (&local, strict(json!([])), ["restrict column \"tenant\" with = or IN", "(\"emb\")"]),
        (&global, strict(json!([["id", "==", 1]])), ["ALLOW FILTERING, or", "((\"id\"), \"emb\")"]),
        (&global, strict(json!([["n", "<", 1]])), ["ALLOW FILTERING and", "(\"emb\", \"n\")"]),
    ] {
        let message = refusal(index, &filter);
        assert!(expected.iter().all(|part| message.contains(part)), "{message}");
    }
}

#[test]
fn a_refusal_prints_no_index_on_a_column_that_none_may_list() {
    for restriction in [
        json!(["path", "==", [1, 2]]),
        json!(["path", "IN", [{"city": "Oslo"}]]),
        json!([["id", "path"], "()>()", [1, [2]]]),
    ] {
        for filter in [filter, strict] {
            let message = refusal(&index(&[], &[]), &filter(json!([restriction])));
            assert!(message.contains("\"path\" is a collection") && !message.contains("CREATE"));
        }
    }
    assert!(refusal(&index(&[], &[]), &filter(json!([["n", "IN", [1]]]))).contains("CREATE"));
}

#[test]
fn a_refusal_stays_short_whatever_the_filter_names() {
    let restrictions = (0..500).map(|at| json!([format!("{at:ż>300}"), "<", 1])).collect();
    assert!(refusal(&index(&[], &[]), &filter(restrictions)).len() < 400);
}

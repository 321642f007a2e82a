//! The OpenAPI document, against the committed copy and against the router.

use serde_json::Value;

use crate::support::{Answer, Api};

const COMMITTED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/openapi.json");

#[tokio::test]
async fn the_committed_document_is_the_one_served() {
    let served = Api::start().get("/api-docs/openapi.json").await.body;
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(COMMITTED, &served).unwrap();
    }
    let committed = std::fs::read_to_string(COMMITTED).unwrap();
    assert!(
        served == committed,
        "docs/openapi.json has drifted; run this test with UPDATE_OPENAPI=1"
    );
}

#[tokio::test]
async fn every_documented_route_exists_and_answers_with_a_documented_status() {
    let api = Api::start();
    let document = api.get("/api-docs/openapi.json").await.json();
    for (path, operations) in document["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let url = api.url(&path.replace(['{', '}'], ""));
            let answer =
                Answer::to(api.client.request(method.to_uppercase().parse().unwrap(), url)).await;
            assert!(!answer.body.contains("no such route"), "{path}");
            assert_ne!(
                operation["responses"][answer.status.to_string()],
                Value::Null,
                "{path}: {answer:?}"
            );
        }
    }
}

#[tokio::test]
async fn every_member_of_a_search_is_in_scylladbs_contract_or_listed_as_an_extension() {
    let api = Api::start();
    let document = api.get("/api-docs/openapi.json").await.json();
    let extensions = api.get("/api/v1/info").await.json()["extensions"].take();
    let extensions = extensions.as_array().unwrap();
    let members = document["components"]["schemas"]["AnnRequest"]["properties"].as_object();
    let mut unlisted: Vec<_> = members.unwrap().keys().map(String::as_str).collect();
    let extension = |member| match member {
        "query" | "plain" => "text",
        "fuse" | "depth" => "hybrid",
        "min_score" | "per_partition_limit" | "paged" | "after" => "paging",
        other => other,
    };
    unlisted.retain(|&member| !extensions.contains(&extension(member).into()));
    unlisted.sort_unstable();
    assert_eq!(unlisted, ["filter", "limit", "vector"]);
}

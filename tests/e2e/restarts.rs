//! Either process stopping and starting.

use pilotfish_http_api::wire::NodeState;

use crate::harness::{Database, Items, Service, becomes};

const NEAREST: &str = "SELECT p FROM ks.items ORDER BY v ANN OF [0, 1] LIMIT 3";

#[tokio::test]
async fn searches_come_back_after_either_process_is_restarted() {
    let mut db = Database::durable().await;
    let service = db.serve(&[]).await;
    let items = Items::served(&db, &service, "").await;
    items.fill(5..10).await;
    // A prepared search must survive too: Cassandra prepares saved ones again without the plugin.
    let prepared = db.session.prepare(NEAREST.replace("ks.", &items.full(""))).await.unwrap();
    let nearest = async || {
        let result =
            items.session.execute_unpaged(&prepared, ()).await.map_err(|it| it.to_string())?;
        let rows = result.into_rows_result().unwrap();
        Ok::<Vec<i32>, String>(rows.rows::<(i32,)>().unwrap().map(|row| row.unwrap().0).collect())
    };
    becomes(Ok(vec![5, 6, 7]), &nearest).await;

    service.stop().await;
    assert!(items.ints(NEAREST).await.unwrap_err().contains("unavailable"));
    items.put(4, "").await;
    assert_eq!(items.ints("SELECT p FROM ks.items WHERE p = 4").await, Ok(vec![4]));
    let service = db.serve(&[]).await;
    becomes(Ok(vec![4, 5, 6]), &nearest).await;

    db.kill().await;
    assert_eq!(items.found(&service, false).await.unwrap().len(), 6);
    let early = Service::start(&db.address(), &[]).await;
    early.logs(&["cannot connect to the database"]).await;
    assert_eq!(early.overview().await.status, NodeState::ConnectingToDb);
    let refusal = items.found(&early, false).await.unwrap_err();
    assert!(refusal.starts_with("503") && refusal.contains("NODE_BOOTSTRAPPING"), "{refusal}");

    db.start_again().await;
    items.put(3, "").await;
    becomes(Ok(vec![3, 4, 5]), &nearest).await;
    assert_eq!(items.in_step(&early).await, 7);
}

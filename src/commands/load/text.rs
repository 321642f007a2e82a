//! The full-text indexes of `--text-columns`.

use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use pilotfish_loader::{Destination, Event, Plan, Query};
use pilotfish_model::{ColumnKind, CqlType, CreateIndex};
use scylla::client::session::Session;

use super::args::Args;
use super::console::Console;
use crate::output::printable;

const POLL: Duration = Duration::from_millis(200);

/// How long searches may fail without a sign that the build is getting on.
const TIMEOUT: Duration = Duration::from_secs(60);

/// The indexes that are missing.
pub(super) struct TextIndexes(Vec<CreateIndex>);

impl TextIndexes {
    pub(super) fn plan(
        args: &Args,
        plan: &Plan,
        destination: &Destination,
        console: &Console,
    ) -> anyhow::Result<Self> {
        let existing = destination.table.as_ref();
        let all: Vec<_> =
            plan.columns().chain(existing.iter().flat_map(|it| &it.columns)).collect();
        let mut columns = Vec::new();
        for name in &args.text.text_columns {
            let found = all.iter().find(|column| column.name == *name);
            let found = found.or_else(|| all.iter().find(|it| it.name.eq_ignore_ascii_case(name)));
            let shown = printable(name);
            let column =
                found.with_context(|| format!("--text-columns: there is no column `{shown}`"))?;
            ensure!(
                matches!(column.cql_type, CqlType::Text | CqlType::Ascii)
                    && column.kind == ColumnKind::Regular,
                "--text-columns: `{shown}` must be text, and neither static nor in the key; \
                 --type and --id-column change that"
            );
            if existing.is_some_and(|table| table.text_columns.contains(&column.name)) {
                console.note(&format!("`{shown}` keeps the full-text index that it has"));
            } else if !columns.contains(&column.name) {
                columns.push(column.name.clone());
            }
        }
        let analyzer = args.text.analyzer.map(|name| ("analyzer".to_owned(), name.to_string()));
        let index = |column: &String| CreateIndex {
            if_not_exists: true,
            class: "fulltext_index",
            options: analyzer.clone().into_iter().collect(),
            ..CreateIndex::on(&plan.table, column)
        };
        Ok(Self(columns.iter().map(index).collect()))
    }

    /// Like the vector index's, they come after the rows.
    pub(super) fn statements(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(CreateIndex::to_string)
    }

    pub(super) async fn create(
        &self,
        session: &Session,
        console: &mut Console,
    ) -> anyhow::Result<()> {
        for statement in self.statements() {
            console.on_event(Event::Statement(&statement));
            let created = session.query_unpaged(statement, ()).await;
            created.context("the rows are written, but a full-text index could not be created")?;
        }
        Ok(())
    }

    /// A new index answers only once it has scanned the whole table, so any answer will do.
    pub(super) async fn until_built(
        &self,
        session: &Session,
        console: &mut Console,
    ) -> anyhow::Result<()> {
        for CreateIndex { table, vector_column: column, .. } in &self.0 {
            let query = Query {
                table: table.clone(),
                target: None,
                vector_column: None,
                text: Some("word".to_owned()),
                text_column: Some(column.clone()),
                per_partition: None,
                conditions: Vec::new(),
                columns: vec![column.clone()],
                limit: 1,
            };
            let (mut last_state, mut since) = (String::new(), Instant::now());
            while let Err(error) = query.run(session).await {
                let state = error.to_string();
                if state != last_state {
                    console.on_event(Event::Waiting(&state));
                    (last_state, since) = (state, Instant::now());
                } else if since.elapsed() > TIMEOUT && !state.contains("% built") {
                    bail!("the rows are in the table, but their text cannot be searched: {state}");
                }
                tokio::time::sleep(POLL).await;
            }
        }
        Ok(())
    }
}

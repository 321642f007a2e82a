//! What the demo does and says. It speaks only CQL, as an application would.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use futures::{StreamExt, TryStreamExt, stream};
use scylla::client::session::Session;
use scylla::serialize::value::SerializeValue;
use scylla::statement::prepared::PreparedStatement;

use crate::output::Align::{Left, Right};
use crate::output::{Table, colors_wanted, seconds, thousands};
use crate::sample::{self, Entry, Phrase};

const SCHEMA: [&str; 3] = [
    "CREATE KEYSPACE demo WITH replication =\n  \
     {'class': 'NetworkTopologyStrategy', 'replication_factor': 1}",
    "CREATE TABLE demo.words (id int PRIMARY KEY, name text, definition text,\n  \
     category text, embedding vector<float, 384>)",
    "CREATE CUSTOM INDEX by_meaning ON demo.words (embedding, category) USING 'vector_index'",
];
const INSERT: &str =
    "INSERT INTO demo.words (id, name, definition, category, embedding) VALUES (?, ?, ?, ?, ?)";
const DELETE: &str = "DELETE FROM demo.words WHERE id = ?";
const SEARCH: &str = "SELECT id, name, definition, similarity_cosine(embedding, :phrase) \
                      FROM demo.words\n  ORDER BY embedding ANN OF :phrase LIMIT 4";
const SEARCH_FOOD: &str = "SELECT id, name, definition, similarity_cosine(embedding, :phrase) \
                           FROM demo.words\n  WHERE category = 'food' \
                           ORDER BY embedding ANN OF :phrase LIMIT 4 ALLOW FILTERING";

const TEXT_INDEX: &str =
    "CREATE CUSTOM INDEX by_words ON demo.words (definition) USING 'fulltext_index'";
const SEARCH_WORDS: &str = "SELECT id, name, definition, BM25(definition, :words) \
                            FROM demo.words\n  ORDER BY BM25(definition, :words) LIMIT 4";
const SEARCH_BOTH: &str = "SELECT id, name, definition, RRF() FROM demo.words\n  \
                           ORDER BY RRF(ANN(embedding, :phrase), BM25(definition, :words)) LIMIT 4";

const NEXT_STEPS: &str = "\
Next, with pilotfish installed (`cargo install --locked --path .` in a checkout):
  pilotfish dev                                a database like this one that stays up
  pilotfish load FILE --table KEYSPACE.TABLE   your own embeddings, into it";

const INSERTS_AT_ONCE: usize = 32;
const PATIENCE: Duration = Duration::from_secs(120);
const DEFINITION_WIDTH: usize = 60;

/// A result's id, name, definition and score.
type Hit = (i32, String, String, f32);

pub(super) struct Tour {
    session: Session,
}

impl Tour {
    pub(super) fn new(session: Session) -> Self {
        Self { session }
    }

    pub(super) async fn run(&self) -> anyhow::Result<()> {
        heading("1. Create a table and a vector index")?;
        for statement in SCHEMA {
            show(statement)?;
            self.session.query_unpaged(statement, ()).await?;
        }

        let entries = sample::entries()?;
        let rows = thousands(entries.len() as u64);
        heading(format!("2. Insert {rows} entries of the WordNet dictionary, with embeddings"))?;
        let insert = self.prepare(INSERT).await?;
        let search = self.session.prepare(SEARCH).await?;
        let started = Instant::now();
        self.load(&insert, &entries).await?;
        say(format!("Written and searchable in {}.", seconds(started.elapsed().as_secs_f64())))?;

        heading("3. Search by meaning")?;
        show(SEARCH)?;
        let ocean = sample::phrase("a huge creature that lives in the ocean")?;
        self.print_search(&search, &ocean).await?;
        for text in ["a tool for cutting wood", "a bird that hunts at night"] {
            self.print_search(&search, &sample::phrase(text)?).await?;
        }

        heading("4. Search within a category")?;
        self.print_search(&self.prepare(SEARCH_FOOD).await?, &ocean).await?;

        heading("5. A year means little to an embedding, so search by keyword, or by both")?;
        self.search_by_keyword(&search, &sample::phrase("1892")?).await?;

        heading("6. Write a row, and the search of step 3 finds it")?;
        self.write_and_delete(&insert, &search, &ocean, entries.len() as i32).await?;
        Ok(say(format!("\n{NEXT_STEPS}"))?)
    }

    async fn load(&self, insert: &PreparedStatement, entries: &[Entry]) -> anyhow::Result<()> {
        stream::iter(entries)
            .map(Ok)
            .try_for_each_concurrent(INSERTS_AT_ONCE, |entry| self.insert(insert, entry))
            .await?;
        // The log's streams are read apart, so finding the last row would not show that all are in.
        let fresh = format!("{SEARCH} WITH ann_options = {{'fresh': true}}");
        let fresh = self.session.prepare(fresh).await?;
        let Some(any) = entries.last() else { return Ok(()) };
        self.wait_until_first(&fresh, any).await
    }

    async fn search_by_keyword(
        &self,
        by_meaning: &PreparedStatement,
        phrase: &Phrase,
    ) -> anyhow::Result<()> {
        show(SEARCH)?;
        self.print_search(by_meaning, phrase).await?;
        show(TEXT_INDEX)?;
        self.session.query_unpaged(TEXT_INDEX, ()).await?;
        let by_words = self.prepare(SEARCH_WORDS).await?;
        self.wait_until(&by_words, phrase, |hits| !hits.is_empty()).await?;
        self.print_search(&by_words, phrase).await?;
        self.print_search(&self.prepare(SEARCH_BOTH).await?, phrase).await
    }

    async fn write_and_delete(
        &self,
        insert: &PreparedStatement,
        search: &PreparedStatement,
        phrase: &Phrase,
        id: i32,
    ) -> anyhow::Result<()> {
        let kraken = Entry {
            id,
            name: "kraken".to_owned(),
            definition: phrase.text.clone(),
            category: "animal".to_owned(),
            vector: phrase.vector.clone(),
        };
        show(INSERT)?;
        self.insert(insert, &kraken).await?;
        let written = Instant::now();
        self.wait_until_first(search, &kraken).await?;
        say(format!("Found {} after the write.", seconds(written.elapsed().as_secs_f64())))?;
        self.print_search(search, phrase).await?;

        heading("7. Delete it, and it is gone")?;
        self.session.execute_unpaged(&self.prepare(DELETE).await?, (id,)).await?;
        // Until the index hears of it, the coordinator leaves the row out and returns one fewer.
        self.wait_until(search, phrase, |hits| hits.len() == 4).await?;
        self.print_search(search, phrase).await
    }

    async fn prepare(&self, statement: &str) -> anyhow::Result<PreparedStatement> {
        show(statement)?;
        Ok(self.session.prepare(statement).await?)
    }

    async fn insert(&self, insert: &PreparedStatement, entry: &Entry) -> anyhow::Result<()> {
        let Entry { id, name, definition, category, vector } = entry;
        self.session.execute_unpaged(insert, (id, name, definition, category, vector)).await?;
        Ok(())
    }

    async fn search(
        &self,
        search: &PreparedStatement,
        phrase: &Phrase,
    ) -> anyhow::Result<Vec<Hit>> {
        let mut values: HashMap<_, &(dyn SerializeValue + Sync)> =
            HashMap::from([("phrase", &phrase.vector as _), ("words", &phrase.text as _)]);
        values.retain(|name, _| has_marker(search, name));
        let result = self.session.execute_unpaged(search, values).await?;
        Ok(result.into_rows_result()?.rows()?.collect::<Result<_, _>>()?)
    }

    async fn wait_until_first(
        &self,
        search: &PreparedStatement,
        entry: &Entry,
    ) -> anyhow::Result<()> {
        let is_first = |hits: &[Hit]| hits.first().is_some_and(|hit| hit.0 == entry.id);
        let phrase = Phrase { text: entry.definition.clone(), vector: entry.vector.clone() };
        self.wait_until(search, &phrase, is_first).await
    }

    /// Searches are refused while a new index is being built, so errors are waited out too.
    async fn wait_until(
        &self,
        search: &PreparedStatement,
        phrase: &Phrase,
        expected: impl Fn(&[Hit]) -> bool,
    ) -> anyhow::Result<()> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self.search(search, phrase).await {
                Ok(hits) if expected(&hits) => return Ok(()),
                _ if Instant::now() < deadline => {
                    tokio::time::sleep(Duration::from_millis(2)).await
                }
                Ok(_) => bail!("a write did not reach the index within {PATIENCE:?}"),
                Err(error) => return Err(error).context("the index does not answer"),
            }
        }
    }

    async fn print_search(
        &self,
        search: &PreparedStatement,
        phrase: &Phrase,
    ) -> anyhow::Result<()> {
        let started = Instant::now();
        let hits = self.search(search, phrase).await?;
        let took = seconds(started.elapsed().as_secs_f64());
        let mut table = Table::new([("SCORE", Right), ("NAME", Left), ("DEFINITION", Left)]);
        for (_, name, definition, score) in hits {
            table.add([format!("{score:.3}"), name, shorten(definition, &phrase.text)]);
        }
        let bound =
            if has_marker(search, "words") { ":words is" } else { ":phrase is the embedding of" };
        say(format!("\n  {bound} \"{}\" ({took})", phrase.text))?;
        Ok(table.to_string().lines().try_for_each(|line| say(format!("    {line}")))?)
    }
}

fn has_marker(statement: &PreparedStatement, name: &str) -> bool {
    statement.get_variable_col_specs().get_by_name(name).is_some()
}

/// The start of a long text, or its end if only that has the phrase.
fn shorten(text: String, phrase: &str) -> String {
    let Some((end, _)) = text.char_indices().nth(DEFINITION_WIDTH) else { return text };
    if text[end..].contains(phrase) {
        let start = text.char_indices().nth_back(DEFINITION_WIDTH).map_or(0, |(start, _)| start);
        return format!("...{}", text[start..].split_once(' ').map_or("", |cut| cut.1));
    }
    format!("{}...", text[..end].rsplit_once(' ').map_or("", |cut| cut.0))
}

pub(super) fn say(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{text}")
}

fn heading(text: impl Display) -> io::Result<()> {
    say_in("1", format!("\n{text}"))
}

fn show(statement: &str) -> io::Result<()> {
    say_in("36", format!("cql> {};", statement.replace('\n', "\n     ")))
}

fn say_in(ansi_style: &str, text: String) -> io::Result<()> {
    if io::stdout().is_terminal() && colors_wanted() {
        say(format!("\x1b[{ansi_style}m{text}\x1b[0m"))
    } else {
        say(text)
    }
}

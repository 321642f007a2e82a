//! A server on a free port, indexes made by hand, and two ways of calling.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use pilotfish_actors::{Directory, IndexHandle, IndexSettings, NodeStatus};
use pilotfish_http_api::{Server, ServerConfig};
use pilotfish_model::{
    Column, DeclaredOptions, Edit, IndexDefinition, IndexName, Indexed, PrimaryKey, Put, RowId,
    SchemaColumn, SchemaIndex, SmallBytes, TableName,
};
use pilotfish_store::{Backend, Searcher};
use reqwest::{Client, ClientBuilder, RequestBuilder};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

pub(crate) const ANN: &str = "/api/v1/indexes/shop/points/ann";
pub(crate) const ANY_PORT: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);
const DEADLINE: Duration = Duration::from_secs(90);

pub(crate) async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !holds().await {
            sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(DEADLINE, waiting).await.expect("the condition never held");
}

pub(crate) fn client() -> ClientBuilder {
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    Client::builder().no_proxy().tls_certs_only([]).timeout(DEADLINE)
}

/// A service that is `SERVING`, at first with no index.
pub(crate) struct Api {
    pub(crate) server: Server,
    pub(crate) directory: Directory,
    pub(crate) client: Client,
}

impl Api {
    pub(crate) fn start() -> Self {
        Self::with(ServerConfig::default())
    }

    pub(crate) fn with(config: ServerConfig) -> Self {
        Self::of(config, Directory::default())
    }

    pub(crate) fn of(config: ServerConfig, directory: Directory) -> Self {
        directory.set_node_status(NodeStatus::Serving);
        let server = Server::start(ServerConfig { listen: ANY_PORT, ..config }, directory.clone());
        Self { server: server.unwrap(), directory, client: client().build().unwrap() }
    }

    /// Adds `shop.points`, whose rows 0 to 9 are ever further from `[1, 0]`.
    pub(crate) fn add_points(&self) {
        let index = Index::new("points", &[("id", "int")]);
        self.serve(
            (0..10).fold(index, |index, id| index.row(json!({"id": id}), &[1.0, id as f32])),
        );
    }

    /// Lists an index that is not built, or is refused.
    pub(crate) fn discover(&self, index: &Index) -> Arc<IndexHandle> {
        let schema = index.schema();
        let settings = index.settings.clone();
        let handle = Arc::new(match IndexDefinition::from_schema(&schema) {
            Ok(definition) => IndexHandle::new(Arc::new(definition.unwrap()), settings)
                .declaring(DeclaredOptions::from_schema(&schema).unwrap()),
            Err(why) => IndexHandle::refused(schema.name, schema.table, why),
        });
        self.directory.insert(handle.clone());
        handle
    }

    /// Keeps only the rows of this node's shard.
    pub(crate) fn serve(&self, mut index: Index) {
        let handle = self.discover(&index);
        if let Ok(definition) = handle.definition() {
            let searcher = Searcher::new(definition.clone(), Backend::Native).unwrap();
            let shard = self.directory.shard();
            let is_held = |key: &PrimaryKey| shard.owner_of(key.values().take(1)) == shard;
            index.edits.retain(|edit| is_held(&edit.key));
            index.edits.into_iter().for_each(|edit| searcher.store().apply(edit).unwrap());
            handle.publish(Arc::new(searcher));
        }
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.server.address())
    }

    pub(crate) async fn get(&self, path: &str) -> Answer {
        Answer::to(self.client.get(self.url(path))).await
    }

    pub(crate) async fn post(&self, path: &str, body: &Value) -> Answer {
        Answer::to(self.client.post(self.url(path)).json(body)).await
    }

    /// The `id` column of a search of `shop.points`.
    pub(crate) async fn ids(&self, search: &Value) -> Vec<i64> {
        let mut answer = self.post(ANN, search).await.json();
        serde_json::from_value(answer["primary_keys"]["id"].take()).unwrap()
    }
}

/// An index on the column `emb` of `shop.items`, with its rows.
pub(crate) struct Index {
    pub(crate) settings: IndexSettings,
    schema: SchemaIndex,
    dimensions: usize,
    edits: Vec<Edit>,
}

impl Index {
    pub(crate) fn new(name: &str, key: &[(&str, &str)]) -> Self {
        let place =
            ["city", "zip"].map(str::to_owned).into_iter().zip(["text", "int"].map(str::to_owned));
        let mut schema = SchemaIndex {
            name: IndexName { keyspace: "shop".into(), index: name.into() },
            table: TableName { keyspace: "shop".into(), table: "items".into() },
            table_id: Default::default(),
            created: None,
            options: [("target".into(), "emb".into())].into(),
            columns: Vec::new(),
            user_types: [("place".into(), place.collect())].into(),
        };
        for (position, (name, cql_type)) in (0..).zip(key) {
            let kind = if position == 0 { "partition_key" } else { "clustering" };
            schema.columns.push(SchemaColumn {
                kind: kind.into(),
                position,
                ..regular(name, cql_type)
            });
        }
        let fresh_timeout = Duration::from_millis(10);
        let settings = IndexSettings { fresh_timeout, ..IndexSettings::default() };
        Self { settings, schema, dimensions: 2, edits: Vec::new() }
    }

    pub(crate) fn named(mut self, keyspace: &str, index: &str) -> Self {
        self.schema.name = IndexName { keyspace: keyspace.into(), index: index.into() };
        self.schema.table.keyspace = keyspace.into();
        self
    }

    pub(crate) fn on(mut self, table: &str) -> Self {
        self.schema.table.table = table.into();
        self
    }

    pub(crate) fn dimensions(self, dimensions: usize) -> Self {
        Self { dimensions, ..self }
    }

    pub(crate) fn column(mut self, name: &str, cql_type: &str) -> Self {
        self.schema.columns.push(regular(name, cql_type));
        self
    }

    pub(crate) fn option(mut self, name: &str, value: &str) -> Self {
        self.schema.options.insert(name.into(), value.into());
        self
    }

    /// `cells` has a member for each key column and each filtering column.
    pub(crate) fn row(self, cells: Value, vector: &[f32]) -> Self {
        let definition = IndexDefinition::from_schema(&self.schema()).unwrap().unwrap();
        let wire = |column: &Column| {
            let json = serde_json::value::to_raw_value(&cells[&column.name]).unwrap();
            column.cql_type.parse_json(&json).unwrap().unwrap()
        };
        let key: Vec<_> = definition.key_columns.iter().map(wire).collect();
        let values = definition.value_columns.iter().map(|column| Some(wire(column)[..].into()));
        self.put(PrimaryKey::new(key.iter().map(Vec::as_slice)), values.collect(), vector)
    }

    /// A full-text index on the column `body`, with an `int` key and these rows.
    pub(crate) fn of_texts(name: &str, rows: impl IntoIterator<Item = (i32, String)>) -> Self {
        let index = Self::new(name, &[("id", "int")]).column("body", "text");
        let mut index = index.option("class_name", "fulltext_index").option("target", "body");
        for (row, (id, text)) in (0..).map(RowId).zip(rows) {
            let put = Some(Put { values: Vec::new(), vector: Some(Indexed::Text(text.into())) });
            index.edits.push(Edit { row, key: PrimaryKey::new([&id.to_be_bytes()[..]]), put });
        }
        index
    }

    pub(crate) fn put(
        mut self,
        key: PrimaryKey,
        values: Vec<Option<SmallBytes>>,
        vector: &[f32],
    ) -> Self {
        let row = RowId(self.edits.len() as u32);
        self.edits.push(Edit { row, key, put: Some(Put { values, vector: Some(vector.into()) }) });
        self
    }

    fn schema(&self) -> SchemaIndex {
        let mut schema = self.schema.clone();
        schema.columns.push(regular("emb", &format!("vector<float, {}>", self.dimensions)));
        schema
    }
}

/// `shop.points`, whose rows 0 to 29 are ever further from `[1, 0]`. The even ones have a `time` of
/// -1 in their keys.
pub(crate) fn with_unwritable_keys() -> Index {
    (0..30).fold(Index::new("points", &[("id", "int"), ("at", "time")]), |index, id: i32| {
        let at = i64::from(id % 2 - 1);
        let key = PrimaryKey::new([&id.to_be_bytes()[..], &at.to_be_bytes()]);
        index.put(key, Vec::new(), &[1.0, id as f32])
    })
}

fn regular(name: &str, cql_type: &str) -> SchemaColumn {
    SchemaColumn {
        name: name.into(),
        kind: "regular".into(),
        position: -1,
        clustering_order: "none".into(),
        type_text: cql_type.into(),
    }
}

#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) status: u16,
    pub(crate) body: String,
}

impl Answer {
    pub(crate) async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        Self { status: response.status().as_u16(), body: response.text().await.unwrap() }
    }

    #[track_caller]
    pub(crate) fn assert(&self, status: u16, text: &str) {
        assert!(
            self.status == status && self.body.contains(text),
            "no {status} with {text:?}: {self:?}"
        );
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }
}

/// A bare connection, for what no HTTP library would send.
pub(crate) struct Socket(BufReader<TcpStream>);

impl Socket {
    pub(crate) async fn to(api: &Api) -> Self {
        Self(BufReader::with_capacity(512, TcpStream::connect(api.server.address()).await.unwrap()))
    }

    pub(crate) async fn send(&mut self, request: &str) {
        // The server may refuse before it has read everything.
        _ = self.0.write_all(request.as_bytes()).await;
    }

    pub(crate) async fn ends_unanswered(mut self) -> bool {
        timeout(DEADLINE, self.0.read_u8()).await.expect("it stayed open").is_err()
    }

    /// The status of the next answer, of which nothing more is read.
    pub(crate) async fn status(&mut self) -> u16 {
        let mut line = String::new();
        timeout(DEADLINE, self.0.read_line(&mut line)).await.expect("no answer came").unwrap();
        line[9..12].parse().unwrap()
    }

    pub(crate) async fn exchange(&mut self, request: &str) -> Answer {
        self.send(request).await;
        timeout(DEADLINE, self.answer()).await.expect("no answer came")
    }

    async fn answer(&mut self) -> Answer {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(self.0.read_line(&mut head).await.unwrap(), 0, "the connection was closed");
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        self.0.read_exact(&mut body).await.unwrap();
        Answer { status: head[9..12].parse().unwrap(), body: String::from_utf8(body).unwrap() }
    }
}

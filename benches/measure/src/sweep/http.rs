//! Searches straight at `/ann`.
//!
//! Requests are written out beforehand and go over bare sockets, since the generator often shares
//! its cores with the server.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{SweepError, Target};

/// Several times the answer to the highest limit.
const LONGEST_ANSWER: usize = 32 << 20;

/// What to ask, and how to send it.
#[derive(Clone, Copy, Debug, Default)]
pub struct HttpOptions {
    /// Results for each search.
    pub limit: usize,
    /// The beam's width, in place of the index's.
    pub ef: Option<usize>,
    /// Write each request's header and body apart, as many HTTP libraries do.
    pub split_writes: bool,
    /// Leave Nagle's algorithm on, by not setting `TCP_NODELAY`.
    pub nagle: bool,
}

/// One index of a running service.
pub struct HttpTarget {
    address: SocketAddr,
    options: HttpOptions,
    /// Each request, and where its body starts.
    requests: Vec<(Vec<u8>, usize)>,
}

#[derive(Serialize)]
struct Request<'a> {
    vector: &'a [f32],
    limit: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    ef: Option<usize>,
}

#[derive(Deserialize)]
struct Answer {
    primary_keys: BTreeMap<String, Vec<u32>>,
}

impl HttpTarget {
    /// `path` is the index's `/ann` route, percent-encoded.
    pub fn new<'a>(
        address: SocketAddr,
        path: &str,
        queries: impl Iterator<Item = &'a [f32]>,
        options: HttpOptions,
    ) -> Result<Self, SweepError> {
        let request = |vector| {
            let body =
                serde_json::to_vec(&Request { vector, limit: options.limit, ef: options.ef })?;
            let head = format!(
                "POST {path} HTTP/1.1\r\nhost: {address}\r\ncontent-type: application/json\r\n\
                 content-length: {}\r\n\r\n",
                body.len()
            );
            Ok(([head.as_bytes(), &body].concat(), head.len()))
        };
        Ok(Self { address, options, requests: queries.map(request).collect::<io::Result<_>>()? })
    }
}

impl Target for HttpTarget {
    type Connection = (TcpStream, Vec<u8>);

    async fn connect(&self) -> Result<Self::Connection, SweepError> {
        let stream = TcpStream::connect(self.address).await?;
        stream.set_nodelay(!self.options.nagle)?;
        Ok((stream, Vec::with_capacity(8 << 10)))
    }

    async fn search(
        &self,
        (stream, received): &mut Self::Connection,
        query: usize,
    ) -> Result<Option<Vec<u32>>, SweepError> {
        let (request, body_start) = &self.requests[query];
        let (first, rest) =
            request.split_at(if self.options.split_writes { *body_start } else { 0 });
        stream.write_all(first).await?;
        stream.write_all(rest).await?;

        received.clear();
        while received.len() < LONGEST_ANSWER {
            if stream.read_buf(received).await? == 0 {
                return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
            }
            match whole_response(received)? {
                None => {}
                Some((200, body)) => return row_numbers(body).map(Some),
                Some((429, _)) => return Ok(None),
                Some((status, body)) => {
                    let message = String::from_utf8_lossy(body).chars().take(500).collect();
                    return Err(SweepError::Refused { status, message });
                }
            }
        }
        Err(SweepError::Foreign)
    }
}

/// The status and the body, once all of it has come.
fn whole_response(received: &[u8]) -> Result<Option<(u16, &[u8])>, SweepError> {
    let mut headers = [httparse::EMPTY_HEADER; 16];
    let mut response = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(start) =
        response.parse(received).or(Err(SweepError::Foreign))?
    else {
        return Ok(None);
    };
    let length =
        response.headers.iter().find(|each| each.name.eq_ignore_ascii_case("content-length"));
    let length = length.and_then(|header| str::from_utf8(header.value).ok()?.parse().ok());
    let (status, length): (_, usize) = response.code.zip(length).ok_or(SweepError::Foreign)?;
    Ok(received[start..].get(..length).map(|body| (status, body)))
}

fn row_numbers(body: &[u8]) -> Result<Vec<u32>, SweepError> {
    let Answer { mut primary_keys } = serde_json::from_slice(body).or(Err(SweepError::Key))?;
    let only = primary_keys.pop_first().filter(|_| primary_keys.is_empty());
    only.map(|(_, rows)| rows).ok_or(SweepError::Key)
}

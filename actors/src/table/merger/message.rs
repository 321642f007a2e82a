//! What the merger can be sent. Its handles say what each message means.

use std::collections::BTreeSet;
use std::sync::Arc;

use pilotfish_merge::{Interest, Need, RowFacts, Subscriber};
use pilotfish_model::{
    Change, Column, Moment, Observation, PrimaryKey, Projection, RowId, Timestamp,
};
use tokio::sync::oneshot::Sender;

use super::feed::Feed;
use super::flushes::Flush;
use crate::error::FlushReply;
use crate::index::writer::Progress;
use crate::status::IndexReport;
use crate::table::pages::Page;

/// The columns to read, and the rows that are due.
pub(super) type RereadsReply = Sender<(Arc<Projection>, Vec<PrimaryKey>)>;

pub(super) enum Message {
    Changes { changes: Vec<Change>, ack: Sender<()> },
    Page { of: Option<Vec<Subscriber>>, page: Page, ack: Sender<()> },
    Gaps(Sender<BTreeSet<i64>>),
    GapRead { token: i64, began: Moment },
    Rereads { found: Vec<Observation>, unreadable: Vec<PrimaryKey>, reply: RereadsReply },
    GatherScans(Sender<()>),
    BeginReconciliation(Sender<Option<Projection>>),
    EndReconciliation,
    LoseTrack { of: Option<Subscriber> },
    Witness { of: Option<Subscriber>, reply: Sender<Option<RowFacts>> },
    Attach(Subscriber, Box<Feed>),
    Unsubscribe(Subscriber),
    Of(Subscriber, Request),
}

/// A message that concerns one subscriber.
pub(super) enum Request {
    Want {
        interest: Interest,
        /// Value columns that the log may have left out until now.
        doubted: Vec<Column>,
        reports: Vec<Arc<IndexReport>>,
        done: Sender<()>,
    },
    Progress(Progress),
    FreeMemory,
    Measure(Sender<()>),
    CatchUp(Sender<Need>),
    EndPass(Sender<()>),
    Flush(Flush),
    Facts {
        keys: Vec<PrimaryKey>,
        reply: Sender<Vec<Option<RowFacts>>>,
    },
    Repair {
        keys: Vec<PrimaryKey>,
        orphans: Vec<(RowId, PrimaryKey)>,
    },
    BeginExport {
        value_columns: Vec<String>,
        log_from: Timestamp,
        flushed: FlushReply,
        reply: Sender<Option<Vec<u8>>>,
    },
    Export(Sender<Option<(Vec<u8>, bool)>>),
}

//! The merge rules, for one cell.
//!
//! A multi-cell column is kept as one cell too, with no times for its elements. So the log settles
//! only the writes that replace all of them, and any other has the row read again.

use std::num::NonZeroU32;
use std::time::Duration;

use pilotfish_model::{Moment, Now, SmallBytes, Timestamp, Value};

/// How long a write in progress may show in the log but not in the table, or the reverse.
pub const SETTLE: Duration = Duration::from_secs(1);

/// Expiry is known to about a second, so two estimates this close are of the same write.
const EXPIRY_SLACK: u32 = 2;

/// What is remembered of a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    /// The value itself.
    Bytes(SmallBytes),
    /// The digest of an embedding or a searched text, which only the indexes hold whole.
    Digest(NonZeroU32),
}

impl From<&Value> for Content {
    fn from(value: &Value) -> Self {
        match value {
            Value::Bytes(bytes) => Self::Bytes(bytes.clone()),
            Value::Embedding(embedding) => Self::Digest(embedding.digest()),
            Value::Text(text) => Self::Digest(text.digest()),
        }
    }
}

/// What is known of a cell. A tombstone or an expired cell has a timestamp but no value.
#[derive(Clone, Debug)]
pub(crate) struct Cell {
    pub(crate) value: Option<Content>,
    pub(crate) expires: Option<NonZeroU32>,
    /// The value lasts until `expires` at least, and only the table knows how much longer.
    pub(crate) may_outlast: bool,
    pub(crate) written: Timestamp,
    /// When the cell's state was learnt. A read sent earlier may not show it.
    pub(crate) learnt: Moment,
    pub(crate) shape: Shape,
}

/// How much a cell's times say of the elements in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Shape {
    /// It is one cell in the table too.
    #[default]
    Single,
    /// It is multi-cell, and one logged write or delete made it what it is.
    Uniform,
    /// It is multi-cell, and its elements may each have other times. `written` is no earlier than
    /// any of those, or than any removal of an element. `expires` is when the first one goes.
    Mixed,
}

impl Shape {
    /// What a cell of this shape becomes, if it is multi-cell.
    pub(crate) fn or_single(self, multi_cell: Self) -> Self {
        if self == Self::Single { self } else { multi_cell }
    }
}

/// A value that the log or the table says a cell has.
#[derive(Clone)]
pub(crate) struct Version {
    pub(crate) value: Content,
    pub(crate) written: Timestamp,
    pub(crate) expires: Option<NonZeroU32>,
}

/// How far back what is remembered can be relied on.
#[derive(Clone, Copy)]
pub(crate) struct Horizon {
    /// Removals stamped up to here may be unknown, or undone, so a change this old proves nothing.
    pub(crate) floor: Timestamp,
    /// Removals learnt up to here may be forgotten, so a read this old proves nothing.
    pub(crate) blind_until: Moment,
}

/// What merging did to a cell, and whether the table must have the last word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Merged {
    /// The value is another than before.
    pub(crate) changed: bool,
    /// The row must be read again.
    pub(crate) reread: bool,
}

impl Merged {
    pub(crate) const REREAD: Self = Self { changed: false, reread: true };

    pub(crate) fn both(self, other: Self) -> Self {
        Self { changed: self.changed || other.changed, reread: self.reread || other.reread }
    }
}

impl Default for Cell {
    fn default() -> Self {
        let (value, expires, learnt, shape) = Default::default();
        Self { value, expires, may_outlast: false, written: Timestamp::MIN, learnt, shape }
    }
}

impl Cell {
    /// Merges a logged write, whose expiry `is_exact` or else the earliest possible. Tombstones up
    /// to `floor` may be unknown.
    pub(crate) fn write(
        &mut self,
        new: Version,
        is_exact: bool,
        floor: Timestamp,
        now: Moment,
    ) -> Merged {
        // A write that is sent again starts its TTL anew, so a repeat can only make a cell last.
        let may_prolong = !is_exact && self.expires.is_some() && self.has_value_of(&new);
        if (self.is(&new) || may_prolong) && new.written > floor {
            if may_prolong {
                (self.expires, self.may_outlast) = (self.expires.min(new.expires), true);
            }
            self.learnt = now;
            Merged::default()
        } else if new.written > self.written.max(floor) {
            self.shape = self.shape.or_single(Shape::Uniform);
            let changed = self.replace(Some(new), now);
            self.may_outlast = !is_exact;
            Merged { changed, reread: false }
        } else {
            // Only the table knows who wins a tie, what lies below the floor, and whether the
            // newer state that this write lost to has been truncated away.
            Merged::REREAD
        }
    }

    /// Merges a logged write of a null. That of a multi-cell column spares the elements stamped the
    /// same, so that one write can clear it and fill it.
    pub(crate) fn clear(&mut self, at: Timestamp, floor: Timestamp, now: Moment) -> Merged {
        let at = Timestamp(at.0.saturating_sub(i64::from(self.shape != Shape::Single)));
        self.delete(at, floor, now)
    }

    /// Merges a logged write to some of the elements.
    pub(crate) fn patch(&mut self, at: Timestamp) -> Merged {
        (self.shape, self.written) = (Shape::Mixed, self.written.max(at));
        Merged::REREAD
    }

    /// Merges a logged delete, which wins a tie.
    pub(crate) fn delete(&mut self, at: Timestamp, floor: Timestamp, now: Moment) -> Merged {
        if at < self.written {
            // Some of the elements may be older than the delete.
            return Merged { changed: false, reread: self.shape == Shape::Mixed };
        }
        self.shape = self.shape.or_single(Shape::Uniform);
        let changed = self.replace(None, now);
        self.written = at;
        // A delete from before a TRUNCATE has no power over what was written after it.
        Merged { changed, reread: changed && at <= floor }
    }

    /// Brings a cell without a value under a tombstone that was kept elsewhere.
    pub(crate) fn cover(&mut self, at: Timestamp, learnt: Moment) {
        self.written = self.written.max(at);
        self.learnt = self.learnt.max(learnt);
    }

    /// Merges what a read sent at `started` found.
    pub(crate) fn observe(
        &mut self,
        found: Option<Version>,
        started: Moment,
        horizon: Horizon,
        now: Moment,
    ) -> Merged {
        // The write time of mixed elements can fall, when the latest is removed. So it cannot tell
        // which of two states is the later, and is kept from falling.
        let is_mixed = self.shape == Shape::Mixed;
        let least = if is_mixed { self.written } else { Timestamp::MIN };
        let found = found.map(|found| Version { written: found.written.max(least), ..found });
        let outlasts = |found: &Version| self.may_outlast && self.has_value_of(found);
        let agrees = found.as_ref().map_or(self.value.is_none(), |it| self.is(it) || outlasts(it));
        if agrees {
            if let Some(found) = found.filter(|_| started > self.learnt) {
                (self.expires, self.may_outlast) = (found.expires, false);
            }
            return Merged::default();
        }
        let found_at = found.as_ref().map(|found| found.written);
        if started <= self.learnt.max(horizon.blind_until) {
            let superseded = found_at.is_some_and(|at| at.max(horizon.floor) < self.written);
            return Merged { changed: false, reread: !superseded };
        }
        // The table is the truth. But if it contradicts what has only just been logged, it may
        // be a moment behind its log.
        let contradicts = found_at.is_none_or(|at| at <= self.written);
        let reread = contradicts && !is_mixed && started < self.learnt + SETTLE;
        self.shape = self.shape.or_single(Shape::Mixed);
        Merged { changed: self.replace(found, now), reread }
    }

    /// Merges the fact that a pass begun at `started` never met the row. It may have gone by
    /// before a later write, so this says nothing of what was learnt since.
    pub(crate) fn miss(&mut self, started: Moment, horizon: Horizon, now: Moment) -> Merged {
        if self.learnt >= started {
            return Merged::default();
        }
        self.observe(None, started, horizon, now)
    }

    /// Drops the value if its time has come. The timestamp stays, and still hides older writes.
    pub(crate) fn expire(&mut self, now: Now) -> Merged {
        if self.value.is_none() || self.expires.is_none_or(|at| at.get() > now.wall.seconds()) {
            return Merged::default();
        }
        self.learnt = now.moment;
        if self.shape == Shape::Mixed || self.may_outlast {
            self.expires = None;
            return Merged::REREAD;
        }
        self.value = None;
        Merged { changed: true, reread: false }
    }

    /// Whether the cell holds just this version.
    pub(crate) fn is(&self, other: &Version) -> bool {
        let same_expiry = match (self.expires, other.expires) {
            (Some(ours), Some(theirs)) => ours.get().abs_diff(theirs.get()) <= EXPIRY_SLACK,
            (ours, theirs) => ours == theirs,
        };
        self.has_value_of(other) && same_expiry
    }

    /// Whether the cell holds this version's value under its timestamp, whenever that expires.
    pub(crate) fn has_value_of(&self, other: &Version) -> bool {
        self.written == other.written && self.value.as_ref() == Some(&other.value)
    }

    /// A null has no timestamp of its own, so it keeps the last one known.
    fn replace(&mut self, new: Option<Version>, now: Moment) -> bool {
        (self.learnt, self.may_outlast) = (now, false);
        self.expires = new.as_ref().and_then(|new| new.expires);
        self.written = new.as_ref().map_or(self.written, |new| new.written);
        let value = new.map(|new| new.value);
        // Two embeddings with one digest may still differ.
        let changed = self.value != value || matches!(value, Some(Content::Digest(_)));
        self.value = value;
        changed
    }
}

//! Which streams share a statement.
//!
//! For each page of an `IN`, ScyllaDB reads every remaining partition up to the page's size, and
//! keeps one page. So an `IN` is never paged. Streams share one only if their rows are expected to
//! fit a page, and those that turn out not to are read one by one.

use crate::entry::StreamId;

/// The most keys that ScyllaDB allows in an `IN`.
pub(super) const MOST_IN: usize = 100;

/// Packs streams, each with the rows expected of it, into groups that fill at most half a page. A
/// stream with more than that is alone.
pub(super) fn pack(
    streams: impl IntoIterator<Item = (StreamId, u32)>,
    page_size: u32,
) -> Vec<Vec<StreamId>> {
    let (mut groups, mut room) = (Vec::<Vec<_>>::new(), None);
    for (stream, rows) in streams {
        match (groups.last_mut(), room.and_then(|room: u32| room.checked_sub(rows))) {
            (Some(group), Some(left)) if group.len() < MOST_IN => {
                group.push(stream);
                room = Some(left);
            }
            _ => {
                groups.push(vec![stream]);
                room = (page_size / 2).checked_sub(rows);
            }
        }
    }
    groups
}

/// The streams of a group that a first page has not finished, given the stream of each of its rows.
/// The order of partitions is the database's choice, so one with no row there may be yet to come.
pub(super) fn unfinished(group: &[StreamId], mut met: Vec<StreamId>) -> Vec<StreamId> {
    met.dedup();
    met.pop();
    group.iter().filter(|stream| !met.contains(stream)).copied().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(rows: &[u32]) -> Vec<usize> {
        pack(rows.iter().map(|&rows| ([0; 16], rows)), 1000).iter().map(Vec::len).collect()
    }

    #[test]
    fn no_group_exceeds_the_limit_on_in_or_half_a_page() {
        assert_eq!(sizes(&[0; 256]), [100, 100, 56]);
        assert_eq!(sizes(&[100; 12]), [5, 5, 2]);
        assert_eq!(sizes(&[0, 0, 501, 0, 0]), [2, 1, 2]);
    }

    #[test]
    fn only_the_streams_before_a_pages_last_are_finished() {
        let [a, b, c] = [1, 2, 3].map(|number| [number; 16]);
        assert_eq!(unfinished(&[a, b, c], vec![c, c, a, a]), [a, b]);
        assert_eq!(unfinished(&[a, b], vec![]), [a, b]);
    }
}

//! What an index needs of the memory limit, and what to tell its user when that is too much.
//!
//! A first build that does not fit is given up, and says what would. An index that is already built
//! leaves new rows out, shows that it is behind, and catches up once there is room.

use std::time::Duration;

use bytesize::ByteSize;
use pilotfish_merge::Rows;
use pilotfish_model::{Field, IndexDefinition, IndexOptions, Quantization};
use pilotfish_store::{Backend, Store};

/// How often an index that does not fit looks whether there is room by now.
pub(super) const ROOM_CHECK: Duration = Duration::from_secs(1);

/// The table of an index that does not fit may shrink, and only another scan can tell.
pub(super) const REESTIMATE_INTERVAL: Duration = Duration::from_mins(30);

/// About what one more row takes.
pub(crate) fn bytes_per_row(index: &IndexDefinition, backend: Backend) -> u64 {
    (Rows::bytes_per_row(index) + Store::bytes_per_row(index, backend)) as u64
}

/// Why a first build was given up.
pub(super) struct Shortfall {
    /// About what the index needs.
    pub(super) bytes: u64,
    pub(super) advice: String,
}

impl Shortfall {
    /// For an index that has just run out of memory with `used` bytes, of a table estimated at
    /// `rows` rows. `room` is all that it could have now.
    pub(super) fn of(
        index: &IndexDefinition,
        backend: Backend,
        rows: u64,
        used: u64,
        room: u64,
    ) -> Self {
        let need = |quantization| {
            let options = IndexOptions { quantization, ..index.options };
            rows.saturating_mul(bytes_per_row(
                &IndexDefinition { options, ..index.clone() },
                backend,
            ))
        };
        // It has just failed to fit, whatever the estimate says.
        let bytes =
            need(index.options.quantization).max(used + used / 20 + bytes_per_row(index, backend));
        let smaller = [Quantization::F16, Quantization::I8, Quantization::B1];
        let fits = |&it: &Quantization| need(it) < need(index.options.quantization).min(room);
        let or_else = smaller.into_iter().find(fits).map_or_else(String::new, |fits| {
            let (name, size) = (fits.to_string().to_lowercase(), ByteSize(need(fits)));
            format!(", or create it with 'quantization': '{name}', which needs about {size}")
        });
        let advice = format!(
            "it needs about {} of memory, and {} is free; raise --memory-limit{or_else}",
            ByteSize(bytes),
            ByteSize(room),
        );
        Self { bytes, advice }
    }
}

/// What an index shows that would add more to a shared graph than there is room for.
pub(super) fn filter_columns_do_not_fit(limit: u64) -> String {
    format!(
        "its filter columns do not fit in the memory limit of {}; raise --memory-limit, or create \
         it with fewer of them",
        ByteSize(limit)
    )
}

/// What an index that serves shows while it does without the field of a SAI index.
pub(super) fn field_does_not_fit(field: &Field, limit: u64) -> String {
    format!(
        "column {} does not fit in the memory limit of {}, so the coordinator filters on it, which \
         is slower; raise --memory-limit",
        field.column().name,
        ByteSize(limit)
    )
}

/// What an index that serves shows while it leaves rows out.
pub(super) fn limit_is_reached(limit: u64) -> String {
    format!(
        "the memory limit of {} is reached, so new rows are left out for now; raise \
         --memory-limit, delete rows or drop an index",
        ByteSize(limit)
    )
}

/// What an index shows while the data folder has no room for its vectors.
pub(super) const DISK_IS_FULL: &str = "the data folder has no room for more vectors, so new rows \
    are left out for now; free some of its disk, or delete rows";

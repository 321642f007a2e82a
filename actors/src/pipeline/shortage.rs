//! What happens when an index meets the memory limit.
//!
//! A first build that does not fit is given up, and says what would. An index that is already
//! built turns new rows away, shows that it is behind, and reads the table again once there is room.

use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use pilotfish_merge::Rows;
use pilotfish_model::{IndexDefinition, IndexOptions, Quantization};
use pilotfish_store::{Engine, Searcher};

use super::{Ending, Exit, Pipeline};

const FIRST_PAUSE: Duration = Duration::from_secs(1);

/// Each attempt scans the table, and a little room may again be too little.
const LONGEST_PAUSE: Duration = Duration::from_mins(5);

/// About what one more row takes.
pub(super) fn bytes_per_row(index: &IndexDefinition, engine: Engine) -> u64 {
    (Rows::bytes_per_row(index) + Searcher::bytes_per_row(index, engine)) as u64
}

impl Pipeline {
    /// Gives up a first build, of a table estimated to have this many rows.
    pub(super) fn does_not_fit(&self, rows: u64) -> Exit {
        let need = |quantization| {
            let options = IndexOptions { quantization, ..self.index.options };
            let index = IndexDefinition { options, ..IndexDefinition::clone(&self.index) };
            rows.saturating_mul(bytes_per_row(&index, self.context.config.engine))
        };
        let budget = &self.context.budget;
        let room = budget.limit.min(budget.room() + self.monitor.room().used);
        // It has just failed to fit, whatever the estimate says.
        let bytes = need(self.index.options.quantization).max(room + room / 20);
        let smaller = [Quantization::F16, Quantization::I8, Quantization::B1];
        let fits = |&it: &Quantization| need(it) < need(self.index.options.quantization).min(room);
        let or_else = smaller.into_iter().find(fits).map_or_else(String::new, |fits| {
            let (name, size) = (fits.to_string().to_lowercase(), ByteSize(need(fits)));
            format!(", or create it with 'quantization': '{name}', which needs about {size}")
        });
        let why = format!(
            "it needs about {} of memory, and {} is free; raise --memory-limit{or_else}",
            ByteSize(bytes),
            ByteSize(room),
        );
        Exit::DoesNotFit { bytes, why }
    }

    pub(super) async fn catch_up_when_there_is_room(self: Arc<Self>) -> Ending {
        loop {
            self.monitor.runs_short().await;
            let limit = ByteSize(self.context.budget.limit);
            let text = format!(
                "the memory limit of {limit} is reached, so new rows are left out for now; raise \
                 --memory-limit, delete rows or drop an index"
            );
            tracing::warn!("{text}");
            let _shown = self.handle.problems.show(text);
            let mut pause = FIRST_PAUSE;
            while self.monitor.room().is_short {
                tokio::time::sleep(pause).await;
                if self.monitor.room().rows > 0 {
                    self.monitor.forgive_shortage(|| self.passes.want_full());
                    self.passes.finished().await;
                    pause = (2 * pause).min(LONGEST_PAUSE);
                }
            }
            tracing::info!("the rows that were left out for want of memory are indexed");
        }
    }
}

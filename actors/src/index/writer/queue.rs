//! The edits that wait for one store, and which of them may run side by side.
//!
//! Edits start in order. One that concerns the number or the key of an edit that is running waits
//! for it, and so does all that follows. An edit of static cells concerns every key of its partition.
//! Nothing else waits, so there is no barrier between batches.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use pilotfish_model::{Edit, PrimaryKey, RowId};

/// An edit's position in the order in which edits were queued.
pub(super) type Sequence = u64;

#[derive(Default)]
pub(super) struct Queue {
    waiting: VecDeque<Edit>,
    /// The sequence of the first edit that waits.
    head: Sequence,
    /// For each row whose last edit is a put that still waits, that edit's sequence.
    last_puts: HashMap<RowId, Sequence>,
    /// What each job that is running edits, under the sequence of its first edit.
    running: BTreeMap<Sequence, Vec<(RowId, PrimaryKey)>>,
    busy_rows: HashSet<RowId>,
    busy_keys: HashSet<PrimaryKey>,
    /// The partitions whose static cells are being edited, and the jobs that do it.
    busy_statics: Vec<(Sequence, PrimaryKey)>,
}

impl Queue {
    /// Returns false if the edit was folded into one that waits, so that a hot row costs one edit.
    pub(super) fn push(&mut self, edit: Edit) -> bool {
        if edit.is_of_statics() {
            self.waiting.push_back(edit);
            return true;
        }
        let last = self.last_puts.get(&edit.row).map(|sequence| (sequence - self.head) as usize);
        let earlier =
            last.map(|at| &mut self.waiting[at]).filter(|earlier| earlier.key == edit.key);
        match (earlier.and_then(|earlier| earlier.put.as_mut()), edit.put) {
            (Some(earlier), Some(put)) => {
                earlier.values = put.values;
                earlier.vector = put.vector.or(earlier.vector.take());
                false
            }
            (_, put) => {
                match put {
                    Some(_) => self.last_puts.insert(edit.row, self.end()),
                    None => self.last_puts.remove(&edit.row),
                };
                self.waiting.push_back(Edit { put, ..edit });
                true
            }
        }
    }

    pub(super) fn waiting(&self) -> usize {
        self.waiting.len()
    }

    /// The sequence that the next edit will get.
    pub(super) fn end(&self) -> Sequence {
        self.head + self.waiting.len() as Sequence
    }

    /// Every edit before this sequence has been applied.
    pub(super) fn done_until(&self) -> Sequence {
        self.running.keys().next().copied().unwrap_or(self.head)
    }

    /// Takes about `size` edits that may run now, in order, beside those that are running.
    pub(super) fn start(&mut self, size: usize) -> Option<(Sequence, Vec<Edit>)> {
        let (first, mut edits) = (self.head, Vec::<Edit>::new());
        let mut statics = Vec::new();
        while let Some(next) = self.waiting.front() {
            // A number is often removed and given again at once, and static cells come with their
            // rows. Parting those would stall the queue.
            let is_wanted = edits.len() < size
                || edits.last().is_some_and(|last| last.row == next.row && last.put.is_none())
                || (edits.len() < 2 * size
                    && statics.last().is_some_and(|it| is_in(&next.key, it)));
            let may_start = is_wanted && !self.must_wait(next);
            let Some(edit) = self.waiting.pop_front_if(|_| may_start) else { break };
            statics.extend(edit.is_of_statics().then(|| edit.key.clone()));
            if self.last_puts.get(&edit.row) == Some(&self.head) {
                self.last_puts.remove(&edit.row);
            }
            self.head += 1;
            edits.push(edit);
        }
        if edits.is_empty() {
            return None;
        }
        self.busy_statics.extend(statics.into_iter().map(|partition| (first, partition)));
        self.busy_rows.extend(edits.iter().map(|edit| edit.row));
        self.busy_keys.extend(edits.iter().map(|edit| edit.key.clone()));
        self.running.insert(first, edits.iter().map(|edit| (edit.row, edit.key.clone())).collect());
        Some((first, edits))
    }

    fn must_wait(&self, edit: &Edit) -> bool {
        if edit.is_of_statics() {
            return self.busy_keys.iter().any(|key| is_in(key, &edit.key));
        }
        self.busy_rows.contains(&edit.row)
            || self.busy_keys.contains(&edit.key)
            || self.busy_statics.iter().any(|(_, partition)| is_in(&edit.key, partition))
    }

    /// Frees what a burst of edits has left, once they are done.
    pub(super) fn shrink(&mut self) {
        const KEPT: usize = 1024;
        if self.waiting.is_empty() {
            self.waiting.shrink_to(KEPT);
            self.last_puts.shrink_to(KEPT);
        }
    }

    /// Ends the job that [`start`](Self::start) gave this sequence. Returns how many edits it had.
    pub(super) fn finish(&mut self, job: Sequence) -> usize {
        let edited = self.running.remove(&job).unwrap_or_default();
        for (row, key) in &edited {
            self.busy_rows.remove(row);
            self.busy_keys.remove(key);
        }
        self.busy_statics.retain(|(of, _)| *of != job);
        edited.len()
    }
}

fn is_in(key: &PrimaryKey, partition: &PrimaryKey) -> bool {
    key.packed().starts_with(partition.packed())
}

#[cfg(test)]
mod tests {
    use pilotfish_model::Put;

    use super::*;

    fn edit(row: u32, key: u8, vector: Option<Option<f32>>) -> Edit {
        let put = vector.map(|vector| Put { values: vec![], vector: vector.map(|x| [x].into()) });
        Edit { row: RowId(row), key: PrimaryKey::new([&[key][..]]), put }
    }

    fn queue(edits: impl IntoIterator<Item = Edit>) -> Queue {
        let mut queue = Queue::default();
        edits.into_iter().for_each(|edit| _ = queue.push(edit));
        queue
    }

    #[test]
    fn a_slow_job_holds_back_no_edit_of_other_rows() {
        let mut queue = queue((0..100).map(|row| edit(row, row as u8, Some(Some(1.0)))));
        let (slow, _) = queue.start(1).unwrap();
        while let Some((job, _)) = queue.start(7) {
            queue.finish(job);
        }
        assert_eq!((queue.waiting(), queue.done_until()), (0, 0));
        queue.finish(slow);
        assert_eq!(queue.done_until(), 100);
    }

    #[test]
    fn an_edit_waits_for_a_running_one_of_its_number_or_its_key() {
        for later in [edit(1, 9, Some(Some(1.0))), edit(9, 1, Some(Some(1.0)))] {
            let mut queue = queue([edit(1, 1, None), edit(2, 2, None), later.clone()]);
            let (job, _) = queue.start(2).unwrap();
            assert_eq!(queue.start(2), None);
            queue.finish(job);
            assert_eq!(queue.start(2), Some((2, vec![later])));
        }
    }

    #[test]
    fn static_cells_are_edited_apart_from_their_own_rows_alone() {
        let row = |p: u8, c: u8| Edit {
            key: PrimaryKey::new([&[p][..], &[c]]),
            ..edit(c.into(), 0, None)
        };
        let statics = |p: u8| Edit::of_statics(PrimaryKey::new([&[p][..]]), vec![]);
        for (first, second, waits) in [
            (row(1, 1), statics(1), true),
            (statics(1), row(1, 1), true),
            (statics(1), statics(1), true),
            (statics(1), statics(2), false),
            (statics(1), row(2, 1), false),
        ] {
            let mut queue = queue([first]);
            queue.start(1).unwrap();
            queue.push(second);
            assert_eq!(queue.start(1).is_none(), waits);
        }
    }

    #[test]
    fn puts_of_one_row_are_folded_but_not_across_its_removal() {
        let puts = [Some(1.0), Some(2.0), None].map(|vector| edit(1, 1, Some(vector)));
        let later = [edit(1, 1, None), edit(1, 1, Some(Some(3.0)))];
        let (_, edits) = queue(puts.into_iter().chain(later.clone())).start(9).unwrap();
        assert_eq!(edits, [&[edit(1, 1, Some(Some(2.0)))][..], &later].concat());
    }
}

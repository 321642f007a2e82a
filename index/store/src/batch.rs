//! Boils a batch of edits down to one step for each row, so that the rows can go in parallel.

use std::collections::HashMap;
use std::sync::OnceLock;

use pilotfish_model::{Edit, IndexDefinition, PrimaryKey, RowId, SmallBytes};

use crate::ApplyError;
use crate::row::{self, Row};

/// Keeps the first fault of a batch, whichever thread meets it.
#[derive(Default)]
pub(crate) struct Faults(OnceLock<ApplyError>);

impl Faults {
    pub(crate) fn note(&self, outcome: Result<(), impl Into<ApplyError>>) {
        if let Err(fault) = outcome {
            self.0.get_or_init(|| fault.into());
        }
    }

    pub(crate) fn into_result(self) -> Result<(), ApplyError> {
        self.0.into_inner().map_or(Ok(()), Err)
    }
}

/// What a row is to become.
pub(crate) struct Put {
    pub(crate) row: Row,
    /// `None` keeps the present one.
    pub(crate) vector: Option<Vec<f32>>,
}

/// The net effect of a batch on one row number: a removal, a put, or one and then the other.
pub(crate) struct Step {
    pub(crate) id: RowId,
    pub(crate) removes: bool,
    pub(crate) put: Option<Put>,
}

impl Step {
    /// Fits the step to the key that its number has now. A number that passes to another key is
    /// emptied first, which is how a running search learns that it changed hands.
    pub(crate) fn settle(&mut self, present: Option<&PrimaryKey>, faults: &Faults) {
        let survivor = present.filter(|_| !self.removes);
        let is_new = |put: &Put| survivor != Some(&put.row.key);
        if self.put.take_if(|put| is_new(put) && put.vector.is_none()).is_some() {
            faults.note(Err(ApplyError::NoVector(self.id)));
        }
        self.removes = present.is_some() && (self.removes || self.put.as_ref().is_some_and(is_new));
    }

    fn then_put(&mut self, mut put: Put) -> Result<(), ApplyError> {
        if let (None, Some(earlier)) = (&put.vector, &mut self.put) {
            if earlier.row.key != put.row.key {
                return Err(ApplyError::NoVector(self.id));
            }
            put.vector = earlier.vector.take();
        }
        self.put = Some(put);
        Ok(())
    }
}

/// The steps, in the order in which their rows first appear. Faulty edits are left out.
pub(crate) fn merge(definition: &IndexDefinition, edits: Vec<Edit>, faults: &Faults) -> Vec<Step> {
    let mut steps = Vec::with_capacity(edits.len());
    let mut positions = HashMap::with_capacity(edits.len());
    for edit in edits {
        let id = edit.row();
        let position = *positions.entry(id).or_insert_with(|| {
            steps.push(Step { id, removes: false, put: None });
            steps.len() - 1
        });
        let step = &mut steps[position];
        match edit {
            Edit::Remove { .. } => *step = Step { id, removes: true, put: None },
            Edit::Put { key, values, vector, .. } => {
                let put = checked(definition, id, key, &values, vector);
                faults.note(put.and_then(|put| step.then_put(put)));
            }
        }
    }
    steps
}

fn checked(
    definition: &IndexDefinition,
    id: RowId,
    key: PrimaryKey,
    values: &[Option<SmallBytes>],
    vector: Option<Vec<f32>>,
) -> Result<Put, ApplyError> {
    if let Some(vector) = &vector {
        row::check_length(definition, vector)?;
        if row::first_not_finite(vector).is_some() {
            return Err(ApplyError::NotFinite(id));
        }
    }
    Ok(Put { row: Row::new(definition, key, values)?, vector })
}

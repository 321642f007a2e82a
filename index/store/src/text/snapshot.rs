//! Saving the rows of a full-text index while they change, and restoring them.
//!
//! The form is the analyzer's name and the number of slots, and for each slot its packed key or a
//! null. After a key comes one string: the document's terms, each followed by a space, which no term
//! has. A stop word is an empty term. Postings are made anew from those.

use std::io::{self, Read, Write};

use byteorder::{LE, ReadBytesExt, WriteBytesExt};
use pilotfish_model::{Analyzer, PrimaryKey, RowId, SmallBytes};
use pilotfish_text::{Document, TextIndex};
use pilotfish_vector::{LoadError, Slot};

use super::{Contents, Texts};
use crate::layout::Layout;
use crate::row::Row;
use crate::strings::{read_key, read_string, write_string};
use crate::table::Table;

impl Texts {
    pub(crate) fn save(&self, out: &mut dyn Write) -> io::Result<()> {
        let span = self.read().table.span();
        write_string(out, Some(self.analyzer.to_string().as_bytes()))?;
        out.write_u32::<LE>(span)?;
        for number in 0..span {
            let contents = self.read();
            let row = contents.table.key(Slot(number)).zip(contents.index.document(number));
            drop(contents);
            write_string(out, row.as_ref().map(|(key, _)| &**key.packed()))?;
            if let Some((_, Document(terms))) = row {
                let words = terms.iter().flat_map(|it| [it.as_deref().unwrap_or_default(), b" "]);
                write_string(out, Some(&Vec::from_iter(words).concat()))?;
            }
        }
        Ok(())
    }
}

/// The keys and terms of a snapshot, read but not yet joined with their values.
pub(crate) struct SavedTexts {
    analyzer: Analyzer,
    /// The key in each slot.
    pub(crate) keys: Vec<Option<PrimaryKey>>,
    index: TextIndex,
}

impl SavedTexts {
    pub(crate) fn read(analyzer: Analyzer, input: &mut dyn Read) -> Result<Self, LoadError> {
        if read_string(input)?.as_deref() != Some(analyzer.to_string().as_bytes()) {
            return Err(LoadError::Damaged("the analyzer"));
        }
        let (mut keys, mut index) = (Vec::new(), TextIndex::default());
        for number in 0..input.read_u32::<LE>()? {
            keys.push(read_key(0, input)?);
            if keys[number as usize].is_some() {
                let words = read_string(input)?.ok_or(LoadError::Damaged("a text"))?;
                let words = words.split_inclusive(|byte| *byte == b' ');
                let term = |word: &[u8]| (word.len() > 1).then(|| word[..word.len() - 1].into());
                index.put(number, &Document(words.map(term).collect()));
            }
        }
        Ok(Self { analyzer, keys, index })
    }

    /// Like [`SavedStore::restore`](crate::SavedStore::restore).
    pub(crate) fn restore(
        self,
        layout: &Layout,
        mut claim: impl FnMut(RowId, &PrimaryKey) -> Option<Vec<Option<SmallBytes>>>,
    ) -> (Texts, Vec<PrimaryKey>) {
        let Self { analyzer, keys, mut index } = self;
        let (mut table, mut misfits) = (Table::new(layout, &[]), Vec::new());
        for (number, key) in (0..).zip(keys).filter_map(|(number, key)| Some((number, key?))) {
            match claim(RowId(number), &key).map(|values| Row::new(layout, key.clone(), &values)) {
                Some(Ok(row)) => table.put_unindexed(Slot(number), &row),
                unfit => {
                    index.remove(number);
                    misfits.extend(unfit.map(|_| key));
                }
            }
        }
        table.build_indexes();
        (Texts { analyzer, contents: Contents { table, index }.into() }, misfits)
    }
}

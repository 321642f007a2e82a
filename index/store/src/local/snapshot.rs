//! A local index in a snapshot: the number of its partitions; the name and the contents of each;
//! the number of row numbers; and for each of those its partition's position, or a null, and then
//! its slot.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::sync::Arc;

use parking_lot::Mutex;
use pilotfish_vector::{LoadError, Slot};

use super::{Books, Local, Member, Place};
use crate::snapshot::{
    NULL, load_partition, read_number, read_string, require, save_partition, write_number,
    write_string,
};

impl Local {
    pub(crate) fn save(&self, out: &mut dyn Write) -> io::Result<()> {
        let members = self.members();
        write_number(out, members.len() as u32)?;
        for member in &members {
            write_string(out, Some(&member.name))?;
            save_partition(&self.definition, &member.partition, out)?;
        }
        let positions: HashMap<_, u32> = members.iter().map(Arc::as_ptr).zip(0..).collect();
        let places = self.places.read();
        write_number(out, places.len() as u32)?;
        for place in &*places {
            let found =
                |place: &Place| Some((*positions.get(&Arc::as_ptr(&place.member))?, place.slot));
            match place.as_ref().and_then(found) {
                Some((position, slot)) => {
                    write_number(out, position)?;
                    write_number(out, slot.0)?;
                }
                None => write_number(out, NULL)?,
            }
        }
        Ok(())
    }

    /// Fills an empty index.
    pub(crate) fn load(&mut self, input: &mut dyn Read) -> Result<(), LoadError> {
        // Each partition, and which of its slots hold a row that has no number yet.
        let mut members = Vec::new();
        let mut unclaimed = 0;
        for _ in 0..read_number(input)? {
            let (member, filled) = self.load_member(input)?;
            unclaimed += member.partition.count();
            members.push((member, filled));
        }
        for _ in 0..read_number(input)? {
            let mut place = None;
            let position = read_number(input)?;
            if position != NULL {
                let slot = Slot(read_number(input)?);
                place = members.get_mut(position as usize).and_then(|(member, filled)| {
                    let is_unclaimed = std::mem::take(filled.get_mut(slot.0 as usize)?);
                    is_unclaimed.then(|| Place { member: Arc::clone(member), slot })
                });
                require(place.is_some(), "a row's place")?;
                unclaimed -= 1;
            }
            self.places.get_mut().push(place);
        }
        require(unclaimed == 0, "the number of rows")
    }

    fn load_member(&mut self, input: &mut dyn Read) -> Result<(Arc<Member>, Vec<bool>), LoadError> {
        let name = read_string(input)?.ok_or(LoadError::Damaged("a partition's name"))?;
        require(!self.directory.get_mut().contains_key(&name), "a partition's name")?;
        let belongs = |row: &_| self.name_of(row) == name;
        let partition =
            load_partition(&self.definition, self.layout(&name), self.engine, input, belongs)?;
        let span = partition.table().span();
        let filled: Vec<bool> = (0..span).map(|slot| partition.key(Slot(slot)).is_some()).collect();
        let free = (0..span).filter(|&slot| !filled[slot as usize]).map(Slot).collect();
        let books = Mutex::new(Books { span, free, ..Books::default() });
        let member = Arc::new(Member { name: name.clone(), partition, books });
        self.directory.get_mut().insert(name, Arc::clone(&member));
        self.settle_books(&member);
        Ok((member, filled))
    }
}

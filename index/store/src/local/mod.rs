//! A local index: one partition for each value of its partition columns.

mod directory;
mod holders;
mod moves;

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::RwLock;
use pilotfish_model::{IndexOptions, RowId, SmallBytes, heap};
use pilotfish_vector::{Backend, IndexError, Slot};

use self::directory::Directory;
pub(crate) use self::directory::{Location, Member};
use self::holders::Holders;
use self::moves::Moves;
use crate::compacting::{Compacting, Step};
use crate::condition::Conjunction;
use crate::error::ApplyError;
use crate::layout::Layout;
use crate::partition::Partition;
use crate::planner::{Search, Strategy};
use crate::request::{Hit, keep_nearest};
use crate::row::Row;
use crate::table::Table;
use crate::upkeep::Agenda;

/// A search that names more partitions than this is long, and each is planned only when it is read.
const MOST_PLANNED: usize = 256;

pub(crate) struct Local {
    backend: Backend,
    options: IndexOptions,
    directory: Directory,
    /// Where each row is, by its number. Searches never look here.
    locations: RwLock<Vec<Option<Location>>>,
    moves: Moves,
    holders: Holders,
}

/// Which partitions a search reads.
pub(crate) struct Scope {
    /// The conditions on partition columns alone, so true of a whole partition or of none of it.
    conditions: Conjunction,
    /// The partitions that those name, each with its strategy if that has been chosen. With `None`
    /// the conditions are put to every partition that exists.
    named: Option<Vec<(SmallBytes, Option<Strategy>)>>,
}

impl Scope {
    /// Which partitions the search reads and how, in words.
    pub(crate) fn describe(&self, search: Search) -> String {
        match self.named.as_deref() {
            Some([(_, Some(strategy))]) => {
                format!("in one partition, {}", strategy.describe(search))
            }
            Some([(_, None)]) => "look in one partition, which has no rows".to_owned(),
            Some(named) => format!("search each of {} partitions, and merge", named.len()),
            None => "search each partition that passes the filter, and merge".to_owned(),
        }
    }

    /// About what the search costs, where comparing the query with one row's code costs 1.
    pub(crate) fn cost(&self) -> usize {
        let named = self.named.as_ref().filter(|named| named.len() <= MOST_PLANNED);
        let costs = named.map(|named| named.iter().flat_map(|(_, it)| it).map(|it| it.cost));
        costs.map_or(usize::MAX, |costs| costs.fold(0, usize::saturating_add))
    }
}

/// An empty table for the partition of that name.
pub(crate) fn table_of(name: &[u8], layout: &Layout) -> Table {
    Table::new(layout, if name.is_empty() { &[] } else { &layout.local })
}

/// The options of the vector index of the partition of that name.
pub(crate) fn options_of(name: &[u8], options: IndexOptions) -> IndexOptions {
    // Nobody searches the rows that are set aside, so the cheapest graph will do.
    if name.is_empty() {
        IndexOptions { connections: 4, build_beam: 8, ..options }
    } else {
        options
    }
}

/// An empty partition of that name.
pub(crate) fn empty_partition(
    name: &[u8],
    backend: Backend,
    options: IndexOptions,
    layout: &Layout,
) -> Result<Partition, IndexError> {
    Ok(Partition::new(backend, table_of(name, layout), backend.create(&options_of(name, options))?))
}

impl Local {
    /// What a row's location takes, beyond the row itself.
    pub(crate) const BYTES_PER_ROW: usize = size_of::<Option<Location>>();

    pub(crate) fn new(backend: Backend, options: IndexOptions) -> Self {
        let (directory, locations, moves, holders) = Default::default();
        Self { backend, options, directory, locations, moves, holders }
    }

    pub(crate) fn count(&self) -> usize {
        self.directory.count()
    }

    /// How many rows there are, those that are set aside included.
    pub(crate) fn held(&self) -> usize {
        self.directory.held()
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        let locations = heap::of_vec(&self.locations.read());
        self.directory.memory_bytes() + self.holders.memory_bytes() + locations
    }

    pub(crate) fn members(&self) -> Vec<Arc<Member>> {
        self.directory.members()
    }

    pub(crate) fn location(&self, row: RowId) -> Option<Location> {
        self.locations.read().get(row.0 as usize)?.clone()
    }

    pub(crate) fn rows_where(&self, wanted: impl Fn(&Location) -> bool) -> Vec<RowId> {
        let locations = self.locations.read();
        let rows = (0..).zip(&*locations).filter(|(_, it)| it.as_ref().is_some_and(&wanted));
        rows.map(|(row, _)| RowId(row)).collect()
    }

    pub(crate) fn unreachable(&self) -> Vec<RowId> {
        let mut lost = HashSet::new();
        for member in self.members().iter().filter(|member| !member.is_set_aside()) {
            let numbers = member.partition.numbers(Partition::unreachable);
            lost.extend(numbers.into_iter().map(|number| (Arc::as_ptr(member), number)));
        }
        self.rows_where(|it| lost.contains(&(Arc::as_ptr(&it.member), it.number)))
    }

    pub(crate) fn fit_to(&self, layout: &Layout) {
        if layout.static_scope().is_none() {
            self.holders.clear();
        }
        for member in self.members() {
            member.partition.fit_to(layout);
            self.directory.update_totals(&member);
        }
    }

    /// Adds a partition from a snapshot, given the number of the row in each filled slot.
    pub(crate) fn restore(
        &self,
        layout: &Layout,
        name: SmallBytes,
        partition: Partition,
        rows: Vec<(RowId, Slot)>,
    ) {
        let member = self.directory.insert(name, partition);
        for (row, slot) in rows {
            let location = Location { member: member.clone(), number: slot.0 };
            if let Some(key) =
                layout.static_scope().and_then(|_| member.partition.current().key(slot))
            {
                self.holders.update(&member, &key);
            }
            self.set_location(row, Some(location));
        }
    }

    /// Adds a row, or changes the one that has this number and key.
    pub(crate) fn put(
        &self,
        layout: &Layout,
        agenda: &Agenda,
        id: RowId,
        row: Row,
        vector: Option<Arc<[f32]>>,
    ) -> Result<(), ApplyError> {
        let (name, old) = (row.partition_name(layout), self.location(id));
        if let Some(Location { member, number }) =
            old.as_ref().filter(|old| old.member.name == name)
        {
            agenda.put((&name, &member.partition), *number, &row, vector.as_ref())?;
            self.holders.update(member, &row.key);
            self.directory.update_totals(member);
            return Ok(());
        }
        let held = |(partition, slot): (Arc<Partition>, _)| {
            partition.vectors().vector(slot).map(Arc::from)
        };
        let vector =
            vector.or_else(|| held(old.as_ref()?.locate()?)).ok_or(ApplyError::NoVector(id))?;
        let new = self
            .directory
            .allocate(&name, || empty_partition(&name, self.backend, self.options, layout))?;
        if let Err(error) =
            agenda.put((&name, &new.member.partition), new.number, &row, Some(&vector))
        {
            self.directory.free(new);
            return Err(error.into());
        }
        self.holders.update(&new.member, &row.key);
        self.directory.update_totals(&new.member);
        self.set_location(id, Some(new));
        if let Some(old) = old {
            if !name.is_empty() {
                self.moves.announce(&Arc::new((row, vector)));
            }
            self.vacate(agenda, old)?;
        }
        Ok(())
    }

    pub(crate) fn put_statics(&self, statics: &Row) {
        for member in self.holders.of(&statics.key).iter().filter_map(|it| self.directory.get(it)) {
            member.partition.put_statics(statics);
            self.directory.update_totals(&member);
        }
    }

    /// Has `step` do some upkeep of the partition of that name, if there still is one.
    pub(crate) fn tend(
        &self,
        name: &[u8],
        step: impl FnOnce(&Compacting) -> Result<Step, IndexError>,
    ) -> Result<Step, IndexError> {
        let Some(member) = self.directory.get(name) else { return Ok(Step::Nothing) };
        step(&member.partition).inspect(|_| self.directory.update_totals(&member))
    }

    pub(crate) fn remove(&self, agenda: &Agenda, id: RowId) -> Result<(), IndexError> {
        let Some(location) = self.location(id) else { return Ok(()) };
        self.set_location(id, None);
        self.vacate(agenda, location)
    }

    fn vacate(&self, agenda: &Agenda, location: Location) -> Result<(), IndexError> {
        let Location { member, number } = &location;
        let key = location.locate().and_then(|(partition, slot)| partition.key(slot));
        member.partition.remove(*number)?;
        key.iter().for_each(|key| self.holders.update(member, key));
        agenda.note_removal(&member.name, &member.partition);
        self.directory.free(location);
        Ok(())
    }

    fn set_location(&self, id: RowId, location: Option<Location>) {
        let (mut locations, at) = (self.locations.write(), id.0 as usize);
        if locations.len() <= at {
            locations.resize(at + 1, None);
        }
        locations[at] = location;
        while locations.pop_if(|last| last.is_none()).is_some() {}
        if locations.len() < locations.capacity() / 4 {
            locations.shrink_to_fit();
        }
    }

    /// Finds the partitions that `conditions` name by the columns at `positions`, and plans each.
    pub(crate) fn plan(
        &self,
        conditions: Conjunction,
        positions: &[usize],
        search: Search,
    ) -> Scope {
        // Several IN lists can name far more partitions than there are.
        let names = names(&conditions, positions, self.directory.len().max(MOST_PLANNED));
        let is_short = names.as_ref().is_some_and(|names| names.len() <= MOST_PLANNED);
        let planned = |name: Vec<u8>| {
            let member = is_short.then(|| self.directory.get(&name)).flatten();
            (name[..].into(), member.map(|member| member.partition.plan(search)))
        };
        Scope { conditions, named: names.map(|names| names.into_iter().map(planned).collect()) }
    }

    /// Replaces `hits` with the nearest rows of the partitions in scope.
    pub(crate) fn search(
        &self,
        scope: &Scope,
        search: Search,
        hits: &mut Vec<Hit>,
    ) -> Result<(), IndexError> {
        let search_one = |member: &Member, strategy: Option<Strategy>, hits: &mut Vec<Hit>| {
            let partition = member.partition.current();
            if member.is_set_aside() || !scope.conditions.passes(&partition.table().row(Slot(0))) {
                return Ok(());
            }
            partition.search(search, strategy.unwrap_or_else(|| partition.plan(search)), hits)
        };
        if let Some([(name, strategy)]) = scope.named.as_deref() {
            return self.directory.get(name).map_or(Ok(()), |it| search_one(&it, *strategy, hits));
        }

        // Watched first, so that a partition that a row has moved to by now is among those found.
        let moves = self.moves.watch();
        let members: Vec<_> = match &scope.named {
            Some(named) => named
                .iter()
                .filter_map(|(name, it)| Some((self.directory.get(name)?, *it)))
                .collect(),
            None => self.members().into_iter().map(|member| (member, None)).collect(),
        };
        let (limit, mut found) = (search.query.limit, Vec::new());
        for (member, strategy) in members {
            search_one(&member, strategy, &mut found)?;
            hits.append(&mut found);
            if hits.len() / 4 > limit {
                keep_nearest(hits, limit, search.key_columns);
            }
        }
        let moved = std::mem::take(&mut *moves.lock());
        for (row, vector) in moved.iter().map(Arc::as_ref) {
            if scope.conditions.passes(row) && search.conditions.passes(row) {
                let distance =
                    self.backend.distance(search.options, search.query.vector, vector)?;
                hits.push(Hit { key: row.key.clone(), distance });
            }
        }
        keep_nearest(hits, limit, search.key_columns);
        Ok(())
    }
}

/// The partitions that equalities name, unless a column has none or they give over `most` names.
fn names(conditions: &Conjunction, positions: &[usize], most: usize) -> Option<Vec<Vec<u8>>> {
    let mut names = vec![Vec::new()];
    for &position in positions {
        let of_columns = conditions.0.iter().filter_map(|condition| condition.of_column());
        let (_, ranges) = of_columns.into_iter().find(|(column, _)| *column == position)?;
        let values: Vec<&[u8]> = ranges.points()?.collect();
        if names.len().saturating_mul(values.len()) > most {
            return None;
        }
        let longer = |name| values.iter().map(move |value| [name, *value].concat());
        names = names.iter().map(Vec::as_slice).flat_map(longer).collect();
    }
    Some(names)
}

//! The `CREATE INDEX` statement that would allow a refused filter.

use pilotfish_model::{
    Column, Filter, IndexDefinition, IndexOptions, Restriction, View, excerpt, quote,
};

/// The longest index name that every database takes.
const LONGEST_NAME: usize = 48;

/// A filter may name any number of columns of any length, but a message must stay short.
const LONGEST_STATEMENT: usize = 4000;

/// What to do about a filter that needs ALLOW FILTERING and lacks it.
pub(crate) fn without_filtering(index: &IndexDefinition, filter: &Filter) -> String {
    match as_partition(index, filter).filter(|_| index.text.is_none()) {
        Some(partition) => format!("add ALLOW FILTERING, or {}", create(index, &partition, &[])),
        None => "add ALLOW FILTERING".to_owned(),
    }
}

/// What to do about a filter that the index cannot answer at all.
pub(crate) fn allowing(index: &IndexDefinition, filter: &Filter) -> String {
    if index.text.is_some() {
        return "give it a SAI index, or list it in a vector index of the table".to_owned();
    }
    if let Some(column) = unlisted_compound(index, filter) {
        return format!(
            "{:?} is a collection, tuple or user-defined type, which ScyllaDB lets no index list, \
             so copy what you filter on to a column of a native type; on Cassandra, give it a SAI index",
            excerpt(column)
        );
    }
    if let Some(partition) = as_partition(index, filter).filter(|_| !filter.allow_filtering) {
        return create(index, &partition, &[]);
    }
    let mut partition: Vec<&str> = index.local_partition.iter().map(String::as_str).collect();
    if !partition.iter().all(|column| filter.has_equality(column)) {
        partition.clear();
    }
    let is_key = |name: &str| index.key_columns.iter().any(|column| column.name == name);
    let mut filtering = Vec::new();
    for column in index.filtering.iter().map(String::as_str).chain(filter.columns()) {
        let is_new =
            !is_key(column) && !partition.contains(&column) && !filtering.contains(&column);
        if is_new && filtering.len() < LONGEST_STATEMENT / 4 {
            filtering.push(column);
        }
    }
    let remedy = create(index, &partition, &filtering);
    if filter.allow_filtering || filter.columns().count() == partition.len() {
        remedy
    } else {
        format!("add ALLOW FILTERING and {remedy}")
    }
}

/// A column that the index lacks, and that is compared with an array or an object. That is all that
/// tells of its type.
fn unlisted_compound<'a>(index: &IndexDefinition, filter: &'a Filter) -> Option<&'a str> {
    let of_whole_values = filter.restrictions.iter().filter(|it| it.view() == View::default());
    let mut pairs = of_whole_values.flat_map(|it| it.columns().iter().cycle().zip(it.values()));
    let (column, _) = pairs.find(|(column, value)| {
        value.get().starts_with(['[', '{']) && index.position(column).is_none()
    })?;
    Some(column)
}

/// The filter's columns, if a local index on them would leave nothing to filter.
fn as_partition<'a>(index: &IndexDefinition, filter: &'a Filter) -> Option<Vec<&'a str>> {
    let columns: Vec<&str> = filter.columns().collect();
    let can_partition = |(position, name): (usize, &&str)| {
        let known = index.columns().find(|column| column.name == **name);
        known.is_none_or(Column::can_partition) && !columns[..position].contains(name)
    };
    let fits = (1..=Filter::MAX_COLUMNS).contains(&columns.len())
        && filter.restrictions.iter().all(Restriction::is_equality)
        && columns.iter().enumerate().all(can_partition);
    fits.then_some(columns)
}

fn create(index: &IndexDefinition, partition: &[&str], filtering: &[&str]) -> String {
    let list = |columns: &[&str]| columns.iter().map(|name| quote(name)).collect::<Vec<_>>();
    let mut targets = Vec::new();
    if !partition.is_empty() {
        targets.push(format!("({})", list(partition).join(", ")));
    }
    targets.push(quote(&index.vector_column));
    targets.extend(list(filtering));
    let statement = format!(
        "CREATE CUSTOM INDEX {} ON {} ({}) USING 'vector_index'{}",
        quote(&name(index, partition, filtering)),
        index.table.quoted(),
        targets.join(", "),
        with_options(&index.options),
    );
    if statement.len() > LONGEST_STATEMENT {
        return "create an index that lists the filter's columns after the vector column"
            .to_owned();
    }
    format!("create an index that allows it: {statement}")
}

/// The database refuses a second index on a column unless it has a name.
fn name(index: &IndexDefinition, partition: &[&str], filtering: &[&str]) -> String {
    let mut words = vec![index.table.table.as_str(), &index.vector_column];
    for (word, columns) in [("per", partition), ("by", filtering)] {
        words.extend(columns.first().map(|_| word).into_iter().chain(columns.iter().copied()));
    }
    let name = words.join("_").replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let name = &name[..name.len().min(LONGEST_NAME - 2)];
    if name == index.name.index { format!("{name}_2") } else { name.to_owned() }
}

/// The new index will take over searches, so it must measure and store vectors as this one does.
fn with_options(options: &IndexOptions) -> String {
    let defaults = IndexOptions::new(options.dimensions).as_cql();
    let changed = options.as_cql().into_iter().filter(|option| !defaults.contains(option));
    let changed: Vec<_> = changed.map(|(name, value)| format!("'{name}': '{value}'")).collect();
    if changed.is_empty() {
        return String::new();
    }
    format!(" WITH OPTIONS = {{{}}}", changed.join(", "))
}

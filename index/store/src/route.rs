//! Which of several indexes on one column answers a filter.

use std::cmp::Reverse;

use pilotfish_model::{Filter, IndexDefinition, Test, View, excerpt};

use crate::error::FilterError;
use crate::suggestion;

/// The position of the index that should answer, among the serving indexes of one vector column.
///
/// The coordinator names the first index it finds on the column, whatever the WHERE clause. The
/// best is the one that is left with the fewest columns to filter on, then one that lists them, and
/// then the newest. The plugin has the same order. A refusal speaks of the first index unless
/// another comes closer, so put the named one first. All must have its similarity function.
pub fn route(indexes: &[&IndexDefinition], filter: &Filter) -> Result<usize, FilterError> {
    let fitting = indexes.iter().enumerate().filter(|(_, index)| misfit(index, filter).is_none());
    let best = fitting.min_by_key(|(_, index)| {
        (cost(index, filter), !lists_plainly(index, filter), Reverse(created(index)))
    });
    match best {
        Some((position, index)) if filter.allow_filtering || cost(index, filter) == 0 => {
            Ok(position)
        }
        Some((_, index)) => Err(FilterError::NeedsAllowFiltering {
            index: index.name.clone(),
            remedy: suggestion::without_filtering(index, filter),
        }),
        None => Err(refusal(indexes, filter).unwrap_or(FilterError::NoIndex)),
    }
}

/// The column that keeps an index from answering.
enum Misfit<'a> {
    Unrestricted(&'a str),
    NotIndexed(&'a str),
}

fn misfit<'a>(index: &'a IndexDefinition, filter: &'a Filter) -> Option<Misfit<'a>> {
    let not_indexed = filter.on_columns().find_map(|restriction| {
        let field = |column| match restriction.test() {
            Test::IsNull | Test::IsNotNull => index.any_field(column),
            _ => index.field(column, restriction.view()),
        };
        restriction.columns().iter().map(String::as_str).find(|column| field(column).is_none())
    });
    let unrestricted = || index.local_partition.iter().find(|column| !filter.has_equality(column));
    not_indexed.map(Misfit::NotIndexed).or_else(|| Some(Misfit::Unrestricted(unrestricted()?)))
}

fn refusal(indexes: &[&IndexDefinition], filter: &Filter) -> Option<FilterError> {
    let misfits = indexes.iter().filter_map(|index| Some((*index, misfit(index, filter)?)));
    let (closest, misfit) =
        misfits.min_by_key(|(_, misfit)| matches!(misfit, Misfit::NotIndexed(_)))?;
    let (index, remedy) = (closest.name.clone(), suggestion::allowing(closest, filter));
    Some(match misfit {
        Misfit::NotIndexed(column) => {
            FilterError::NotIndexed { index, column: excerpt(column), remedy }
        }
        Misfit::Unrestricted(column) => {
            FilterError::PartitionUnrestricted { index, column: column.to_owned(), remedy }
        }
    })
}

/// How many mentions of columns are not answered by choosing partitions.
fn cost(index: &IndexDefinition, filter: &Filter) -> usize {
    filter.columns().count().saturating_sub(index.local_partition.len())
}

/// Whether the filter only compares whole values, of columns that the index has without adopting.
fn lists_plainly(index: &IndexDefinition, filter: &Filter) -> bool {
    let keys = index.key_columns.iter().map(|column| &column.name);
    let listed = keys.chain(&index.local_partition).chain(&index.filtering);
    filter.on_columns().all(|restriction| {
        restriction.view() == View::default()
            && restriction.columns().iter().all(|name| listed.clone().any(|it| it == name))
    })
}

/// Older servers store a version that holds no time.
fn created(index: &IndexDefinition) -> u64 {
    let time_based = index.version.filter(|version| version.get_version_num() == 1);
    time_based.and_then(|version| version.get_timestamp()).map_or(0, |time| time.to_gregorian().0)
}

//! The narrowest type that holds every value of a column.

use pilotfish_model::CqlType;
use uuid::fmt::Hyphenated;

use crate::json::{self, Node};
use crate::literal::{self, DateOrder, DecimalMark};
use crate::names::excerpt;
use crate::record::{Kind, Origin, Value};

const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];
const SIGNS: [char; 6] = ['$', '€', '£', '¥', '₹', '%'];
const ORDERS: [Option<DateOrder>; 2] = [Some(DateOrder::DayFirst), Some(DateOrder::MonthFirst)];

/// What has been seen of one column.
#[derive(Clone, Debug, Default)]
pub(crate) struct Profile {
    /// The type if numbers are written with a point, and with a comma. `None` until a value.
    types: [Option<InferredType>; 2],
    /// The type if the column is a key. There `7.0` is whole, and anything else with a point is text.
    key_type: Option<InferredType>,
    values: u64,
    numbers: u64,
    /// How many numbers make sense only with a point, and only with a comma.
    votes: [u64; 2],
    /// A number such as `1,234`, which either mark reads, differently.
    ambiguous: Option<String>,
    /// A date such as `01/02/2031`, which needs an order.
    unordered: Option<String>,
    /// Whether some date rules out the day coming first, and the month coming first.
    ruled_out: [bool; 2],
    /// The first value that is text, and where.
    first_text: Option<(String, Origin)>,
    /// The type that the values would have without their quotes, or a sign such as `$` or `%`.
    bare_type: Option<InferredType>,
    /// Whether some value is a cell of a text table, which has no type of its own.
    has_cells: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum InferredType {
    /// A whole number that a double holds exactly.
    Whole,
    Long,
    Huge,
    Double,
    Decimal,
    Date,
    Timestamp,
    /// The type of the items is `None` while every collection is empty.
    List(Option<Item>),
    Map(Option<Item>),
    Boolean,
    Time,
    Uuid,
    Blob,
    Text,
}

/// The types that the items of a collection may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Item {
    Whole,
    Long,
    Double,
    Text,
}

impl InferredType {
    /// The narrowest type that holds the values of both.
    fn and(self, other: Self) -> Self {
        use InferredType::*;
        match (self.min(other), self.max(other)) {
            (low, high) if low == high => high,
            (Long | Huge, Double) => Decimal,
            (_, high @ (Long | Huge | Double | Decimal)) | (Date, high @ Timestamp) => high,
            (List(low), high @ List(item)) | (Map(low), high @ Map(item))
                if low.is_none() || (low == Some(Item::Whole) && item != Some(Item::Text)) =>
            {
                high
            }
            _ => Text,
        }
    }

    fn of(value: &Value, mark: DecimalMark) -> Self {
        let (kind, text) = match value {
            Value::Scalar(kind, text) => (kind, text.trim()),
            Value::Floats(_) => return Self::List(Some(Item::Double)),
            Value::Bytes(_) | Value::Null => return Self::Blob,
        };
        match kind {
            Kind::Cell => Self::of_cell(text, mark),
            Kind::Text => Self::Text,
            Kind::Boolean => Self::Boolean,
            Kind::Integer => Self::of_whole(text),
            Kind::Float => Self::Double,
            Kind::Decimal => Self::Decimal,
            Kind::Date => Self::Date,
            Kind::Time => Self::Time,
            Kind::Timestamp => Self::Timestamp,
            Kind::Uuid => Self::Uuid,
            Kind::Json => Self::of_json(text),
        }
    }

    fn of_whole(digits: &str) -> Self {
        match digits.parse::<i64>() {
            Ok(number) if number.unsigned_abs() <= 1 << 53 => Self::Whole,
            Ok(_) => Self::Long,
            Err(_) if digits.len() <= 100 => Self::Huge,
            Err(_) => Self::Text,
        }
    }

    fn of_cell(text: &str, mark: DecimalMark) -> Self {
        // As numbers, `007`, `+48221234567` and `12E4` would not come back as they were written.
        let is_code = match text.as_bytes() {
            [b'0', b'0'..=b'9', ..] => true,
            [b'+', rest @ ..] => rest.len() > 7 && rest.iter().all(u8::is_ascii_digit),
            _ => text.contains(['e', 'E']) && !text.contains(['.', ',', '+', '-']),
        };
        match literal::number(text, mark).filter(|_| !is_code) {
            Some(plain) if !plain.contains(['.', 'e', 'E']) => Self::of_whole(&plain),
            Some(plain) if is_too_precise(&plain) => Self::Decimal,
            Some(plain) if plain.parse().is_ok_and(f64::is_finite) => Self::Double,
            _ if literal::boolean(text).is_some() => Self::Boolean,
            _ if literal::is_infinite(text) => Self::Double,
            _ if ORDERS.iter().any(|order| literal::date(text, *order).is_some()) => Self::Date,
            _ if ORDERS.iter().any(|order| literal::instant(text, *order).is_some()) => {
                Self::Timestamp
            }
            _ if text.parse::<Hyphenated>().is_ok() => Self::Uuid,
            _ => json::from_collection(text).map_or(Self::Text, |json| Self::of_json(&json)),
        }
    }

    fn of_json(text: &str) -> Self {
        let Ok(node) = json::parse(text) else { return Self::Text };
        let collection = if node.as_array().is_some() { Self::List } else { Self::Map };
        let of_item = |(_, item): (_, &Node<'_>)| {
            let item = Value::from_json(item, text);
            collection(Some(match Self::of(&item, DecimalMark::Point) {
                Self::Whole => Item::Whole,
                Self::Long => Item::Long,
                Self::Double if node.as_array().is_some() || !is_too_precise(&item.to_text()) => {
                    Item::Double
                }
                _ if matches!(item, Value::Scalar(Kind::Text, _)) => Item::Text,
                _ => return Self::Text,
            }))
        };
        let is_nested =
            |(_, item): &(_, &Node<'_>)| matches!(item, Node::Array(_) | Node::Object(_));
        match json::children(&node) {
            items if items.iter().any(is_nested) => Self::Text,
            items => items.into_iter().map(of_item).fold(collection(None), Self::and),
        }
    }

    fn cql_type(self) -> CqlType {
        let of_item = |item| match item {
            Some(Item::Whole | Item::Long) => CqlType::BigInt.into(),
            Some(Item::Double) => CqlType::Double.into(),
            Some(Item::Text) | None => CqlType::Text.into(),
        };
        match self {
            Self::Whole | Self::Long => CqlType::BigInt,
            Self::Huge => CqlType::VarInt,
            Self::Double => CqlType::Double,
            Self::Decimal => CqlType::Decimal,
            Self::Date => CqlType::Date,
            Self::Timestamp => CqlType::Timestamp,
            Self::List(item) => CqlType::List(of_item(item)),
            Self::Map(item) => CqlType::Map(CqlType::Text.into(), of_item(item)),
            Self::Boolean => CqlType::Boolean,
            Self::Time => CqlType::Time,
            Self::Uuid => CqlType::Uuid,
            Self::Blob => CqlType::Blob,
            Self::Text => CqlType::Text,
        }
    }
}

/// Whether a number has more digits than any double is printed with. In numpy's `%.18e` they are noise.
fn is_too_precise(plain: &str) -> bool {
    let digits = plain.trim_matches(['-', '+', '0', '.']).bytes().filter(u8::is_ascii_digit);
    !plain.contains(['e', 'E']) && (18..=100).contains(&digits.count())
}

fn widen(known: &mut Option<InferredType>, guess: InferredType) {
    *known = Some(known.map_or(guess, |known| known.and(guess)));
}

impl Profile {
    pub(super) fn add(&mut self, value: &Value, origin: &Origin) {
        let text = match value {
            Value::Null => return,
            Value::Scalar(Kind::Cell | Kind::Float, text) if literal::is_missing(text) => return,
            Value::Scalar(Kind::Text, text) if text.is_empty() => return,
            Value::Scalar(_, text) => text.trim(),
            Value::Bytes(_) | Value::Floats(_) => "",
        };
        let guesses = MARKS.map(|mark| InferredType::of(value, mark));
        self.types.iter_mut().zip(guesses).for_each(|(known, guess)| widen(known, guess));
        let is_number = guesses.map(|guess| guess <= InferredType::Decimal);
        self.values += 1;
        self.has_cells |= matches!(value, Value::Scalar(Kind::Cell, _));
        self.numbers += u64::from(is_number.contains(&true));
        match is_number {
            [true, false] => self.votes[0] += 1,
            [false, true] => self.votes[1] += 1,
            [true, true] if text.contains(',') => {
                _ = self.ambiguous.get_or_insert_with(|| text.into())
            }
            _ if guesses[0] == InferredType::Text => {
                self.first_text.get_or_insert_with(|| (excerpt(text), origin.clone()));
            }
            _ => {}
        }
        if self.bare_type != Some(InferredType::Text) && !literal::is_missing(text) {
            let bare = text.trim_matches(SIGNS).trim();
            let [point, comma] = MARKS.map(|mark| InferredType::of_cell(bare, mark));
            widen(&mut self.bare_type, point.min(comma));
        }
        let is_date = |guess| matches!(guess, Some(InferredType::Date | InferredType::Timestamp));
        if matches!(value, Value::Scalar(Kind::Cell | Kind::Text, _))
            && (is_date(Some(guesses[0])) || is_date(self.bare_type))
            && !literal::is_missing(text)
            && literal::instant(text, None).is_none()
        {
            self.unordered.get_or_insert_with(|| text.into());
            for (ruled_out, order) in self.ruled_out.iter_mut().zip(ORDERS) {
                *ruled_out |= literal::instant(text, order).is_none();
            }
        }
        // A rounded id is rejected, so it has no say.
        if !literal::is_rounded(text) {
            let whole =
                literal::number(text, DecimalMark::Point).and_then(|plain| literal::whole(&plain));
            widen(
                &mut self.key_type,
                match (guesses[0], whole) {
                    (InferredType::Double, Some(digits)) => InferredType::of_whole(&digits),
                    (InferredType::Double | InferredType::Map(_), None) => InferredType::Text,
                    (InferredType::List(_), _) if matches!(value, Value::Scalar(Kind::Cell, _)) => {
                        InferredType::Text
                    }
                    (guess, _) => guess,
                },
            );
        }
    }

    /// The mark that this column's own numbers show, if they show one.
    pub(super) fn mark(&self) -> Option<DecimalMark> {
        let [points, commas] = self.votes;
        (points != commas).then_some(if points > commas {
            DecimalMark::Point
        } else {
            DecimalMark::Comma
        })
    }

    /// A number that either mark reads, differently.
    pub(super) fn ambiguous(&self) -> Option<&str> {
        self.ambiguous.as_deref().filter(|_| self.numbers * 2 > self.values)
    }

    /// The order that this column's own dates show, if they show one.
    pub(super) fn order(&self) -> Option<DateOrder> {
        match self.ruled_out {
            [false, true] => Some(DateOrder::DayFirst),
            [true, false] => Some(DateOrder::MonthFirst),
            _ => None,
        }
    }

    /// A date whose order no other settles. Its column stays text.
    fn ambiguous_date(&self) -> Option<&str> {
        self.unordered.as_deref().filter(|_| self.order().is_none())
    }

    fn settle(&self, guess: Option<InferredType>) -> CqlType {
        guess
            .filter(|_| self.ambiguous_date().is_none())
            .map_or(CqlType::Text, InferredType::cql_type)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.values == 0
    }

    pub(crate) fn cql_type(&self, mark: DecimalMark) -> CqlType {
        self.settle(self.types[usize::from(mark == DecimalMark::Comma)])
    }

    /// An index filters on no collection, so an object, or a list printed in a cell, stays text.
    pub(crate) fn filter_type(&self, mark: DecimalMark) -> CqlType {
        match self.cql_type(mark) {
            CqlType::Map(..) => CqlType::Text,
            CqlType::List(_) if self.has_cells => CqlType::Text,
            other => other,
        }
    }

    pub(crate) fn key_type(&self) -> CqlType {
        self.settle(self.key_type)
    }

    /// A note on a column that stays text although it looks like numbers or dates.
    pub(crate) fn why_text(&self, name: &str, is_key: bool) -> Option<String> {
        let column = excerpt(name);
        if let Some(date) = self.ambiguous_date().map(excerpt) {
            return Some(format!(
                "column {column} is text, since {date} may have the day or the month first; write the year first"
            ));
        }
        let (text, origin) = self.first_text.as_ref()?;
        if self.numbers * 2 > self.values {
            return Some(format!(
                "column {column} is text, since {origin} has {text}; --type chooses"
            ));
        }
        let bare =
            self.bare_type.filter(|bare| *bare <= InferredType::Timestamp && !is_key)?.cql_type();
        let remedy = match text.contains(SIGNS) {
            true => format!("without the sign it would be a {bare}"),
            false => format!("--type {name}={bare} converts it"),
        };
        Some(format!(
            "column {column} stays text, as in {text}, which filters compare letter by letter; {remedy}"
        ))
    }
}

//! The narrowest type that holds every value of a column.

use pilotfish_model::CqlType::{self, *};
use uuid::fmt::Hyphenated;

use crate::json;
use crate::literal::{self, DateOrder, DecimalMark};
use crate::names::excerpt;
use crate::record::{Kind, Origin, Value};

const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];
const SIGNS: [char; 6] = ['$', '€', '£', '¥', '₹', '%'];
const ORDERS: [Option<DateOrder>; 2] = [Some(DateOrder::DayFirst), Some(DateOrder::MonthFirst)];

/// From the narrowest. `Int` stands for the whole numbers that a double holds exactly.
const NUMBERS: [CqlType; 5] = [Int, BigInt, VarInt, Double, Decimal];

/// The type of the items of an empty collection, which any other type holds.
const NOTHING: CqlType = Tuple(Vec::new());

/// What has been seen of one column.
#[derive(Clone, Debug, Default)]
pub(crate) struct Profile {
    /// The type if numbers are written with a point, and with a comma. `None` until a value.
    types: [Option<CqlType>; 2],
    /// The type if the column is a key. There `7.0` is whole, and anything else with a point is text.
    key_type: Option<CqlType>,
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
    bare_type: Option<CqlType>,
}

/// The narrowest type that holds the values of both, unless only their text would.
fn common(one: &CqlType, other: &CqlType) -> Option<CqlType> {
    let rank = |of| NUMBERS.iter().position(|number| number == of);
    let items = |one, other| common(one, other).filter(|of| *of != Decimal).map(Box::new);
    Some(match (one, other) {
        _ if one == other || *other == NOTHING => one.clone(),
        _ if *one == NOTHING => other.clone(),
        (BigInt | VarInt, Double) | (Double, BigInt | VarInt) => Decimal,
        (Date, Timestamp) | (Timestamp, Date) => Timestamp,
        (List(one), List(other)) => List(items(one, other)?),
        (Map(key, one), Map(_, other)) => Map(key.clone(), items(one, other)?),
        _ => NUMBERS[rank(one)?.max(rank(other)?)].clone(),
    })
}

/// The type that a column is created with.
fn declared(guess: &CqlType) -> CqlType {
    match guess {
        Int => BigInt,
        List(of) => List(declared(of).into()),
        Map(key, of) => Map(key.clone(), declared(of).into()),
        _ if *guess == NOTHING => Text,
        _ => guess.clone(),
    }
}

fn type_of(value: &Value, mark: DecimalMark) -> CqlType {
    match value {
        Value::Scalar(Kind::Cell, text) => of_cell(text.trim(), mark),
        Value::Scalar(Kind::Text, _) => Text,
        Value::Scalar(Kind::Boolean, _) => Boolean,
        Value::Scalar(Kind::Integer, digits) => of_whole(digits),
        Value::Scalar(Kind::Float, _) => Double,
        Value::Scalar(Kind::Decimal, _) => Decimal,
        Value::Scalar(Kind::Date, _) => Date,
        Value::Scalar(Kind::Time, _) => Time,
        Value::Scalar(Kind::Timestamp, _) => Timestamp,
        Value::Scalar(Kind::Uuid, _) => Uuid,
        Value::Scalar(Kind::Json, json) => of_collection(json.clone()).unwrap_or(Text),
        Value::Floats(_) => List(Double.into()),
        Value::Bytes(_) | Value::Null => Blob,
    }
}

fn of_whole(digits: &str) -> CqlType {
    match digits.parse::<i64>() {
        Ok(number) if number.unsigned_abs() <= 1 << 53 => Int,
        Ok(_) => BigInt,
        Err(_) if digits.len() <= 100 => VarInt,
        Err(_) => Text,
    }
}

fn of_cell(text: &str, mark: DecimalMark) -> CqlType {
    // As numbers, `007`, `+48221234567` and `12E4` would not come back as they were written.
    let is_code = match text.as_bytes() {
        [b'0', b'0'..=b'9', ..] => true,
        [b'+', rest @ ..] => rest.len() > 7 && rest.iter().all(u8::is_ascii_digit),
        _ => text.contains(['e', 'E']) && !text.contains(['.', ',', '+', '-']),
    };
    let is_one_of = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    match literal::number(text, mark).filter(|_| !is_code) {
        Some(plain) if !plain.contains(['.', 'e', 'E']) => of_whole(&plain),
        Some(plain) if is_too_precise(&plain) => Decimal,
        Some(plain) if plain.parse().is_ok_and(f64::is_finite) => Double,
        _ if is_one_of(&["true", "false"]) => Boolean,
        _ if is_one_of(&["inf", "-inf", "infinity", "-infinity"]) => Double,
        _ if ORDERS.iter().any(|order| literal::instant(text, *order).is_some()) => {
            if text.contains(':') { Timestamp } else { Date }
        }
        _ if text.parse::<Hyphenated>().is_ok() => Uuid,
        _ => json::from_collection(text).and_then(of_collection).unwrap_or(Text),
    }
}

/// A list or a map, if its items are all strings or all numbers.
fn of_collection(json: String) -> Option<CqlType> {
    let is_list = json.starts_with('[');
    let of =
        |item: CqlType| if is_list { List(item.into()) } else { Map(Text.into(), item.into()) };
    Value::Scalar(Kind::Json, json).children().iter().try_fold(of(NOTHING), |all, (_, item)| {
        let item = match item {
            Value::Scalar(Kind::Text, _) => Text,
            Value::Scalar(Kind::Integer, digits) if digits.parse::<i64>().is_ok() => {
                of_whole(digits)
            }
            Value::Scalar(Kind::Float, digits) if is_list || !is_too_precise(digits) => Double,
            _ => return None,
        };
        common(&all, &of(item))
    })
}

/// Whether a number has more digits than any double is printed with. In numpy's `%.18e` they are noise.
fn is_too_precise(plain: &str) -> bool {
    let digits = plain.trim_matches(['-', '+', '0', '.']).bytes().filter(u8::is_ascii_digit);
    !plain.contains(['e', 'E']) && (18..=100).contains(&digits.count())
}

fn widen(known: &mut Option<CqlType>, guess: &CqlType) {
    *known = Some(common(known.as_ref().unwrap_or(guess), guess).unwrap_or(Text));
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
        let guesses = MARKS.map(|mark| type_of(value, mark));
        self.types.iter_mut().zip(&guesses).for_each(|(known, guess)| widen(known, guess));
        let is_number = guesses.each_ref().map(|guess| NUMBERS.contains(guess));
        self.values += 1;
        self.numbers += u64::from(is_number.contains(&true));
        match is_number {
            [true, false] => self.votes[0] += 1,
            [false, true] => self.votes[1] += 1,
            [true, true] if text.contains(',') && self.ambiguous.is_none() => {
                self.ambiguous = Some(excerpt(text));
            }
            _ if guesses[0] == Text && self.first_text.is_none() => {
                self.first_text = Some((excerpt(text), origin.clone()));
            }
            _ => {}
        }
        if self.bare_type != Some(Text) && !literal::is_missing(text) {
            let [point, comma] = MARKS.map(|mark| of_cell(text.trim_matches(SIGNS).trim(), mark));
            widen(&mut self.bare_type, if point == Text { &comma } else { &point });
        }
        if matches!(value, Value::Scalar(Kind::Cell | Kind::Text, _))
            && (matches!(guesses[0], Date | Timestamp)
                || matches!(self.bare_type, Some(Date | Timestamp)))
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
            let whole = || literal::whole(&literal::number(text, DecimalMark::Point)?);
            let as_key = match &guesses[0] {
                Double => whole().map_or(Text, |digits| of_whole(&digits)),
                List(_) if !matches!(value, Value::Scalar(Kind::Cell, _)) => guesses[0].clone(),
                List(_) | Map(..) => Text,
                guess => guess.clone(),
            };
            widen(&mut self.key_type, &as_key);
        }
    }

    /// The mark that this column's own numbers show, if they show one.
    pub(super) fn mark(&self) -> Option<DecimalMark> {
        let [points, commas] = self.votes;
        (points != commas).then_some(MARKS[usize::from(commas > points)])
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

    fn settle(&self, guess: &Option<CqlType>) -> CqlType {
        guess.as_ref().filter(|_| self.ambiguous_date().is_none()).map_or(Text, declared)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.values == 0
    }

    pub(crate) fn cql_type(&self, mark: DecimalMark) -> CqlType {
        self.settle(&self.types[usize::from(mark == DecimalMark::Comma)])
    }

    pub(crate) fn key_type(&self) -> CqlType {
        self.settle(&self.key_type)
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
        let is_ordered =
            |bare: &&CqlType| NUMBERS.contains(bare) || matches!(bare, Date | Timestamp);
        let bare = declared(self.bare_type.as_ref().filter(is_ordered).filter(|_| !is_key)?);
        let remedy = match text.contains(SIGNS) {
            true => format!("without the sign it would be a {bare}"),
            false => format!("--type {name}={bare} converts it"),
        };
        Some(format!(
            "column {column} stays text, as in {text}, which filters compare letter by letter; {remedy}"
        ))
    }
}

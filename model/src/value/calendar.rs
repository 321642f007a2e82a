//! Dates, times and timestamps as text.

use chrono::{Datelike, NaiveDate};

/// A `date` counts days so that 1970-01-01 is in the middle of its range.
pub(super) const EPOCH_DATE: i64 = 1 << 31;

const EPOCH_FROM_COMMON_ERA: i64 = 719_163;
const DAYS_IN_400_YEARS: i64 = 146_097;
const MILLIS_IN_A_DAY: i64 = 86_400_000;
const NANOS_IN_A_MILLI: i64 = 1_000_000;
const NANOS_IN_A_SECOND: i64 = 1_000_000_000;

/// The day that many days after 1970-01-01, if ScyllaDB can parse its year.
pub(super) fn date_text(days: i64) -> Option<String> {
    let date =
        NaiveDate::from_num_days_from_ce_opt((days + EPOCH_FROM_COMMON_ERA).try_into().ok()?)?;
    (1400..=9999).contains(&date.year()).then(|| date.to_string())
}

/// Cassandra stores any number of nanoseconds as a `time`.
pub(super) fn is_time_of_day(nanos: i64) -> bool {
    (0..MILLIS_IN_A_DAY * NANOS_IN_A_MILLI).contains(&nanos)
}

/// A time of day with nine digits after the point.
pub(super) fn time_text(nanos: i64) -> Option<String> {
    let (seconds, fraction) = (nanos / NANOS_IN_A_SECOND, nanos % NANOS_IN_A_SECOND);
    let (hour, minute, second) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
    is_time_of_day(nanos).then(|| format!("{hour:02}:{minute:02}:{second:02}.{fraction:09}"))
}

/// An instant in UTC, if ScyllaDB can parse its year.
pub(super) fn timestamp_text(millis: i64) -> Option<String> {
    let date = date_text(millis.div_euclid(MILLIS_IN_A_DAY))?;
    let time = time_text(millis.rem_euclid(MILLIS_IN_A_DAY) * NANOS_IN_A_MILLI)?;
    Some(format!("{date}T{}Z", time.strip_suffix("000000")?))
}

/// Days since 1970-01-01. The year may be negative, or longer than four digits.
pub(super) fn parse_date(text: &str) -> Option<i64> {
    let mut parts = text.rsplitn(3, '-');
    let (day, month) = (digits(parts.next()?, 2)?, digits(parts.next()?, 2)?);
    let year: i32 = parts.next()?.parse().ok()?;
    // CQL's years go far beyond chrono's, but the calendar repeats every 400.
    let date = NaiveDate::from_ymd_opt(year.rem_euclid(400), month as u32, day as u32)?;
    let cycles = i64::from(year.div_euclid(400));
    Some(cycles * DAYS_IN_400_YEARS + i64::from(date.num_days_from_ce()) - EPOCH_FROM_COMMON_ERA)
}

/// Nanoseconds since midnight, from `hh:mm[:ss[.fraction]]`.
pub(super) fn parse_time(text: &str) -> Option<i64> {
    let (hour, rest) = text.split_once(':')?;
    let (minute, rest) = rest.split_once(':').unwrap_or((rest, "0"));
    let (second, fraction) = rest.split_once('.').unwrap_or((rest, "0"));
    let (hour, minute, second) = (digits(hour, 2)?, digits(minute, 2)?, digits(second, 2)?);
    let nanos = digits(fraction, 9)? * 10_i64.pow(9 - fraction.len() as u32);
    (hour < 24 && minute < 60 && second < 60)
        .then_some(((hour * 60 + minute) * 60 + second) * NANOS_IN_A_SECOND + nanos)
}

/// Milliseconds since the epoch. Without a zone the time is taken as UTC.
pub(super) fn parse_timestamp(text: &str) -> Option<i64> {
    let (date, rest) = text.split_once([' ', 'T']).unwrap_or((text, "0:0"));
    let (time, zone) = rest.split_at(rest.find(['Z', '+', '-']).unwrap_or(rest.len()));
    let nanos = parse_time(time.trim_end()).filter(|nanos| nanos % NANOS_IN_A_MILLI == 0)?;
    let within_day = nanos / NANOS_IN_A_MILLI - zone_minutes(zone)? * 60_000;
    let midnight = i128::from(parse_date(date)?) * i128::from(MILLIS_IN_A_DAY);
    (midnight + i128::from(within_day)).try_into().ok()
}

fn zone_minutes(zone: &str) -> Option<i64> {
    if zone.is_empty() || zone == "Z" {
        return Some(0);
    }
    let (hours, rest) = zone.strip_prefix(['+', '-'])?.split_at_checked(2)?;
    let minutes = if rest.is_empty() { "0" } else { rest.strip_prefix(':').unwrap_or(rest) };
    let (hours, minutes) = (digits(hours, 2)?, digits(minutes, 2)?);
    let sign = if zone.starts_with('-') { -1 } else { 1 };
    (hours < 24 && minutes < 60).then_some(sign * (hours * 60 + minutes))
}

fn digits(text: &str, most: usize) -> Option<i64> {
    (text.len() <= most && text.bytes().all(|byte| byte.is_ascii_digit()))
        .then(|| text.parse().ok())?
}

//! A value of each type that is hard to carry in JSON, beside a plain one.

/// A type, its awkward value, and a plain value that sorts after that.
pub(super) type Sample = (&'static str, &'static str, &'static str);

/// The types that a key or a filtering column can have.
pub(super) const NATIVE: [Sample; 18] = [
    ("ascii", r#"'a"''\'"#, "'b'"),
    ("text", "'zażółć 🐟'", "'zz'"),
    ("blob", "0x00ff", "0x01"),
    ("boolean", "false", "true"),
    ("tinyint", "-128", "1"),
    ("smallint", "-32768", "1"),
    ("int", "-2147483648", "1"),
    ("bigint", "-9223372036854775807", "1"),
    ("varint", "-123456789012345678901234567890", "1"),
    ("decimal", "-2.500", "1"),
    ("float", "0.1", "1"),
    ("double", "0.30000000000000004", "1"),
    ("uuid", "5f1e0b1c-7c7e-4a55-9d0a-2f6b8c1d3e4f", "ff1e0b1c-7c7e-4a55-9d0a-2f6b8c1d3e4f"),
    ("timeuuid", "e3a1f7a0-4c2d-11ee-be56-0242ac120002", "03a1f7a0-4c2d-11ef-be56-0242ac120002"),
    ("inet", "'2001:db8::9'", "'192.0.2.9'"),
    ("timestamp", "-99999999999999", "1900000000000"),
    ("date", "'1500-02-03'", "'2031-03-04'"),
    ("time", "'05:06:07.000000089'", "'12:00:00'"),
];

/// The fields of the user type `place`.
pub(super) const PLACE: &str = r#"("Name" text, rank int)"#;

/// The types that only a key can have.
pub(super) const FROZEN: [Sample; 5] = [
    ("frozen<tuple<int, text>>", "(-1, 'ż')", "(1, 'x')"),
    ("frozen<list<double>>", "[-1.5, 0.1]", "[1]"),
    ("frozen<set<text>>", "{'b', 'a'}", "{'c'}"),
    ("frozen<map<int, text>>", "{2: 'b', -1: 'a'}", "{1: 'a'}"),
    ("frozen<place>", r#"{"Name": 'a', rank: -4}"#, r#"{"Name": 'b', rank: 1}"#),
];

/// One item for each sample, with its number, joined by commas.
pub(super) fn listed(samples: &[Sample], item: impl Fn(usize, &Sample) -> String) -> String {
    samples.iter().enumerate().map(|(at, sample)| item(at, sample)).collect::<Vec<_>>().join(", ")
}

//! JSON text, whatever file it comes from.

/// What stands in for `Infinity`, which JSON lacks.
pub(crate) const INFINITY: &str = "1e999";

/// JSON without the spaces between its parts, so that indenting a file changes nothing.
pub(crate) fn compact(json: &str) -> String {
    let mut strings = Strings::default();
    let mut bytes = json.as_bytes().to_vec();
    bytes.retain(|byte| strings.holds(*byte) || !byte.is_ascii_whitespace());
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Follows JSON text byte by byte, to tell what is inside a string.
#[derive(Default)]
pub(crate) struct Strings {
    inside: bool,
    escaped: bool,
}

impl Strings {
    /// Whether this byte, the next of the text, belongs to a string.
    pub(crate) fn holds(&mut self, byte: u8) -> bool {
        let was_inside = self.inside;
        self.inside ^= byte == b'"' && !self.escaped;
        self.escaped = self.inside && byte == b'\\' && !self.escaped;
        was_inside || self.inside
    }
}

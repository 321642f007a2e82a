//! Fuzz targets for the parsers that the project has written. `make fuzz` runs them.

mod searches;
mod snapshots;
mod table;
mod values;

/// A parser, with checks of what it gives.
pub struct Target {
    /// What `make fuzz` calls it.
    pub name: &'static str,
    /// Panics if a check fails. `None` if the input is refused.
    pub run: fn(&[u8]) -> Option<()>,
    /// Valid inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

/// All but the plugin's, which is `TranslatorFuzzer.java`.
pub static TARGETS: &[Target] = &[
    Target { name: "request", run: searches::request, seeds: searches::requests },
    Target { name: "frame", run: searches::frame, seeds: searches::frames },
    Target { name: "hits", run: searches::hits, seeds: searches::lists_of_hits },
    Target { name: "value", run: values::value, seeds: values::values },
    Target { name: "snapshot", run: snapshots::snapshot, seeds: snapshots::snapshots },
];

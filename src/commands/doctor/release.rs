//! Which database it is, and what each release of ScyllaDB lacks.

use std::fmt;

use super::report::Outcome::{Fail, Pass, Warn};
use super::report::{Finding, Outcome};

#[derive(Clone, Copy)]
pub(super) enum Product {
    Cassandra,
    /// With the oldest release among its nodes, if the role may read that.
    ScyllaDb(Option<Release>),
}

impl Product {
    /// Whether it is known not to have the feature.
    pub(super) fn lacks(self, feature: &Feature) -> bool {
        matches!(self, Self::ScyllaDb(Some(release)) if !release.has(feature))
    }

    /// Advice for a search that got no answer.
    pub(super) fn how_to_reach_pilotfish(self) -> String {
        let setting = match self {
            Self::Cassandra => "-Dpilotfish.primary_uri",
            Self::ScyllaDb(_) => "vector_store_primary_uri",
        };
        format!(
            "check that `pilotfish serve` runs, that {setting} names it on every node, and what \
             `pilotfish status` says of the index"
        )
    }
}

/// A release of ScyllaDB: its branch, which is a year and a number, and its patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Release([u32; 2], u32);

/// What only some releases do.
pub(super) struct Feature {
    /// The first release that has it, and the first in each later branch that began without it.
    since: &'static [Release],
    /// What a release without it does.
    without: &'static str,
    remedy: &'static str,
}

const VECTOR_INDEXES: Feature =
    Feature { since: &[Release([2025, 4], 0)], without: "has no vector indexes", remedy: "" };

pub(super) const WHOLE_GRANT: Feature = Feature {
    since: &[Release([2025, 4], 3)],
    without: "leaves tables that Pilotfish reads out of the indexing grant",
    remedy: "grant SELECT on each log, and on system.group0_history, cdc_timestamps and cdc_streams",
};

pub(super) const FILTERS: Feature = Feature {
    since: &[Release([2026, 1], 0)],
    without: "refuses WHERE in a search, filtering columns, local indexes and quantization",
    remedy: "",
};

pub(super) const LOCAL_ON_ANY_COLUMN: Feature = Feature {
    since: &[Release([2026, 3], 0)],
    without: "refuses a local index on a column outside the partition key",
    remedy: "",
};

const FEATURES: [Feature; 8] = [
    WHOLE_GRANT,
    FILTERS,
    Feature {
        since: &[Release([2026, 1], 2)],
        without: "tells clients only the HTTP status of a failed search",
        remedy: "look for the cause in `pilotfish status`",
    },
    Feature {
        since: &[Release([2026, 1], 7), Release([2026, 2], 2)],
        without: "fails a search that restricts a column which it does not select, and a node can \
                  crash if that column is part of the partition key",
        remedy: "select every column that WHERE names",
    },
    Feature {
        since: &[Release([2026, 1], 10), Release([2026, 2], 3)],
        without: "tries another Pilotfish node only if the connection fails",
        remedy: "start Pilotfish with --close-when-unready",
    },
    Feature {
        since: &[Release([2026, 2], 0)],
        without: "takes one global index on a column, and no SAI index for a vector index",
        remedy: "drop an index before creating its replacement",
    },
    LOCAL_ON_ANY_COLUMN,
    Feature { since: &[Release([2026, 3], 0)], without: "refuses a full-text index", remedy: "" },
];

impl Release {
    /// Reads the start of a version such as `2026.1.10-0.20260801.1a2b3c` or `2026.3.0~rc2`.
    pub(super) fn parse(version: &str) -> Option<Self> {
        let mut numbers = version.split(|it: char| !it.is_ascii_digit()).map(str::parse);
        let mut next = || numbers.next()?.ok();
        Some(Self([next()?, next()?], next().unwrap_or(0)))
    }

    fn has(self, feature: &Feature) -> bool {
        let in_branch = feature.since.iter().rfind(|first| first.0 <= self.0);
        in_branch.is_some_and(|&first| first <= self)
    }

    /// A finding for each feature that it lacks.
    pub(super) fn findings(self) -> Vec<Finding> {
        let lack = |outcome: Outcome, feature: &Feature| {
            let next = feature.since.iter().filter(|&&first| first > self);
            let next = next.map(Self::to_string).collect::<Vec<_>>().join(" or ");
            let advice = match feature.remedy {
                "" => format!("upgrade to {next} to have it"),
                remedy => format!("{remedy}, or upgrade to {next}"),
            };
            outcome.of("release", format!("ScyllaDB {self} {}", feature.without)).advise(advice)
        };
        if !self.has(&VECTOR_INDEXES) {
            return vec![lack(Fail, &VECTOR_INDEXES)];
        }
        let missing = FEATURES.iter().filter(|feature| !self.has(feature));
        let findings: Vec<_> = missing.map(|feature| lack(Warn, feature)).collect();
        if findings.is_empty() {
            return vec![Pass.of("release", format!("ScyllaDB {self} has every feature"))];
        }
        findings
    }
}

impl fmt::Display for Release {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self([year, number], patch) = self;
        write!(formatter, "{year}.{number}.{patch}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_branch_can_lack_what_an_earlier_one_was_given() {
        for (version, lacking) in [
            ("2025.4.2", 8),
            ("2025.4.9", 7),
            ("2026.1.0", 6),
            ("2026.1.10-0.20260801.1a2b3c", 3),
            ("2026.2.1", 4),
            ("2026.2.3", 2),
            ("2026.3.0~rc2", 0),
            ("2027.1", 0),
        ] {
            let findings = Release::parse(version).unwrap().findings();
            assert_eq!(
                findings.iter().filter(|it| it.outcome == Warn).count(),
                lacking,
                "{version}"
            );
        }
        assert_eq!(Release::parse("6.2.3").unwrap().findings()[0].outcome, Fail);
        assert_eq!(Release::parse("unknown"), None);
    }
}

//! Finds a JDK 17. Cassandra 5.0 runs on nothing newer, and the plugin on nothing older.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::Error;

/// Folders whose entries are JDKs, on Linux and macOS.
const COLLECTIONS: &[&str] = &[
    "/usr/lib/jvm",
    "/Library/Java/JavaVirtualMachines",
    "/opt/homebrew/opt/openjdk@17/libexec",
    "/usr/local/opt/openjdk@17/libexec",
];

/// The home of the first JDK 17 among `JAVA_HOME`, the `PATH` and the usual places.
pub(crate) fn find() -> Result<PathBuf, Error> {
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path).filter_map(|bin| {
        Some(bin.join("javac").canonicalize().ok()?.parent()?.parent()?.to_owned())
    });
    let installed = COLLECTIONS
        .iter()
        .filter_map(|collection| fs::read_dir(collection).ok())
        .flatten()
        .flatten()
        .flat_map(|entry| [entry.path(), entry.path().join("Contents/Home")]);
    let java_home = env::var_os("JAVA_HOME").and_then(|home| fs::canonicalize(home).ok());
    let mut homes = java_home.into_iter().chain(on_path).chain(installed);
    homes.find(|home| is_jdk_17(home)).ok_or(Error::NoJdk)
}

fn is_jdk_17(home: &Path) -> bool {
    let release = fs::read_to_string(home.join("release")).unwrap_or_default();
    let version = release.lines().find_map(|line| line.strip_prefix("JAVA_VERSION=\""));
    let major = version.and_then(|version| version.split(['.', '"']).next());
    major == Some("17") && home.join("bin/javac").is_file()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_version_17_with_a_compiler_will_do() {
        let home = tempfile::tempdir().unwrap();
        let accepts = |version: &str| {
            fs::write(home.path().join("release"), format!("JAVA_VERSION=\"{version}\"\n"))
                .unwrap();
            is_jdk_17(home.path())
        };
        assert!(!accepts("17.0.15"));
        fs::create_dir(home.path().join("bin")).unwrap();
        fs::write(home.path().join("bin/javac"), "").unwrap();
        assert!(accepts("17.0.15") && accepts("17"));
        assert!(!accepts("21.0.1") && !accepts("1.8.0_17") && !accepts("170"));
    }
}

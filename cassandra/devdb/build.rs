//! Embeds the plugin's source, so that an installed binary can build it away from the checkout.

use std::fmt::Write as _;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("..");
    let mut files = Vec::new();
    for entry in ["pom.xml", "src/main"] {
        println!("cargo::rerun-if-changed={}", root.join(entry).display());
        collect(root.join(entry), &mut files)?;
    }
    files.sort();

    let mut hasher = DefaultHasher::new();
    let mut code = String::from("const SOURCES: &[(&str, &[u8])] = &[\n");
    for file in &files {
        let name = file.strip_prefix(&root)?;
        (name, fs::read(file)?).hash(&mut hasher);
        writeln!(code, "    ({name:?}, include_bytes!({file:?})),")?;
    }
    writeln!(code, "];\nconst SOURCE_HASH: &str = \"{:016x}\";", hasher.finish())?;
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("sources.rs"), code)?)
}

fn collect(path: PathBuf, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if path.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| collect(entry?.path(), files))
    } else {
        files.push(path);
        Ok(())
    }
}

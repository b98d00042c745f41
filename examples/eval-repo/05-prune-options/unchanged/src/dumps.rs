use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

pub fn older_than(store: &Path, days: u32) -> io::Result<Vec<PathBuf>> {
    let limit = Duration::from_secs(u64::from(days) * 86_400);
    let mut found = Vec::new();
    for entry in fs::read_dir(store)? {
        let entry = entry?;
        let age = entry.metadata()?.modified()?.elapsed().unwrap_or_default();
        if age > limit && entry.path().extension().is_some_and(|end| end == "dump") {
            found.push(entry.path());
        }
    }
    Ok(found)
}

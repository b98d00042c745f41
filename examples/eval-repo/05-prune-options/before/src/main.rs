mod dumps;

use clap::Parser;
use std::{fs, io, path::PathBuf};

/// Removes old database dumps.
#[derive(Parser)]
struct Args {
    store: PathBuf,
    /// How many days of dumps to keep.
    #[arg(long, default_value_t = 30)]
    keep: u32,
}

fn main() -> io::Result<()> {
    let args = Args::parse();
    for path in dumps::older_than(&args.store, args.keep)? {
        fs::remove_file(&path)?;
        println!("removed {}", path.display());
    }
    Ok(())
}

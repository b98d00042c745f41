mod dumps;

use clap::Parser;
use std::{fs, io, path::PathBuf};

/// Removes old database dumps.
#[derive(Parser)]
struct Args {
    store: PathBuf,
    /// How many days of dumps to keep.
    #[arg(long, default_value_t = 30)]
    keep_days: u32,
    /// List what would be removed, and remove nothing.
    #[arg(long)]
    dry_run: bool,
}

fn main() -> io::Result<()> {
    let args = Args::parse();
    for path in dumps::older_than(&args.store, args.keep_days)? {
        if args.dry_run {
            println!("would remove {}", path.display());
            continue;
        }
        fs::remove_file(&path)?;
        println!("removed {}", path.display());
    }
    Ok(())
}

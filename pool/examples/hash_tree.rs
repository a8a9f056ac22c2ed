//! Prints the SHA-256 of every file under a directory, by default this crate's source.
//!
//! ```text
//! cargo run --example hash_tree [DIRECTORY]
//! ```
//!
//! Listing files is much faster than reading them. The queue is short and the policy is `Block`, so
//! the walk waits for the workers, and memory stays flat however large the tree is.

use std::error::Error;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ctlpool::{Queue, Saturation, ThreadPool};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let root = std::env::args_os().nth(1).map_or(source, PathBuf::from);
    let failed = AtomicBool::new(false);
    hash_tree(&root, |path, hash| match hash {
        Ok(hash) => println!("{hash}  {}", path.display()),
        Err(error) => {
            eprintln!("{}: {error}", path.display());
            failed.store(true, Relaxed);
        }
    })?;
    Ok(ExitCode::from(u8::from(failed.into_inner())))
}

/// Calls `report` for each file, in the order in which they finish.
fn hash_tree(
    root: &Path,
    report: impl Fn(&Path, io::Result<String>) + Sync,
) -> Result<(), Box<dyn Error>> {
    let pool = ThreadPool::builder()
        .name("hash")
        .queue(Queue::Bounded(16))
        .on_saturation(Saturation::Block)
        .build()?;
    let report = &report;
    // The scope lets the tasks borrow `report`, and waits for them all.
    pool.scope(|scope| {
        for entry in WalkDir::new(root) {
            match entry {
                Ok(file) if file.file_type().is_file() => {
                    scope.execute(move || report(file.path(), hash_file(file.path())))?;
                }
                Ok(_) => {}
                Err(error) => {
                    let path = error.path().unwrap_or(root).to_owned();
                    report(&path, Err(error.into()));
                }
            }
        }
        Ok(())
    })
}

fn hash_file(path: &Path) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut File::open(path)?, &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::sync::mpsc;

    use super::*;

    fn hashes(root: &Path) -> Vec<(PathBuf, Result<String, io::ErrorKind>)> {
        let (results, inbox) = mpsc::channel();
        hash_tree(root, move |path, hash| {
            let hash = hash.map_err(|error| error.kind());
            results.send((path.to_owned(), hash)).unwrap();
        })
        .unwrap();
        let mut hashes = Vec::from_iter(inbox);
        hashes.sort();
        hashes
    }

    #[test]
    fn hashes_each_of_more_files_than_the_queue_holds() {
        let abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        let root = tempfile::tempdir().unwrap();
        let expected = Vec::from_iter((0..200).map(|number| {
            let path = root.path().join(format!("{}/{number:03}", number / 50));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, "abc").unwrap();
            (path, Ok(abc.to_owned()))
        }));
        assert_eq!(hashes(root.path()), expected);
    }

    #[test]
    fn reports_a_missing_directory() {
        let missing = tempfile::tempdir().unwrap().path().join("missing");
        let found = hashes(&missing);
        assert_eq!(found, [(missing, Err(io::ErrorKind::NotFound))]);
    }
}

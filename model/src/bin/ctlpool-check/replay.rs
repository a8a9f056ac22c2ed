//! `--replay`: what a fuzzer's corpus covers.

use std::error::Error;
use std::fs;
use std::path::Path;

use ctlpool_model::machines::Coverage;
use ctlpool_model::{Shipped, fuzz};

/// Returns what to print, and the exit status.
pub fn run(folder: &Path) -> Result<(String, u8), Box<dyn Error>> {
    let unreadable = |path: &Path, why| format!("--replay {}: {why}", path.display());
    let (mut coverage, mut inputs) = (Coverage::default(), 0);
    for entry in fs::read_dir(folder).map_err(|why| unreadable(folder, why))? {
        let path = entry?.path();
        let bytes = fs::read(&path).map_err(|why| unreadable(&path, why))?;
        if let Err(trace) = fuzz::run_covering(&bytes, &Shipped, &mut coverage) {
            let scenario = fuzz::scenario(&bytes);
            return Ok((
                format!("violated ({}): {scenario}\n\n{trace}", path.display()),
                1,
            ));
        }
        inputs += 1;
    }
    if inputs == 0 {
        return Err(format!("--replay {}: the folder is empty", folder.display()).into());
    }
    let all = coverage.transitions();
    let missed = all.iter().filter(|(_, is_taken)| !is_taken);
    let missed: Vec<String> = missed
        .map(|(words, _)| format!("not taken: {words}\n"))
        .collect();
    let (taken, all) = (all.len() - missed.len(), all.len());
    let share = 100 * taken / all;
    let summary =
        format!("{inputs} inputs take {taken} of the machines' {all} transitions ({share}%)");
    Ok((missed.concat() + &summary, 0))
}

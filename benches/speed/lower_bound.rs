//! The least that an uncached answer can cost: reading and hashing the files, in parallel.

use rayon::prelude::*;
use sha2::{Digest, Sha256};

use crate::scratch_project::ScratchProject;
use crate::timing::TimedCommand;

pub const FLAG: &str = "--read-and-hash";

pub fn read_and_hash(list: &str) {
    let list = std::fs::read_to_string(list).unwrap();
    let hash = |path: &str| Sha256::digest(std::fs::read(path).unwrap());
    println!("{}", std::hint::black_box(list.par_lines().map(hash).collect::<Vec<_>>()).len());
}

/// It is given the paths, so it walks no directory.
pub fn create_command<'a>(directory: &'a ScratchProject, paths: &'a [String]) -> TimedCommand<'a> {
    directory.write(".git/paths", paths.join("\n"));
    let program = std::env::current_exe().unwrap();
    TimedCommand::new(
        "reading and hashing",
        directory,
        &[program.to_str().unwrap(), FLAG, ".git/paths"],
    )
    .with_check(|output| assert_eq!(output.trim(), paths.len().to_string()))
}

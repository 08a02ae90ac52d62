//! Reads a repository's objects, through one `git cat-file` for all commits.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::{Arc, Mutex};

use sha2::Digest as _;

use super::{Git, GitError, GitTree};
use crate::parallel::lock_mutex;
use crate::vfs::{Digest, MAX_FILE_BYTES, ReadError, find_lfs_object_id, to_nfc};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum NodeKind {
    File,
    Symlink,
    Directory,
    Submodule,
}

#[derive(Clone)]
pub(crate) struct Node {
    pub kind: NodeKind,
    pub id: String,
}

type Directory = Arc<HashMap<String, Node>>;

pub(crate) struct ObjectStore {
    pub git: Git,
    prefix: String,
    reader: Mutex<ObjectReader>,
    directories: Mutex<HashMap<String, Directory>>,
}

/// One committed version of a file.
pub(crate) struct FileVersion {
    pub path: String,
    /// The id of its blob.
    pub id: String,
    pub bytes: Result<Vec<u8>, ReadError>,
}

impl ObjectStore {
    pub(crate) fn open(git: Git) -> Result<Arc<Self>, GitError> {
        let prefix = git.get_prefix()?;
        let mut batch = git.create_command(&["cat-file", "--batch"]);
        let mut process =
            batch.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let output = process.stdout.take().ok_or(io::Error::from(io::ErrorKind::BrokenPipe))?;
        let reader = ObjectReader { process, output: BufReader::new(output) }.into();
        Ok(Arc::new(Self { git, prefix, reader, directories: Mutex::default() }))
    }

    /// Returns the project's directory in `commit`. It is empty if the commit lacks that directory.
    pub(crate) fn open_tree(self: &Arc<Self>, commit: &str) -> Result<GitTree, ReadError> {
        let (id, _) = self.read_object(&format!("{commit}^{{tree}}"))?;
        let mut root = Some(Node { kind: NodeKind::Directory, id });
        for name in self.prefix.split_terminator('/') {
            let Some(Node { kind: NodeKind::Directory, id }) = &root else { break };
            root = self.read_directory(id)?.get(&*to_nfc(name)).cloned();
        }
        Ok(GitTree::new(self.clone(), root))
    }

    /// Returns each version that `revisions` reach of the files at or below `path` whose names end in
    /// `suffix`, latest first, with its path.
    pub(crate) fn list_versions(
        &self,
        revisions: &[&str],
        path: &str,
        suffix: &str,
    ) -> Result<impl Iterator<Item = FileVersion> + use<'_>, GitError> {
        let listing = self.git.run(
            &[&["rev-list", "--objects", "--full-history"], revisions, &["--", path]].concat(),
        )?;
        let parse_line = |line: &str| {
            let (id, name) = line.split_once(' ')?;
            let name = to_nfc(name.strip_prefix(&self.prefix)?).into_owned();
            // The listing also has the directories above the files.
            let is_file = name.starts_with(path) && name.ends_with(suffix);
            is_file.then(|| (name, id.to_owned()))
        };
        let versions: Vec<_> = listing.lines().filter_map(parse_line).collect();
        Ok(versions.into_iter().map(|(path, id)| FileVersion {
            bytes: self.read_file(&id),
            path,
            id,
        }))
    }

    /// Returns the object's id and content.
    pub(super) fn read_object(&self, name: &str) -> Result<(String, Vec<u8>), ReadError> {
        lock_mutex(&self.reader).fetch(name).map_err(|_| ReadError::NotFetched)?
    }

    pub(super) fn read_directory(&self, id: &str) -> Result<Directory, ReadError> {
        if let Some(directory) = lock_mutex(&self.directories).get(id) {
            return Ok(directory.clone());
        }
        let directory = parse_tree(&self.read_object(id)?.1, id.len() / 2)
            .ok_or_else(|| ReadError::Io(format!("the git tree {id} is malformed")))?;
        Ok(lock_mutex(&self.directories).entry(id.into()).or_insert(directory.into()).clone())
    }

    /// Returns a file's content as a checkout would have it, if it is stored with Git LFS.
    pub(super) fn read_file(&self, id: &str) -> Result<Vec<u8>, ReadError> {
        let (_, bytes) = self.read_object(id)?;
        let Some(id) = find_lfs_object_id(&bytes) else { return Ok(bytes) };
        let directory = self.git.run(&["rev-parse", "--path-format=absolute", "--git-common-dir"]);
        let read = |directory| {
            std::fs::read(format!("{directory}/lfs/objects/{}/{}/{id}", &id[..2], &id[2..4])).ok()
        };
        let content = directory.ok().and_then(read);
        content.filter(|bytes| Digest::of(bytes).to_string() == id).ok_or(ReadError::LfsPointer)
    }
}

/// Returns whether `bytes` are the content of the blob `id`, in a SHA-1 or a SHA-256 repository.
pub(super) fn is_blob(id: &str, bytes: &[u8]) -> bool {
    let header = format!("blob {}\0", bytes.len());
    id == match id.len() {
        40 => hex::encode(sha1::Sha1::new().chain_update(header).chain_update(bytes).finalize()),
        _ => hex::encode(sha2::Sha256::new().chain_update(header).chain_update(bytes).finalize()),
    }
}

/// Each entry is `MODE NAME\0`, followed by an id of `id_length` bytes.
pub(crate) fn parse_tree(mut bytes: &[u8], id_length: usize) -> Option<HashMap<String, Node>> {
    let mut nodes = HashMap::new();
    while !bytes.is_empty() {
        let (header, rest) = bytes.split_at(memchr::memchr(0, bytes)?);
        let (id, rest) = rest[1..].split_at_checked(id_length)?;
        let header = String::from_utf8_lossy(header);
        let (mode, name) = header.split_once(' ')?;
        let kind = match mode.trim_start_matches('0') {
            "40000" => NodeKind::Directory,
            "120000" => NodeKind::Symlink,
            "160000" => NodeKind::Submodule,
            _ => NodeKind::File,
        };
        nodes.insert(to_nfc(name).into(), Node { kind, id: hex::encode(id) });
        bytes = rest;
    }
    Some(nodes)
}

struct ObjectReader {
    process: Child,
    output: BufReader<ChildStdout>,
}

impl ObjectReader {
    fn fetch(&mut self, name: &str) -> io::Result<Result<(String, Vec<u8>), ReadError>> {
        let input = self.process.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        input.write_all(format!("{name}\n").as_bytes())?;
        let mut header = String::new();
        self.output.read_line(&mut header)?;
        let [id, _, size] = header.split_whitespace().collect::<Vec<_>>()[..] else {
            return Ok(Err(ReadError::NotFetched));
        };
        let size: u64 = size.parse().map_err(io::Error::other)?;
        // A line end follows the content.
        if size > MAX_FILE_BYTES {
            io::copy(&mut self.output.by_ref().take(size + 1), &mut io::sink())?;
            return Ok(Err(ReadError::TooLarge));
        }
        let mut bytes = vec![0; size as usize + 1];
        self.output.read_exact(&mut bytes)?;
        bytes.pop();
        Ok(Ok((id.into(), bytes)))
    }
}

impl Drop for ObjectReader {
    /// `wait` closes its stdin, which makes it exit.
    fn drop(&mut self) {
        self.process.wait().ok();
    }
}

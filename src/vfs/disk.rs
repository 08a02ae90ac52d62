//! A view of a directory on disk. Symlinks cannot escape it.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

use cap_std::fs::{Dir, OpenOptions};
use unicode_normalization::is_nfd;

use super::{
    Child, Entry, Kind, Listing, MAX_FILE_BYTES, ReadError, Stamp, View, gitignore, join, to_nfc,
};

/// Valid for one command: it caches the stored form of names, and the time when it was opened.
pub(crate) struct Disk {
    root: Dir,
    opened_ns: i128,
    /// `None` for a directory that no repository applies to, such as a workspace.
    root_path: Option<PathBuf>,
    ignore_sources: OnceLock<(Entry, Stamp)>,
    /// For each directory, the names that are stored in another Unicode normal form.
    stored_names: Mutex<HashMap<String, HashMap<String, String>>>,
}

struct Stat {
    kind: Kind,
    size: u64,
    changed_ns: i128,
    stamp: Stamp,
}

impl Disk {
    pub(crate) fn open(root: &Path) -> io::Result<Self> {
        let directory = Dir::open_ambient_dir(root, cap_std::ambient_authority())?;
        Ok(Self { root_path: Some(root.into()), ..Self::from_dir(directory) })
    }

    pub(crate) fn from_dir(root: Dir) -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self {
            root,
            opened_ns: now.as_nanos() as i128,
            root_path: None,
            ignore_sources: OnceLock::new(),
            stored_names: Mutex::default(),
        }
    }

    pub(crate) fn root_path(&self) -> Option<&Path> {
        self.root_path.as_deref()
    }

    fn get_ignore_sources(&self) -> &(Entry, Stamp) {
        self.ignore_sources.get_or_init(|| {
            match self.root_path().map_or(Entry::Missing, gitignore::load_sources) {
                Entry::File(bytes) => {
                    (Entry::File(bytes.clone()), Stamp::of(&[xxhash_rust::xxh3::xxh3_64(&bytes)]))
                }
                Entry::Missing => (Entry::Missing, Stamp::MISSING),
                unreadable => (unreadable, Stamp::UNTRUSTED),
            }
        })
    }

    pub(crate) fn dir(&self) -> &Dir {
        &self.root
    }

    /// Returns `path` as it is stored. macOS and some archives store accents decomposed.
    pub(crate) fn resolve_stored_path<'a>(&self, path: &'a str) -> Cow<'a, str> {
        if path.is_ascii() || is_nfd(path) || self.root.symlink_metadata(path).is_ok() {
            return (if path.is_empty() { "." } else { path }).into();
        }
        let mut stored_names = self.stored_names.lock().unwrap_or_else(PoisonError::into_inner);
        let resolve_name = |directory: String, name: &str| {
            if is_nfd(name) {
                return join(&directory, name);
            }
            let decomposed_names = stored_names.entry(directory.clone()).or_insert_with(|| {
                let names =
                    self.read_children(&join(".", &directory)).unwrap_or_default().into_iter();
                let pairs = names.map(|child| (to_nfc(&child.name).into_owned(), child.name));
                pairs.filter(|(composed, stored)| composed != stored).collect()
            });
            join(&directory, decomposed_names.get(name).map_or(name, String::as_str))
        };
        path.split('/').fold(String::new(), resolve_name).into()
    }

    fn read_children(&self, directory: &str) -> io::Result<Vec<Child>> {
        let child = |entry: io::Result<cap_std::fs::DirEntry>| {
            let entry = entry?;
            let kind = entry.file_type()?;
            let name = entry.file_name().to_string_lossy().into_owned();
            Ok(Child { name, kind: classify_kind(kind.is_file(), kind.is_dir()) })
        };
        self.root.read_dir(directory)?.map(child).collect()
    }

    /// A second change within the file system's clock tick would leave the same stamp.
    fn get_trusted_stamp(&self, stat: &Stat) -> Stamp {
        let whole_seconds = stat.changed_ns % 1_000_000_000 == 0;
        let tick_ns = if whole_seconds { 2_000_000_000 } else { 20_000_000 };
        if stat.changed_ns + tick_ns < self.opened_ns { stat.stamp } else { Stamp::UNTRUSTED }
    }

    fn read_file(&self, path: &str) -> io::Result<(Entry, Stamp)> {
        let mut file = self.root.open_with(path, &platform::read_options())?;
        let stat = platform::stat_open(&file)?;

        let entry = match stat.kind {
            Kind::Directory => Entry::Unreadable(ReadError::Directory),
            Kind::Other => Entry::Unreadable(ReadError::SpecialFile),
            Kind::File if stat.size > MAX_FILE_BYTES => Entry::Unreadable(ReadError::TooLarge),
            Kind::File => {
                let mut bytes = Vec::with_capacity(stat.size as usize + 1);
                let read = file.by_ref().take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
                if read as u64 > MAX_FILE_BYTES {
                    Entry::Unreadable(ReadError::TooLarge)
                } else {
                    Entry::File(Arc::new(bytes))
                }
            }
        };
        Ok((entry, self.get_trusted_stamp(&stat)))
    }
}

fn classify_kind(file: bool, directory: bool) -> Kind {
    match (file, directory) {
        (true, _) => Kind::File,
        (_, true) => Kind::Directory,
        _ => Kind::Other,
    }
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn to_read_error(error: &io::Error) -> ReadError {
    match error.raw_os_error() {
        None if error.kind() == ErrorKind::PermissionDenied => ReadError::EscapingSymlink,
        _ => ReadError::Io(error.to_string()),
    }
}

impl View for Disk {
    fn read(&self, path: &str) -> (Entry, Stamp) {
        if path == gitignore::SOURCES_PATH {
            return self.get_ignore_sources().clone();
        }
        match self.read_file(&self.resolve_stored_path(path)) {
            Ok(found) => found,
            Err(error) if is_absent(&error) => (Entry::Missing, Stamp::MISSING),
            Err(error) => (Entry::Unreadable(to_read_error(&error)), Stamp::UNTRUSTED),
        }
    }

    fn list(&self, directory: &str) -> (Listing, Stamp) {
        let (kind, stamp) = self.probe(directory);
        if matches!(kind, None | Some(Kind::File)) {
            return (Ok(Vec::new()), stamp);
        }
        match self.read_children(&self.resolve_stored_path(directory)) {
            Ok(mut children) => {
                for child in children.iter_mut().filter(|child| !child.name.is_ascii()) {
                    child.name = to_nfc(&child.name).into_owned();
                }
                (Ok(children), stamp)
            }
            Err(error) if is_absent(&error) => (Ok(Vec::new()), Stamp::UNTRUSTED),
            Err(error) => (Err(to_read_error(&error)), Stamp::UNTRUSTED),
        }
    }

    fn probe(&self, path: &str) -> (Option<Kind>, Stamp) {
        if path == gitignore::SOURCES_PATH {
            return (None, self.get_ignore_sources().1);
        }
        match platform::stat(&self.root, &self.resolve_stored_path(path)) {
            Ok(stat) => (Some(stat.kind), self.get_trusted_stamp(&stat)),
            Err(error) if is_absent(&error) => (None, Stamp::MISSING),
            Err(_) => (Some(Kind::Other), Stamp::UNTRUSTED),
        }
    }
}

#[cfg(unix)]
mod platform {
    use cap_std::fs::{Dir, File, OpenOptionsExt};
    use rustix::fs::{AtFlags, FileType, OFlags};

    use super::{OpenOptions, Stamp, Stat, classify_kind, io};

    /// Opening a pipe would otherwise wait for a writer.
    pub(crate) fn read_options() -> OpenOptions {
        OpenOptions::new().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).clone()
    }

    /// One system call, where `Dir::metadata` makes three. It dominates the cost of a cached query.
    pub(crate) fn stat(root: &Dir, path: &str) -> io::Result<Stat> {
        Ok(convert_stat(&rustix::fs::statat(root, path, AtFlags::empty())?))
    }

    pub(crate) fn stat_open(file: &File) -> io::Result<Stat> {
        Ok(convert_stat(&rustix::fs::fstat(file)?))
    }

    // The fields' types differ between systems.
    #[allow(clippy::unnecessary_cast)]
    fn convert_stat(stat: &rustix::fs::Stat) -> Stat {
        let kind = FileType::from_raw_mode(stat.st_mode);
        let changed_ns = stat.st_ctime as i128 * 1_000_000_000 + stat.st_ctime_nsec as i128;
        let modified_ns = stat.st_mtime as i128 * 1_000_000_000 + stat.st_mtime_nsec as i128;
        let size = stat.st_size as u64;
        let stamp = Stamp::of(&[size, changed_ns as u64, modified_ns as u64, stat.st_ino as u64]);
        Stat { kind: classify_kind(kind.is_file(), kind.is_dir()), size, changed_ns, stamp }
    }
}

#[cfg(not(unix))]
mod platform {
    use cap_std::fs::{Dir, File, Metadata};

    use super::{OpenOptions, Stamp, Stat, UNIX_EPOCH, classify_kind, io};

    pub fn read_options() -> OpenOptions {
        OpenOptions::new().read(true).clone()
    }

    pub fn stat(root: &Dir, path: &str) -> io::Result<Stat> {
        convert_stat(&root.metadata(path)?)
    }

    pub fn stat_open(file: &File) -> io::Result<Stat> {
        convert_stat(&file.metadata()?)
    }

    fn convert_stat(metadata: &Metadata) -> io::Result<Stat> {
        let modified =
            metadata.modified()?.into_std().duration_since(UNIX_EPOCH).unwrap_or_default();
        let (size, changed_ns) = (metadata.len(), modified.as_nanos() as i128);
        let stamp = Stamp::of(&[size, changed_ns as u64]);
        Ok(Stat {
            kind: classify_kind(metadata.is_file(), metadata.is_dir()),
            size,
            changed_ns,
            stamp,
        })
    }
}

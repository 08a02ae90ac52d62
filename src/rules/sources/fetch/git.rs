//! Reads a source that is a git repository, at one commit.

use std::collections::BTreeMap;
use std::path::Path;

use super::git_process::{GitFailure, TemporaryRepository};
use super::{
    FetchedSource, FileContents, FileEntry, SourceRequest, find_rule_root, report_invalid_source,
    report_unavailable_source, to_rule_path, validate_entries,
};
use crate::diagnostic::{Error, Result, format_shell_command, suggest_name};
use crate::vfs::Bytes;

const BRANCH_PREFIX: &str = "refs/heads/";
const TAG_PREFIX: &str = "refs/tags/";
const FETCHED_REFERENCE: &str = "refs/fetched";
const MIN_COMMIT_ID_LENGTH: usize = 7;
const SHA1_LENGTH: usize = 40;

/// Object ids, by full reference name.
type References = BTreeMap<String, String>;

struct Fetcher<'a> {
    request: &'a SourceRequest,
    repository: TemporaryRepository,
    url: String,
}

pub(super) fn fetch_repository(request: &SourceRequest, root: &Path) -> Result<FetchedSource> {
    let local_path = request.location.to_local_path(root).map(|path| path.display().to_string());
    let url =
        local_path.or(request.authenticated_url.clone()).unwrap_or(request.location.to_string());
    let repository =
        TemporaryRepository::new().map_err(|failure| report_failure(request, failure))?;
    let fetcher = Fetcher { request, repository, url };
    let references = fetcher.list_references()?;
    let is_sha256 = references.values().any(|id| id.len() > SHA1_LENGTH);
    let format = if is_sha256 { "--object-format=sha256" } else { "--object-format=sha1" };
    fetcher.run_git(&["init", "--quiet", "--bare", "--template=", format])?;
    let commit = fetcher.fetch_commit(&references)?;
    let is_pinned = request
        .get_revision()
        .is_some_and(|revision| !references.contains_key(&format!("{BRANCH_PREFIX}{revision}")));
    Ok(FetchedSource {
        files: fetcher.read_files(&commit)?,
        default_branch_commit: find_reference(&references, None)
            .filter(|_| is_pinned)
            .map(|name| references[name].clone()),
        commit: Some(commit),
        ..FetchedSource::default()
    })
}

impl Fetcher<'_> {
    fn run_git(&self, arguments: &[&str]) -> Result<String> {
        let output = self.repository.run_git(arguments, "");
        Ok(String::from_utf8_lossy(
            &output.map_err(|failure| report_failure(self.request, failure))?,
        )
        .into())
    }

    fn list_references(&self) -> Result<References> {
        let listing =
            self.run_git(&["ls-remote", "--", &self.url, "HEAD", "refs/heads/*", "refs/tags/*"])?;
        let pairs = listing.lines().filter_map(|line| line.split_once('\t'));
        let pairs = pairs.filter(|(_, name)| !name.contains(['^', ':', '*']));
        let mut references =
            References::from_iter(pairs.map(|(id, name)| (name.into(), id.into())));
        references.retain(|name, _| name == "HEAD" || name.starts_with("refs/"));
        Ok(references)
    }

    /// Only a reference that the repository listed, or a hexadecimal id, reaches git's command line.
    fn fetch_commit(&self, references: &References) -> Result<String> {
        let revision = self.request.get_revision();
        let commit_id = revision.filter(|text| {
            text.len() >= MIN_COMMIT_ID_LENGTH && text.bytes().all(|byte| byte.is_ascii_hexdigit())
        });
        // A branch that is named like a full commit id must not replace that commit.
        let is_full_id = commit_id.is_some_and(|id| id.len() >= SHA1_LENGTH);
        let fetch_shallow =
            |name: &str| self.fetch(&["--depth=1"], &format!("{name}:{FETCHED_REFERENCE}"));
        let target = match (find_reference(references, revision).filter(|_| !is_full_id), commit_id)
        {
            (Some(name), _) => fetch_shallow(name).map(|()| FETCHED_REFERENCE),
            // No server resolves a short id, and some refuse a full one.
            (None, Some(id)) => match is_full_id.then(|| fetch_shallow(id)) {
                Some(Err(GitFailure::Exited(_))) | None => {
                    let fetch_all = |prefix: &str| self.fetch(&[], &format!("{prefix}*:{prefix}*"));
                    fetch_all(BRANCH_PREFIX).and_then(|()| fetch_all(TAG_PREFIX))
                }
                Some(result) => result,
            }
            .map(|()| id),
            (None, None) => return Err(self.report_unknown_revision(references)),
        };
        let target = target.map_err(|failure| report_failure(self.request, failure))?;
        let commit =
            self.run_git(&["rev-parse", "--verify", "--quiet", &format!("{target}^{{commit}}")]);
        Ok(commit.map_err(|_| self.report_unknown_revision(references))?.trim().into())
    }

    fn fetch(&self, options: &[&str], refspec: &str) -> Result<(), GitFailure> {
        let command =
            ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"];
        self.repository
            .run_git(&[&command, options, &["--", &self.url, refspec]].concat(), "")
            .map(drop)
    }

    fn report_unknown_revision(&self, references: &References) -> Error {
        let names =
            Vec::from_iter(references.keys().filter_map(|name| {
                name.strip_prefix(BRANCH_PREFIX).or(name.strip_prefix(TAG_PREFIX))
            }));
        let (cause, fix) = match self.request.get_revision() {
            _ if names.is_empty() => ("it has no commits".into(), "commit its rule files".into()),
            Some(revision) => (
                format!("it has no branch, tag or commit `{revision}`"),
                suggest_name(revision, names),
            ),
            None => (
                "it has no default branch".into(),
                format!("add `@REV`: {}", suggest_name("", names)),
            ),
        };
        report_unavailable_source(&self.request.location, &cause, &fix)
    }

    fn read_files(&self, commit: &str) -> Result<FileContents> {
        let top_names = self.run_git(&["ls-tree", "-z", "--name-only", commit])?;
        let rule_root = find_rule_root(|name| top_names.split('\0').any(|known| known == name));
        let listing = self.run_git(&["ls-tree", "-r", "-z", "--long", commit])?;
        // Each record is `MODE TYPE ID SIZE`, a tab, and the path.
        let parse_record = |record: &str| {
            let (header, path) = record.split_once('\t')?;
            let path = if path == rule_root { path.into() } else { to_rule_path(rule_root, path)? };
            let [mode, _, id, size] = header.split_whitespace().collect::<Vec<_>>()[..] else {
                return None;
            };
            let size = size.parse().ok().filter(|_| mode.starts_with("100"));
            Some((FileEntry { path, size }, format!("{id}\n")))
        };
        let (entries, ids): (Vec<_>, String) = listing.split('\0').filter_map(parse_record).unzip();
        validate_entries(&self.request.location, &entries)?;

        let output = self.repository.run_git(&["cat-file", "--batch"], &ids);
        let output = output.map_err(|failure| report_failure(self.request, failure))?;
        let (mut rest, mut files) = (output.as_slice(), FileContents::new());
        for FileEntry { path, size } in entries {
            let report_error = |cause: &str| {
                let fix = "commit exactly one regular file at that path";
                report_invalid_source(&self.request.location, &format!("`{path}` {cause}"), fix)
            };
            let bytes =
                take_object(&mut rest, size).ok_or_else(|| report_error("cannot be read"))?;
            if files.insert(path.clone(), Bytes::new(bytes.into())).is_some() {
                return Err(report_error("occurs twice"));
            }
        }
        Ok(files)
    }
}

/// Consumes a header line, `size` bytes and a line end from the output of `cat-file --batch`.
fn take_object<'a>(output: &mut &'a [u8], size: Option<u64>) -> Option<&'a [u8]> {
    let start = memchr::memchr(b'\n', output)? + 1;
    let (content, rest) = output[start..].split_at_checked(size?.try_into().ok()?)?;
    *output = rest.strip_prefix(b"\n")?;
    Some(content)
}

/// As in git, a tag takes precedence over a branch of the same name.
fn find_reference<'a>(references: &'a References, revision: Option<&str>) -> Option<&'a str> {
    let find = |name: &str| references.get_key_value(name).map(|(name, _)| name.as_str());
    if let Some(revision) = revision {
        return [TAG_PREFIX, BRANCH_PREFIX, ""]
            .iter()
            .find_map(|prefix| find(&format!("{prefix}{revision}")));
    }
    // A bare repository's `HEAD` often names a branch that was never pushed.
    let mut branches = references.keys().filter(|name| name.starts_with(BRANCH_PREFIX));
    find("HEAD").or(branches.next().filter(|_| branches.next().is_none()).map(String::as_str))
}

fn report_failure(request: &SourceRequest, failure: GitFailure) -> Error {
    let (location, cause) = (&request.location, request.redact(&failure.to_string()));
    match failure {
        GitFailure::DownloadTooLarge | GitFailure::OutputTooLarge => {
            report_invalid_source(location, &cause, "keep the rules in a repository of their own")
        }
        GitFailure::Io(_) => {
            let fix = "install git, and make the temporary directory writable";
            report_unavailable_source(location, &cause, fix)
        }
        GitFailure::Exited(_) | GitFailure::TimedOut => {
            let command = format_shell_command(&["git", "ls-remote", &location.to_string()]);
            let fix = format!(
                "check the location and your access to it: `{command}` must work with no prompt"
            );
            report_unavailable_source(location, &cause, &fix)
        }
    }
}

//! Parses `SOURCE[@REV]`, and keeps a URL's credential apart from what is stored or printed.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use crate::diagnostic::{Error, IoContext, Result, find_closest_name};
use crate::rules::{DIRECTORY, Pack};

const URL_SCHEMES: [&str; 5] = ["https", "http", "ssh", "git", "file"];
/// Replacing a shorter part of a credential would only garble the words around it.
const MIN_REDACTED_BYTES: usize = 4;
const URL_FIX: &str = "write `https://HOST/PATH`, `ssh://HOST/PATH`, `USER@HOST:PATH` or \
                       `file:///PATH`, and percent-encode any `/` in a password";

/// A local path is absolute, or relative to the project's directory. A URL has no credential.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Location {
    Pack(String),
    Directory(String),
    /// A URL, or the path of a local repository.
    Git(String),
}

/// What to fetch. It has no `Debug`, because it may hold a credential.
#[derive(Clone)]
pub(crate) struct SourceRequest {
    pub location: Location,
    /// A branch, a tag, a commit or `HEAD`.
    pub revision: Option<String>,
    /// The URL as it was typed, if it has a credential.
    pub authenticated_url: Option<String>,
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Pack(text) | Self::Directory(text) | Self::Git(text)) = self;
        formatter.write_str(text)
    }
}

impl Location {
    /// Returns `None` for a pack or a URL. `root` is the project's directory.
    pub(crate) fn to_local_path(&self, root: &Path) -> Option<PathBuf> {
        match self {
            Self::Directory(path) => Some(root.join(path)),
            Self::Git(path) if !is_url(path) => Some(root.join(path)),
            Self::Git(_) | Self::Pack(_) => None,
        }
    }

    pub(crate) fn is_same(&self, other: &Self, root: &Path) -> bool {
        let resolve = |location: &Self| location.to_local_path(root)?.canonicalize().ok();
        self == other || resolve(self).is_some_and(|path| Some(path) == resolve(other))
    }

    /// Returns the last segment, as a valid source name.
    pub(crate) fn derive_name(&self) -> String {
        let text = self.to_string();
        let segments = text.rsplit(['/', '\\', ':']).map(|name| name.trim_end_matches(".git"));
        let mut names = segments.map(|segment| {
            let name = segment.replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
            name.trim_matches('-').to_owned()
        });
        names.find(|name| is_source_name(name) && name != DIRECTORY).unwrap_or("rules".into())
    }
}

/// A source's name is also a file name and a command-line argument.
pub(crate) fn is_source_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphanumeric() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
        && crate::vfs::find_portability_problem(name, ".json").is_none()
}

/// Like git, takes text with a `:` before its first `/` for a URL, unless that is a drive letter.
pub(crate) fn is_url(text: &str) -> bool {
    text.split_once(':').is_some_and(|(head, tail)| {
        let is_drive = head.len() == 1 && tail.starts_with(['/', '\\']);
        !head.contains(['/', '\\']) && !is_drive
    })
}

impl SourceRequest {
    /// A relative path in `text` starts from the current directory. `root` is the project's directory.
    pub(crate) fn parse(text: &str, root: &Path) -> Result<Self> {
        let is_existing_path = !text.contains("://") && Path::new(text).exists();
        if is_url(text) && !is_existing_path {
            return Self::parse_url(text);
        }
        let (name, revision) = if is_existing_path { (text, None) } else { split_revision(text)? };
        let path = Path::new(name);
        let location = match Pack::find(name) {
            Ok(pack) => Location::Pack(pack.name),
            Err(_) if is_repository(path) => Location::Git(record_path(path, root)?),
            Err(_) if path.is_dir() => Location::Directory(record_path(path, root)?),
            Err(_) => return Err(report_unknown_source(name)),
        };
        Self { location, revision: None, authenticated_url: None }.with_revision(revision)
    }

    /// Returns `None` for the default branch, which `HEAD` also names.
    pub(crate) fn get_revision(&self) -> Option<&str> {
        self.revision.as_deref().filter(|name| *name != "HEAD")
    }

    /// Replaces the revision, unless `revision` is `None`.
    pub(crate) fn with_revision(self, revision: Option<&str>) -> Result<Self> {
        let Some(revision) = revision else { return Ok(self) };
        if !matches!(self.location, Location::Git(_)) {
            let message =
                format!("`{}` is not a git repository, so it has no revisions", self.location);
            return Err(Error::usage(
                message,
                "omit `@REV`, or name the repository's top directory",
            ));
        }
        Ok(Self { revision: Some(revision.into()), ..self })
    }

    fn parse_url(text: &str) -> Result<Self> {
        let path_start = match text.split_once("://") {
            Some((scheme, rest)) => scheme.len() + 3 + rest.find('/').unwrap_or(rest.len()),
            None => text.find(':').unwrap_or_default(),
        };
        let public_text = strip_credential(text)?;
        let (path, revision) = split_revision(&text[path_start..])?;
        let url = &text[..path_start + path.len()];
        let public_url = strip_credential(url)?;
        // An `@` in the query belongs to the credential.
        if revision.is_some_and(|name| name.contains(['&', '=']) && !public_text.ends_with(name)) {
            return Err(Error::usage("the git URL has an `@` in its query", "write it as `%40`"));
        }
        let authenticated_url = (public_url != url).then(|| url.to_owned());
        Self { location: Location::Git(public_url), revision: None, authenticated_url }
            .with_revision(revision)
    }

    /// Returns `text` with each part of the credential replaced.
    pub(crate) fn redact(&self, text: &str) -> String {
        let (Some(url), public_url) = (&self.authenticated_url, self.location.to_string()) else {
            return text.into();
        };
        let secrets = url.split([':', '/', '@', '?', '&', '=', '#']);
        let secrets = secrets
            .filter(|part| part.len() >= MIN_REDACTED_BYTES && !public_url.contains(part))
            .flat_map(|part| {
                [part.into(), percent_encoding::percent_decode_str(part).decode_utf8_lossy()]
            });
        secrets.fold(text.replace(url, &public_url), |text, secret| text.replace(&*secret, "***"))
    }
}

/// Returns `SOURCE[@REV]` as it may be printed.
pub(crate) fn hide_credential(text: &str) -> String {
    match is_url(text).then(|| SourceRequest::parse_url(text)) {
        Some(Ok(SourceRequest { location, revision: Some(revision), .. })) => {
            format!("{location}@{revision}")
        }
        Some(Ok(request)) => request.location.to_string(),
        Some(Err(_)) => "URL".into(),
        None => text.into(),
    }
}

/// Validates `url`, and returns it with no password, HTTP user name or query. No error repeats `url`.
pub(crate) fn strip_credential(url: &str) -> Result<String> {
    let report_error = |cause: &str| Err(Error::usage(format!("the git URL {cause}"), URL_FIX));
    if url.starts_with('-') || url.contains(char::is_control) {
        return report_error("starts with `-`, or contains a control character");
    }
    // `NAME::ADDRESS` and an unknown scheme make git start a helper program.
    let (scheme, rest) = url.split_once(':').unwrap_or_default();
    let address = rest.strip_prefix("//");
    if rest.starts_with(':') || (address.is_some() && !URL_SCHEMES.contains(&scheme)) {
        return report_error("has an unsupported transport");
    }
    let Some(address) = address else {
        let has_password = rest.split_once('@').is_some_and(|(_, tail)| tail.contains(':'));
        return if has_password {
            report_error("cannot have a password in this form")
        } else {
            Ok(url.into())
        };
    };
    let (authority, path) = address.split_at(address.find('/').unwrap_or(address.len()));
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let port = host.rsplit(']').next().and_then(|tail| tail.split_once(':'));
    if host.starts_with('-')
        || host.contains(['?', '#'])
        || port.is_some_and(|(_, port)| port.parse::<u16>().is_err())
    {
        return report_error("has an invalid host or port");
    }
    Ok(match (scheme, user.split(':').next()) {
        ("ssh", Some(user)) if !user.is_empty() => format!("ssh://{user}@{host}{path}"),
        ("http" | "https", _) => {
            format!("{scheme}://{host}{}", path.split(['?', '#']).next().unwrap_or_default())
        }
        _ => format!("{scheme}://{host}{path}"),
    })
}

/// Splits at the last `@`, unless that starts a path segment.
pub(crate) fn split_revision(text: &str) -> Result<(&str, Option<&str>)> {
    match text.rsplit_once('@').filter(|(head, _)| !head.is_empty() && !head.ends_with('/')) {
        None => Ok((text, None)),
        Some((_, "")) => {
            Err(Error::usage("no revision follows `@`", "name a branch, a tag or a commit"))
        }
        Some((head, revision)) => Ok((head, Some(revision))),
    }
}

fn is_repository(path: &Path) -> bool {
    let is_bare = path.join("HEAD").is_file() && path.join("objects").is_dir();
    path.is_dir() && (is_bare || path.join(".git").exists())
}

/// A relative `path` is recorded relative to `root`, so that it also holds in another checkout.
pub(crate) fn record_path(path: &Path, root: &Path) -> Result<String> {
    if path.is_absolute() {
        return Ok(path.components().as_path().to_string_lossy().into_owned());
    }
    let (target, root) = (resolve_links(path)?, resolve_links(root)?);
    let shared_count =
        target.components().zip(root.components()).take_while(|(a, b)| a == b).count();
    let parents = root.components().skip(shared_count).map(|_| Component::ParentDir);
    let components = parents.chain(target.components().skip(shared_count));
    let relative =
        Vec::from_iter(components.map(|part| part.as_os_str().to_string_lossy())).join("/");
    Ok(if relative.starts_with("..") { relative } else { format!("./{relative}") })
}

/// Like `canonicalize`, but the end of `path` need not exist, as before `init` creates it.
fn resolve_links(path: &Path) -> Result<PathBuf> {
    match (path.canonicalize(), path.parent().zip(path.file_name())) {
        (Err(_), Some((parent, name))) => Ok(resolve_links(parent)?.join(name)),
        (result, _) => result.with_io_context("find", path.display()),
    }
}

fn report_unknown_source(name: &str) -> Error {
    let packs = Pack::list_all();
    let fix = match find_closest_name(name, packs.iter().map(|pack| pack.name.as_str())) {
        Some(pack) => format!("did you mean `{pack}`?"),
        None => "name a pack that `gatefold packs` lists, a directory or a git URL".into(),
    };
    Error::usage(format!("there is no pack or directory `{name}`"), fix)
}

#[cfg(test)]
mod tests {
    use super::{Location, SourceRequest};

    fn parse(text: &str) -> crate::Result<SourceRequest> {
        SourceRequest::parse(text, ".".as_ref())
    }

    #[test]
    fn a_url_is_split_from_its_revision_and_its_credential() {
        for (text, url, revision) in [
            ("git@host:org/rules.git", "git@host:org/rules.git", None),
            ("git@host:rules@release/1", "git@host:rules", Some("release/1")),
            ("ssh://git:secret@host:22/rules@v1", "ssh://git@host:22/rules", Some("v1")),
            ("https://secret@host/@org/rules", "https://host/@org/rules", None),
            ("https://ann:se@secret@[::1]:8/rules@HEAD", "https://[::1]:8/rules", None),
            ("https://host/rules?token=secret@v1", "https://host/rules", Some("v1")),
            ("file:///srv/rules@--help", "file:///srv/rules", Some("--help")),
        ] {
            let request = parse(text).unwrap();
            assert_eq!(request.location, Location::Git(url.into()));
            assert_eq!(request.get_revision(), revision);
            assert_eq!(request.location.derive_name(), "rules");
            assert!(!request.redact(text).contains("cret"), "{text}");
        }
    }

    #[test]
    fn an_invalid_url_is_refused_and_not_repeated() {
        for text in [
            "ext::secret",
            "helper://secret@host/rules",
            "https://ann:secret/x@host/rules",
            "ann:secret@host:rules",
            "ssh://-secret/rules",
            "-secret:rules",
        ] {
            assert!(
                parse(text).is_err_and(|error| !error.to_string().contains("secret")),
                "{text}"
            );
        }
    }
}

//! SSH signatures, made and checked by the user's `ssh-keygen` so that agents and hardware keys work.

use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tempfile::NamedTempFile;

use crate::diagnostic::{Error, IoContext, Result, code};
use crate::ledger::{Event, Signer};
use crate::text;
use crate::vfs::{Git, View};

pub(crate) const SIGNERS_FILE: &str = "gatefold/allowed_signers";
/// Keeps a signature of a commit or a file from passing for one of an event.
const NAMESPACE: &str = "gatefold";
const ARMOR: [&str; 2] = ["-----BEGIN SSH SIGNATURE-----", "-----END SSH SIGNATURE-----"];

/// The content of [`SIGNERS_FILE`].
pub(crate) struct AllowedSigners {
    text: String,
}

impl AllowedSigners {
    /// Returns `None` if the project has no such file.
    pub(crate) fn read(view: &dyn View) -> Result<Option<Self>> {
        let Some(bytes) = view.try_read(SIGNERS_FILE).with_io_context("read", SIGNERS_FILE)? else {
            return Ok(None);
        };
        let invalid = || {
            Error::refused(
                code::SIGNATURE_INVALID,
                format!("`{SIGNERS_FILE}` is not UTF-8"),
                "save it as UTF-8",
            )
        };
        Ok(Some(Self { text: text::decode(&bytes).ok_or_else(invalid)? }))
    }

    /// Returns whether `signature` is of `message`, by a key that is listed for `principal`.
    pub(crate) fn is_valid(
        &self,
        principal: &str,
        message: &[u8],
        signature: &str,
    ) -> Result<bool> {
        let output =
            self.run_check(&["verify", "-n", NAMESPACE, "-I", principal], message, signature)?;
        Ok(output.is_ok())
    }

    /// Returns another approver for whom the key of `event`'s signature is listed. Its holder could
    /// then make up a quorum alone.
    pub(crate) fn find_other_approver<'e>(
        &self,
        event: &'e Event,
        signature: &str,
    ) -> Result<Option<&'e str>> {
        let quorum = event
            .receipt()
            .and_then(|receipt| receipt.quorum.as_ref())
            .filter(|quorum| quorum.count > 1);
        for name in
            quorum.iter().flat_map(|quorum| &quorum.approvers).filter(|name| **name != event.by)
        {
            if self.is_valid(name, &event.to_signed_bytes()?, signature)? {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }

    fn run_check(
        &self,
        arguments: &[&str],
        message: &[u8],
        signature: &str,
    ) -> Result<Result<String, String>> {
        let signers = write_temporary(self.text.as_bytes())?;
        let signature =
            write_temporary(format!("{}\n{signature}\n{}\n", ARMOR[0], ARMOR[1]).as_bytes())?;
        let mut command = Command::new("ssh-keygen");
        command
            .arg("-Y")
            .args(arguments)
            .arg("-f")
            .arg(signers.path())
            .arg("-s")
            .arg(signature.path());
        run_ssh_keygen(command.stderr(Stdio::piped()), message)
    }

    /// Returns a signer that refuses unless its key is listed for `principal`. The default `key` is
    /// git's `user.signingkey` in `root`.
    pub(crate) fn into_signer(
        self,
        principal: String,
        key: Option<PathBuf>,
        root: PathBuf,
    ) -> Signer {
        let is_key_checked = AtomicBool::new(false);
        Arc::new(move |event| {
            let message = &event.to_signed_bytes()?;
            let signature = sign_message(key.as_deref(), &root, message)?;
            if !is_key_checked.load(Ordering::Relaxed)
                && !self.is_valid(&principal, message, &signature)?
            {
                let fix = match self.run_check(&["find-principals"], b"", &signature)? {
                    Ok(names) if !names.lines().any(|name| name == principal) => {
                        format!(
                            "add `--as NAME`; the key is listed for: {}",
                            Vec::from_iter(names.lines()).join(", ")
                        )
                    }
                    _ => format!(
                        "name your listed key with `--key PATH`, or have this one added to `{SIGNERS_FILE}`"
                    ),
                };
                let message =
                    format!("`{SIGNERS_FILE}` does not allow this key to sign for {principal}");
                return Err(Error::refused(code::SIGNATURE_INVALID, message, fix));
            }
            if let Some(other) = self.find_other_approver(event, &signature)? {
                let message =
                    format!("`{SIGNERS_FILE}` lists this key for both {principal} and {other}");
                return Err(Error::refused(
                    code::SIGNATURE_INVALID,
                    message,
                    "list each key for one approver",
                ));
            }
            is_key_checked.store(true, Ordering::Relaxed);
            Ok(signature)
        })
    }
}

fn sign_message(key: Option<&Path>, root: &Path, message: &[u8]) -> Result<String> {
    let refuse = |message: String| {
        Error::refused(
            code::SIGNATURE_INVALID,
            message,
            "name your SSH key with `--key PATH`, or set git's `user.signingkey`",
        )
    };
    let key: OsString = match key {
        Some(path) => path.into(),
        None => {
            let configured = Git::new(root).get_configured_path("user.signingkey");
            let configured = configured.map_err(|error| {
                refuse(format!("git's `user.signingkey` cannot be read: {error}"))
            })?;
            configured
                .ok_or_else(|| {
                    refuse(format!(
                        "the project has `{SIGNERS_FILE}`, so this command needs a signing key"
                    ))
                })?
                .into()
        }
    };
    // Git also takes a public key itself, whose private half is in the SSH agent.
    let literal = key
        .to_str()
        .and_then(|key| key.strip_prefix("key::").or(key.starts_with("ssh-").then_some(key)));
    let public_key = literal
        .filter(|key| key.contains(' '))
        .map(|key| write_temporary(key.as_bytes()))
        .transpose()?;
    let mut command = Command::new("ssh-keygen");
    command.args(["-q", "-Y", "sign", "-n", NAMESPACE, "-f"]);
    match &public_key {
        Some(file) => command.arg(file.path()).arg("-U"),
        None => command.arg(&key),
    };
    // A hardware key asks for a touch on stderr.
    command.stderr(if std::io::stderr().is_terminal() { Stdio::inherit() } else { Stdio::piped() });
    let armored = run_ssh_keygen(&mut command, message)?.map_err(|cause| {
        refuse(format!("`ssh-keygen` cannot sign with `{}`: {cause}", key.display()))
    })?;
    Ok(armored.lines().filter(|line| !ARMOR.contains(line)).collect())
}

/// Returns its stdout if it succeeds, and otherwise its stderr.
fn run_ssh_keygen(command: &mut Command, input: &[u8]) -> Result<Result<String, String>> {
    let input = write_temporary(input)?.reopen().with_io_context("open", "a temporary file")?;
    let output = command.stdin(input).output().with_io_context("start", "ssh-keygen")?;
    let decode = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    Ok(if output.status.success() {
        Ok(decode(&output.stdout))
    } else {
        Err(decode(&output.stderr))
    })
}

fn write_temporary(bytes: &[u8]) -> Result<NamedTempFile> {
    let mut file = NamedTempFile::new().with_io_context("create", "a temporary file")?;
    file.write_all(bytes).with_io_context("write", "a temporary file").map(|()| file)
}

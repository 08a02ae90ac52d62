//! A shell that kills the children and their descendants if this process is killed.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use super::ProcessTag;
use crate::parallel::lock_mutex;

/// Each line lists the live groups. Its stdin closes when this process ends. `$0` is the start of
/// this process's tags, by which it finds detached descendants on Linux.
const SCRIPT: &str = r#"
while read line; do groups=$line; done
[ -n "$groups" ] || exit
kill -s KILL -- $groups
for path in $(grep -laF "$0" /proc/[0-9]*/environ); do
    path=${path%/*}; kill -s KILL "${path##*/}"
done"#;

pub(super) fn update_groups(update: impl FnOnce(&mut BTreeSet<u32>) -> bool) {
    static STATE: Mutex<(Option<Child>, BTreeSet<u32>)> = Mutex::new((None, BTreeSet::new()));
    let (shell, groups) = &mut *lock_mutex(&STATE);
    update(groups);
    if cfg!(unix) && shell.as_mut().is_none_or(|shell| !matches!(shell.try_wait(), Ok(None))) {
        *shell = start_shell();
    }
    if let Some(stdin) = shell.as_mut().and_then(|shell| shell.stdin.as_mut()) {
        let line = String::from_iter(groups.iter().map(|group| format!("-{group} "))) + "\n";
        stdin.write_all(line.as_bytes()).ok();
    }
}

fn start_shell() -> Option<Child> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", SCRIPT, &ProcessTag::format_own_prefix()]).env_clear().current_dir("/");
    // So that a signal to this process's group spares it.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut shell, 0);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
}

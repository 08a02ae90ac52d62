//! File names that cause trouble on another platform, or that a sync tool made.

/// The limit of common file systems, in bytes.
const MAX_NAME_BYTES: usize = 255;

/// Returns why a file cannot be called `name` on every platform, as a predicate. The name will be
/// followed by `suffix`.
pub(crate) fn find_portability_problem(name: &str, suffix: &str) -> Option<String> {
    let stem = name.split('.').next().unwrap_or_default().trim_end().to_ascii_uppercase();
    let is_device = matches!(
        stem.as_bytes(),
        b"CON"
            | b"PRN"
            | b"AUX"
            | b"NUL"
            | [b'C', b'O', b'M', b'1'..=b'9']
            | [b'L', b'P', b'T', b'1'..=b'9']
    );
    let max_bytes = MAX_NAME_BYTES - suffix.len();
    Some(match name.chars().find(|&c| c.is_control() || r#"<>:"\|?*"#.contains(c)) {
        Some(character) => {
            format!("contains {character:?}, which Windows does not allow in a file name")
        }
        None if name.contains(char::REPLACEMENT_CHARACTER) => "is not valid Unicode".into(),
        None if name.len() > max_bytes => {
            format!("takes {} bytes in UTF-8, and the limit is {max_bytes}", name.len())
        }
        None if name.ends_with(['.', ' ']) => {
            "ends in a dot or a space, which Windows removes".into()
        }
        None if is_device => "is the name of a device on Windows".into(),
        None => return None,
    })
}

/// Returns the name that `name` is a copy of, if it has the mark that a sync tool gives to the
/// losing side of a conflict.
pub(crate) fn find_conflict_original(name: &str) -> Option<String> {
    // Most names have no mark, and this spares compiling the regex.
    let hints = ["onflict", "onflikt", "onflit", "冲突", "衝突", "競合", "-DESKTOP-", "-LAPTOP-"];
    hints.iter().find(|hint| name.contains(**hint))?;
    let mark = regex::regex!(
        r"(?x) \x20?[(（] [^()]* (?: (?i:conflicted\x20copy | case\x20conflict | konflikt | en\x20confli[ct]) | 冲突副本 | 衝突的?[副複]本 | 競合コピー) [^()]* [)）]
        | \.sync-conflict-[0-9]{8}-[0-9]{6}(?:-[A-Z0-9]{7})?
        | [-_]conflict-[0-9]{8}-[0-9]{6}
        | -(?:DESKTOP|LAPTOP)-[A-Z0-9]{7,8}\b"
    );
    mark.is_match(name).then(|| mark.replace(name, "").into())
}

#[cfg(test)]
mod tests {
    use super::{find_conflict_original, find_portability_problem};

    #[test]
    fn conflict_copies_name_their_original() {
        let copies = [
            "a (conflicted copy).md",
            "a (Ann's conflicted copy 2027-01-08).md",
            "a.sync-conflict-20270108-101500-ABCDEF1.md",
            "a_conflict-20270108-101500.md",
            "a-DESKTOP-4F2K9QX.md",
            "a (小林的冲突副本 2027-01-08).md",
        ];
        for name in copies {
            assert_eq!(find_conflict_original(name).as_deref(), Some("a.md"), "{name}");
        }
        for name in ["conflict.md", "act 2 (the conflict).md", "冲突.md", "merge-conflicts.rhai"]
        {
            assert_eq!(find_conflict_original(name), None, "{name}");
        }
    }

    #[test]
    fn names_that_windows_cannot_hold_are_found() {
        for name in
            ["a:b", "why?", "end.", "end ", "con", "Nul.old", "COM1", "a\tb", &"字".repeat(84)]
        {
            assert!(find_portability_problem(name, ".jsonl").is_some(), "{name}");
        }
        for name in ["console", "COM10", "a.b", "蜜蜂, 100%", &"字".repeat(83)] {
            assert_eq!(find_portability_problem(name, ".jsonl"), None, "{name}");
        }
    }
}

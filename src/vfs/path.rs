//! Paths that cannot leave the project.

use std::borrow::{Borrow, Cow};
use std::cmp::Ordering;
use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};
use unicode_normalization::{UnicodeNormalization, is_nfc};

/// A path inside the project: relative, in NFC, with `/` and no `..`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ProjectPath(String);

impl ProjectPath {
    pub fn new(text: &str) -> Result<Self, String> {
        let text = text.trim_start_matches("./");
        let drive = matches!(text.as_bytes(), [_, b':', b'/' | b'\\', ..]);
        if drive
            || text.starts_with(['/', '\\'])
            || text.split(['/', '\\']).any(|part| part == "..")
        {
            return Err(format!("`{text}` is outside the project"));
        }
        if text.split('/').any(|part| part.is_empty() || part == ".") || text.contains('\0') {
            return Err(format!("`{text}` is not a path to a file"));
        }
        Ok(Self(to_nfc(text).into_owned()))
    }

    /// For paths built from parts that were already checked.
    pub(crate) fn new_unchecked(text: String) -> Self {
        Self(text)
    }

    /// Whether this belongs to git, the engine or the rules, which no task may write.
    pub fn is_reserved(&self) -> bool {
        let is = |part: &str, name: &str| part.eq_ignore_ascii_case(name);
        let first = self.split('/').next().unwrap_or_default();
        self.split('/').any(|part| is(part, ".git"))
            || [".gatefold", "gatefold", "gatefold.toml"].iter().any(|name| is(first, name))
    }
}

impl TryFrom<String> for ProjectPath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::new(&text)
    }
}

impl Deref for ProjectPath {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for ProjectPath {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ProjectPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

pub(crate) fn to_nfc(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) {
        text.into()
    } else {
        text.nfc().collect::<String>().into()
    }
}

/// Compares names with digit runs as numbers: 2 before 10.
pub(crate) fn compare_naturally(left: &str, right: &str) -> Ordering {
    fn split_number(bytes: &[u8]) -> (&[u8], &[u8]) {
        let (digits, rest) =
            bytes.split_at(bytes.iter().take_while(|b| b.is_ascii_digit()).count());
        (&digits[digits.iter().take_while(|b| **b == b'0').count()..], rest)
    }
    // A directory's contents stay together: `a/z` comes before `a-b`.
    let rank = |byte: u8| if byte == b'/' { 0 } else { byte };
    let (mut a, mut b) = (left.as_bytes(), right.as_bytes());
    while let (Some(&x), Some(&y)) = (a.first(), b.first()) {
        let order = if x.is_ascii_digit() && y.is_ascii_digit() {
            let (m, n);
            ((m, a), (n, b)) = (split_number(a), split_number(b));
            m.len().cmp(&n.len()).then(m.cmp(n))
        } else {
            (a, b) = (&a[1..], &b[1..]);
            rank(x).cmp(&rank(y))
        };
        if order.is_ne() {
            return order;
        }
    }
    a.len().cmp(&b.len()).then(left.cmp(right))
}

#[cfg(test)]
mod tests {
    use super::{ProjectPath, compare_naturally};

    #[test]
    fn paths_stay_inside() {
        for path in ["../a", "a/../../b", "/etc/hosts", "C:\\a", "a\\..\\..\\b", "", "a//b"] {
            assert!(ProjectPath::new(path).is_err(), "{path}");
        }
        assert_eq!(&*ProjectPath::new("./cafe\u{301}.md").unwrap(), "caf\u{e9}.md");
    }

    #[test]
    fn numbers_sort_by_value() {
        let mut names = ["ch10", "ch2", "ch02", "ch1/b", "ch1-a", "ch", "第10章", "第9章"];
        names.sort_by(|a, b| compare_naturally(a, b));
        assert_eq!(names, ["ch", "ch1/b", "ch1-a", "ch02", "ch2", "ch10", "第9章", "第10章"]);
    }
}

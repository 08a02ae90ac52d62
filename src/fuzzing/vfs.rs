//! Invariants of project paths, globs and git objects.

use super::split_fields;
use crate::vfs::{
    Glob, ProjectPath, compare_naturally, find_conflict_original, find_lfs_object_id,
    find_portability_problem, parse_tree,
};

/// Fields: a pattern, another pattern, and a path on each line.
pub fn check_glob(input: &[u8]) {
    let [pattern, other, paths] = split_fields(input);
    let paths: Vec<_> = paths.lines().filter_map(|path| ProjectPath::new(path).ok()).collect();
    paths.iter().for_each(check_path);
    for [a, b, c] in paths.array_windows() {
        let order = compare_naturally(a, b);
        assert_eq!((order.reverse(), order.is_eq()), (compare_naturally(b, a), a == b));
        assert!(order != compare_naturally(b, c) || order == compare_naturally(a, c));
    }

    let (Ok(pattern), other) = (Glob::parse(&pattern), Glob::parse(&other)) else { return };
    assert_eq!(Glob::parse(&pattern.to_string()).as_ref(), Ok(&pattern));
    let overlaps = other.as_ref().is_ok_and(|other| pattern.overlaps(other));
    for path in &paths {
        let Some(variables) = pattern.capture(path, false) else { continue };
        assert!(variables.iter().map(|(name, _)| name).eq(pattern.variables()), "{path}");
        assert!(pattern.bind(&variables).capture(path, true).is_some(), "{path}");
        assert!(pattern.covers(path) && path.starts_with(&pattern.literal_prefix()), "{path}");
        assert!(overlaps || other.iter().all(|other| other.capture(path, false).is_none()));
    }
}

fn check_path(path: &ProjectPath) {
    assert_eq!(ProjectPath::new(path).as_ref(), Ok(path));
    assert!(path.split('/').all(|name| !["", ".", ".."].contains(&name)), "{path}");
    assert!(find_conflict_original(path).is_none_or(|original| original.len() < path.len()));
    find_portability_problem(path, "");
}

/// The input is a tree object or an LFS pointer.
pub fn check_git(input: &[u8]) {
    for id_length in [20, 32] {
        for (name, node) in parse_tree(input, id_length).into_iter().flatten() {
            assert_eq!((node.id.len(), name.find('\0')), (2 * id_length, None));
        }
    }
    // The id becomes part of a path.
    if let Some(id) = find_lfs_object_id(input) {
        assert_eq!(hex::decode(id).map(|bytes| bytes.len()).ok(), Some(32), "{id}");
    }
}

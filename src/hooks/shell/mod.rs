//! The visible effects of a shell line: the files that it writes, and its calls of `gatefold`.
//!
//! This catches an agent that forgets the rules. A script can hide anything; `verify` finds the
//! result.

mod lexer;

use std::path::{Path, PathBuf};

use lexer::{Item, MAX_DEPTH, SimpleCommand};

const KEYWORDS: &[&str] = &["!", "{", "if", "then", "elif", "else", "while", "until", "do"];
const SHELLS: &[&str] = &["sh", "bash", "zsh", "dash", "ksh", "fish", "pwsh", "powershell", "cmd"];
/// Programs that run a command which is named among their arguments.
const WRAPPERS: &[&str] = &[
    "command", "doas", "env", "exec", "find", "nice", "nohup", "parallel", "setsid", "stdbuf",
    "sudo", "time", "timeout", "watch", "xargs",
];
/// Programs that change every file that they are given.
const WRITERS: &[&str] = &["rm", "unlink", "tee", "truncate", "touch"];
/// Programs that write to the last path that they are given.
const COPIERS: &[&str] = &["cp", "mv", "ln"];
const PATCH_HEADERS: &[&str] =
    &["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Posix,
    PowerShell,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ShellEffect {
    /// Writing or removing a file.
    Edit(PathBuf),
    Call(Invocation),
}

/// A run of `gatefold`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Invocation {
    pub cwd: PathBuf,
    pub arguments: Vec<String>,
    /// What the line sets `GATEFOLD_AS` to.
    pub worker: Option<String>,
}

impl ShellEffect {
    pub(crate) fn edit(cwd: &Path, path: &str) -> Self {
        Self::Edit(cwd.join(path.replace('\\', "/")))
    }
}

/// The files that a patch in the `apply_patch` format touches.
pub(crate) fn list_patch_effects(patch: &str, cwd: &Path) -> Vec<ShellEffect> {
    let path = |line: &str| {
        let path = PATCH_HEADERS.iter().find_map(|header| line.trim().strip_prefix(header))?;
        Some(ShellEffect::edit(cwd, path.trim()))
    };
    patch.lines().filter_map(path).collect()
}

pub(crate) fn list_effects(line: &str, cwd: &Path, dialect: Dialect) -> Vec<ShellEffect> {
    let mut effects = Vec::new();
    ShellAnalyzer { cwd: cwd.into(), worker: None, dialect, depth: 0 }
        .analyze_script(line, &mut effects);
    effects
}

#[derive(Clone)]
struct ShellAnalyzer {
    cwd: PathBuf,
    worker: Option<String>,
    dialect: Dialect,
    depth: usize,
}

fn get_program_name(word: &str) -> String {
    let name = word.rsplit(['/', '\\']).next().unwrap_or(word).to_lowercase();
    name.strip_suffix(".exe").unwrap_or(&name).into()
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=')
        .is_some_and(|(name, _)| name.chars().all(|c| c.is_alphanumeric() || c == '_'))
}

/// The words from the program that does the work, past assignments, keywords and wrappers.
fn strip_wrappers(words: &[String]) -> &[String] {
    let prefix = |word: &&String| KEYWORDS.contains(&word.as_str()) || is_assignment(word);
    let words = &words[words.iter().take_while(prefix).count()..];
    let [first, rest @ ..] = words else { return words };
    let first = get_program_name(first);
    if !WRAPPERS.contains(&first.as_str()) {
        return words;
    }
    // The words before `-exec` are paths to search, and one may be the directory `gatefold`.
    let searching = |word: &&String| first == "find" && !word.starts_with("-exec");
    let rest = &rest[rest.iter().take_while(searching).count()..];
    let known = |word: &String| {
        [SHELLS, WRITERS, COPIERS, &["gatefold", "sed"]]
            .concat()
            .contains(&get_program_name(word).as_str())
    };
    &rest[rest.iter().position(known).unwrap_or(rest.len())..]
}

impl ShellAnalyzer {
    fn analyze_script(&self, text: &str, effects: &mut Vec<ShellEffect>) {
        if self.depth < MAX_DEPTH {
            Self { depth: self.depth + 1, ..self.clone() }
                .analyze_items(lexer::split_commands(text, self.dialect), effects);
        }
    }

    fn analyze_items(mut self, items: Vec<Item>, effects: &mut Vec<ShellEffect>) {
        for item in items {
            match item {
                Item::Subshell(items) => self.clone().analyze_items(items, effects),
                Item::Command(command) => self.analyze_command(&command, effects),
            }
        }
    }

    fn resolve_path(&self, word: &str) -> PathBuf {
        match word.strip_prefix("~/").zip(std::env::home_dir()) {
            Some((rest, home)) => home.join(rest),
            None => self.cwd.join(word.replace('\\', "/")),
        }
    }

    fn analyze_command(
        &mut self,
        SimpleCommand { words, outputs, input, script }: &SimpleCommand,
        effects: &mut Vec<ShellEffect>,
    ) {
        effects.extend(outputs.iter().map(|word| ShellEffect::Edit(self.resolve_path(word))));
        let assigned = words.iter().find_map(|word| word.strip_prefix("GATEFOLD_AS="));
        let worker = assigned.map(String::from).or(self.worker.clone());
        let [first, arguments @ ..] = strip_wrappers(words) else { return };
        let operands: Vec<&str> =
            arguments.iter().map(String::as_str).filter(|word| !word.starts_with('-')).collect();
        let edits = |words: &[&str]| -> Vec<ShellEffect> {
            words.iter().map(|word| ShellEffect::Edit(self.resolve_path(word))).collect()
        };
        let short_flag = |letter: char| {
            let has = |word: &String| {
                word.starts_with('-') && !word.starts_with("--") && word.contains(letter)
            };
            arguments.iter().position(has)
        };
        match (get_program_name(first).as_str(), &operands[..]) {
            ("gatefold", _) => effects.push(ShellEffect::Call(Invocation {
                cwd: self.cwd.clone(),
                arguments: arguments.to_vec(),
                worker,
            })),
            ("cd" | "pushd", [directory]) => self.cwd = self.resolve_path(directory),
            ("export", _) => self.worker = worker,
            ("eval", _) => self.analyze_script(&arguments.join(" "), effects),
            ("apply_patch", _) => {
                operands
                    .iter()
                    .chain([&input.as_str()])
                    .for_each(|patch| effects.extend(list_patch_effects(patch, &self.cwd)));
            }
            ("sed", [_script, files @ ..])
                if short_flag('i').is_some()
                    || arguments.iter().any(|word| word.starts_with("--in-place")) =>
            {
                effects.extend(edits(files));
            }
            (name, _) if WRITERS.contains(&name) => effects.extend(edits(&operands)),
            (name, [sources @ .., target]) if COPIERS.contains(&name) => {
                let target = self.resolve_path(target);
                let get_destination = |source: &&str| match Path::new(source).file_name() {
                    Some(name) if target.is_dir() => ShellEffect::Edit(target.join(name)),
                    _ => ShellEffect::Edit(target.clone()),
                };
                effects.extend(sources.iter().map(get_destination));
                effects.extend(edits(if name == "mv" { sources } else { &[] }));
            }
            (name, _) if SHELLS.contains(&name) => {
                let windows =
                    |word: &String| ["/c", "-command"].contains(&word.to_lowercase().as_str());
                let script = match (arguments.iter().position(windows), short_flag('c')) {
                    (Some(flag), _) => arguments[flag + 1..].join(" "),
                    (None, Some(flag)) => arguments.get(flag + 1).cloned().unwrap_or_default(),
                    (None, None) => script.clone(),
                };
                Self { worker, ..self.clone() }.analyze_script(&script, effects);
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{Dialect, ShellEffect, list_effects};

    fn format_effects(line: &str, dialect: Dialect) -> String {
        let show = |effect| match effect {
            ShellEffect::Edit(path) => path.to_string_lossy().replace('\\', "/"),
            ShellEffect::Call(call) => format!("[{}]", call.arguments.join(",")),
        };
        list_effects(line, "p".as_ref(), dialect)
            .into_iter()
            .map(show)
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[track_caller]
    fn check_cases(cases: &[(&str, &str)]) {
        for (line, expected) in cases {
            assert_eq!(format_effects(line, Dialect::Posix), *expected, "{line}");
        }
    }

    #[test]
    fn finds_calls_however_they_are_typed() {
        check_cases(&[
            ("ls;gatefold a 'b c'&&./bin/gatefold \"d\" 2>&1|cat", "[a,b c] [d]"),
            ("X=1 sudo -u me env Y=2 timeout 5 gatefold a", "[a]"),
            ("for t in 1 2; do gatefold a $t; done", "[a,$t]"),
            ("echo \"$(gatefold a) `gatefold b`\"; (gatefold c)", "[a] [b] [c]"),
            ("bash -lc 'cd x && gatefold a'; eval gatefold b", "[a] [b]"),
            ("sh <<'END'\ngatefold a\nEND\ngatefold \\\n b", "[a] [b]"),
            ("cat <<END\n$(gatefold a)\nEND", "[a]"),
            ("find gatefold -name x -exec gatefold a {} +", "[a,{},+]"),
        ]);
        assert_eq!(
            format_effects(r"& C:\bin\Gatefold.exe a; cmd /c gatefold b", Dialect::PowerShell),
            "[a] [b]"
        );
    }

    #[test]
    fn a_mention_is_no_call() {
        check_cases(&[
            ("echo gatefold decide; grep -r 'gatefold decide' gatefold", ""),
            ("git commit -m \"run; gatefold decide > x\" # gatefold decide", ""),
            ("cat <<-'END' | wc\n\tgatefold decide `gatefold a` it's\n\tEND", ""),
            ("git commit -m \"$(cat <<'END'\nit's (so)\ngatefold decide\nEND\n)\"", ""),
            ("find gatefold -name decide", ""),
        ]);
    }

    #[test]
    fn finds_plain_writes() {
        check_cases(&[
            ("echo 1 >a 2>>b &>c <d >&2", "p/a p/b p/c"),
            ("(cd x; rm -f a b); tee -a c", "p/x/a p/x/b p/c"),
            ("sed -i.bak s/a/b/ c; sed -n 1p d", "p/c"),
            ("cp a b; mv c d", "p/b p/d p/c"),
            ("cd x && apply_patch <<'E'\n*** Update File: a\n*** Move to: b\nE", "p/x/a p/x/b"),
        ]);
    }

    #[test]
    fn deep_nesting_ends() {
        for opening in ["(", "\"$(", "eval "] {
            let line = format!("gatefold a; {}", opening.repeat(5_000));
            assert_eq!(format_effects(&line, Dialect::Posix), "[a]");
        }
    }

    #[test]
    fn a_substitution_in_a_here_document_is_analyzed_once() {
        let wrap = |inner, depth| format!("sh <<E{depth}\n$({inner}\n)\nE{depth}");
        check_cases(&[
            (&(0..30).fold("gatefold a".to_owned(), wrap), "[a]"),
            ("sh <<E\necho \\$(gatefold a)\nE", "[a]"),
            ("sh <<E\necho \\\"; gatefold a\nE", "[a]"),
            ("apply_patch <<E\n+`\n*** Add File: a\nE", "p/a"),
        ]);
    }

    #[test]
    fn many_pending_here_documents_take_linear_time() {
        check_cases(&[(
            &format!("gatefold a{}{}", " <<E".repeat(100_000), ";".repeat(100_000)),
            "[a]",
        )]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn quoted_words_come_back_as_they_were(words in prop::collection::vec("[ -~\n中]{0,12}", 1..5)) {
            let quoted = shlex::try_join(words.iter().map(String::as_str)).unwrap();
            prop_assert_eq!(format_effects(&format!("gatefold {quoted}"), Dialect::Posix), format!("[{}]", words.join(",")));
            prop_assert_eq!(format_effects(&format!("echo {quoted}"), Dialect::Posix), "");
        }
    }
}

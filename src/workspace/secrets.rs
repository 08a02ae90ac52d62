//! The values of the variables in an agent's `env`, and masking them everywhere else.

use std::collections::HashMap;
use std::path::Path;

use aho_corasick::{AhoCorasick, MatchKind};

use crate::diagnostic::{Error, Result};
use crate::rules::Config;
use crate::rules::agents::Agent;

/// A shorter value would occur in any text, unless it is not a word and its name marks it as a
/// secret.
const MIN_SECRET_BYTES: usize = 8;
const MIN_NAMED_SECRET_BYTES: usize = 6;
const SECRET_NAME_WORDS: [&str; 5] = ["KEY", "TOKEN", "SECRET", "PASS", "AUTH"];

pub(crate) struct Secrets {
    finder: AhoCorasick,
    /// For each pattern, its replacement.
    masks: Vec<String>,
    /// The variables that a command does not get.
    pub withheld_variables: Vec<String>,
}

/// Returns the forms in which `value` may appear. Output is masked one line at a time.
fn list_forms(name: &str, value: &str) -> Vec<String> {
    let path = Path::new(value);
    let in_real_directory = || {
        path.parent().is_some_and(|directory| directory.parent().is_some() && directory.is_dir())
    };
    if path.is_absolute() && (path.exists() || in_real_directory()) {
        return Vec::new();
    }
    let has_secret_name = SECRET_NAME_WORDS.iter().any(|word| name.to_uppercase().contains(word));
    let is_word = value.chars().all(char::is_alphabetic);
    let min_length =
        if has_secret_name && !is_word { MIN_NAMED_SECRET_BYTES } else { MIN_SECRET_BYTES };
    let lines = value.lines().map(str::trim).filter(|line| line.len() >= min_length);
    let escaped = |line: &str| {
        let quoted = serde_json::Value::from(line).to_string();
        quoted[1..quoted.len() - 1].to_owned()
    };
    lines.flat_map(|line| [line.to_owned(), escaped(line)]).collect()
}

impl Secrets {
    pub(crate) fn new<'a>(variables: impl IntoIterator<Item = (&'a str, String)>) -> Result<Self> {
        let (mut patterns, mut masks) = (Vec::new(), Vec::new());
        for (name, value) in variables {
            patterns.extend(list_forms(name, &value));
            masks.resize(patterns.len(), format!("[{name}]"));
        }
        let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(patterns);
        let finder = finder
            .map_err(|_| Error::usage("the values named in `env` are too long", "pass on fewer"))?;
        Ok(Self { finder, masks, withheld_variables: Vec::new() })
    }

    /// Reads the variables that any agent names in `env` from this process's environment.
    pub(crate) fn from_environment(config: &Config) -> Result<Self> {
        let names =
            config.agents.values().flat_map(Agent::list_secret_variables).map(|name| name.as_str());
        Self::new(names.filter_map(|name| {
            Some((name, std::env::var_os(name)?.to_string_lossy().into_owned()))
        }))
    }

    /// For a command. With `may_run_agent_code`, it does not get the model client's keys.
    pub(crate) fn for_command(config: &Config, may_run_agent_code: bool) -> Result<Self> {
        let keys = config.agents.values().filter_map(|agent| agent.api_key_env.as_ref());
        let keys = keys.filter(|_| may_run_agent_code && config.sandbox.commands);
        let withheld_variables = keys.map(|name| name.value.clone()).collect();
        Ok(Self { withheld_variables, ..Self::from_environment(config)? })
    }

    /// Refuses an agent's command that contains a secret: every user of the machine can read an argv.
    pub(crate) fn check_commands(&self, config: &Config) -> Result<()> {
        for (name, agent) in &config.agents {
            let name = name.as_str();
            if let Some(found) = agent.command.iter().find_map(|word| self.finder.find(word)) {
                return Err(Error::usage(
                    format!(
                        "the command of the agent `{name}` contains the value of {}, and any user of this machine can read a command",
                        self.masks[found.pattern()]
                    ),
                    "let the program read it from its environment; a value that is not secret goes in `set`, not `env`",
                ));
            }
        }
        Ok(())
    }

    /// Returns the mask of a secret that occurs more often in `new` than in `old`.
    pub(crate) fn find_added(&self, old: &[u8], new: &[u8]) -> Option<&str> {
        let mut counts = vec![0_isize; self.masks.len()];
        self.finder.find_iter(new).for_each(|found| counts[found.pattern()] += 1);
        self.finder.find_iter(old).for_each(|found| counts[found.pattern()] -= 1);
        Some(&self.masks[counts.iter().position(|count| *count > 0)?])
    }

    /// If `new` adds a secret, masks each of its lines that `old` does not have.
    pub(crate) fn mask_added(&self, old: &[u8], new: &[u8]) -> Option<Vec<u8>> {
        self.find_added(old, new)?;
        let is_line_end = |byte: &u8| *byte == b'\n';
        let mut old_lines: HashMap<&[u8], usize> = HashMap::new();
        old.split(is_line_end)
            .for_each(|line| *old_lines.entry(line.trim_ascii()).or_default() += 1);
        let mask_line = |line: &[u8]| match old_lines.get_mut(line.trim_ascii()) {
            Some(count @ 1..) => {
                *count -= 1;
                line.to_vec()
            }
            _ => self.finder.replace_all_bytes(line, &self.masks),
        };
        Some(new.split_inclusive(is_line_end).flat_map(mask_line).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.masks.is_empty()
    }

    /// `None` if there is nothing to mask.
    pub(crate) fn mask_bytes(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        self.finder.is_match(bytes).then(|| self.finder.replace_all_bytes(bytes, &self.masks))
    }

    pub(crate) fn has_mask(&self, text: &str) -> bool {
        self.masks.iter().any(|mask| text.contains(mask))
    }

    pub(crate) fn mask_text(&self, text: &str) -> String {
        self.finder.replace_all(text, &self.masks)
    }
}

#[cfg(test)]
mod tests {
    use super::Secrets;

    #[test]
    fn a_secret_is_masked_in_each_form_and_a_plain_value_is_not() {
        let directory = std::env::temp_dir().join("agent").to_string_lossy().into_owned();
        let variables = [
            ("DB_PASSWORD", "hu\"2xy"),
            ("API_KEY", "ollama"),
            ("CERTIFICATE", "first-line-of-it\nsecond-line-of-it\n"),
            ("OFFLINE", "true"),
            ("AGENT_DIR", &directory),
        ];
        let secrets = Secrets::new(variables.map(|(name, value)| (name, value.into()))).unwrap();
        assert_eq!(
            secrets.mask_text(&format!(
                r#"hu"2xy "hu\"2xy" second-line-of-it ollama true {directory}"#
            )),
            format!(r#"[DB_PASSWORD] "[DB_PASSWORD]" [CERTIFICATE] ollama true {directory}"#)
        );
    }
}

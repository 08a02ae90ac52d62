//! Types into headless Neovim, which is configured as `docs/editors.md` says.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use super::{ROUTE, create_project};
use crate::authoring::manual::list_code_blocks;
use crate::support::{TestProject, wait_until};

const DIAGNOSTICS: &str =
    "json_encode(map(v:lua.vim.diagnostic.get(0), '[v:val.lnum, v:val.col, v:val.message]'))";
const HINTS: &str =
    "json_encode(map(v:lua.vim.lsp.inlay_hint.get({'bufnr': 0}), 'v:val.inlay_hint.label'))";
const WINDOW_TEXTS: &str = "json_encode(map(getwininfo(), 'getbufline(v:val.bufnr, 1, 9)'))";

struct Neovim {
    home: TestProject,
    process: Child,
}

fn create_command(home: &TestProject) -> Command {
    let program =
        PathBuf::from(std::env::var_os("GATEFOLD_NVIM").expect("GATEFOLD_NVIM names Neovim"));
    let mut command = Command::new(program);
    command.env_clear().env("HOME", home.root()).stdin(Stdio::null());
    command
        .env("PATH", Path::new(env!("CARGO_BIN_EXE_gatefold")).parent().unwrap())
        .arg("--headless");
    command
}

impl Neovim {
    fn start(file: &Path) -> Self {
        let (home, blocks) = (TestProject::empty(), list_code_blocks("editors.md"));
        home.write(
            ".config/nvim/init.lua",
            &blocks.iter().find(|(language, _)| language == "lua").unwrap().1,
        );
        let mut command = create_command(&home);
        command
            .arg("--listen")
            .arg(home.path("socket"))
            .arg(file)
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let editor = Self { process: command.spawn().unwrap(), home };
        wait_until(|| editor.home.path("socket").exists());
        editor
    }

    fn run_remote(&self, option: &str, argument: &str) -> String {
        let mut command = create_command(&self.home);
        command
            .args(["--clean", "--server"])
            .arg(self.home.path("socket"))
            .args([option, argument]);
        let output = command.output().unwrap();
        assert!(output.status.success(), "{argument}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn send_keys(&self, keys: &str) {
        self.run_remote("--remote-send", keys);
    }

    /// Waits until the value of the Vim expression contains `expected`.
    #[track_caller]
    fn wait_for_value(&self, expression: &str, expected: &str) {
        wait_until(|| self.run_remote("--remote-expr", expression).contains(expected));
    }
}

impl Drop for Neovim {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

#[test]
#[ignore = "needs Neovim, named by GATEFOLD_NVIM"]
fn neovim_shows_and_fixes_an_error() {
    let project = create_project();
    project.write(ROUTE, project.read(ROUTE).replace('\n', "\r\n"));
    let editor = Neovim::start(&project.path(ROUTE));
    editor.wait_for_value(HINTS, "sample: passes 1/1");

    // Neovim converts the UTF-16 column to bytes.
    let prefix = r#"check = 'draft.find("蜜蜂🐝").len() > draft."#;
    editor.send_keys(&format!("24Gcc{prefix}wrods'<Esc>"));
    editor.wait_for_value(
        DIAGNOSTICS,
        &format!("[23, {}, \"a text has no property `wrods`", prefix.len()),
    );
    editor.send_keys("<Cmd>lua vim.lsp.buf.code_action({ apply = true })<CR>");
    editor.wait_for_value("getline(24)", &format!("{prefix}words'"));
    editor.wait_for_value(DIAGNOSTICS, "[]");
    editor.wait_for_value(HINTS, "sample: fails 1/1: only 4 words");

    editor.send_keys("24Gcccheck = 'draft.words > settings.m<C-x><C-o>");
    editor.wait_for_value("getline(24)", "settings.min_words");
    editor.send_keys("'<Esc>hK");
    editor.wait_for_value(WINDOW_TEXTS, "The shortest draft that is accepted.");

    editor.send_keys("29G0fl;<C-]>");
    editor.wait_for_value("expand('%:t') .. ':' .. line('.')", "style.rhai:4");
    editor.send_keys("Gofn broken() { missing }<Esc>");
    editor.wait_for_value(DIAGNOSTICS, "`missing` is not defined");
}

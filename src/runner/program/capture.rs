//! Writes an agent's output to a file, with secrets masked and its size limited.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::{Arc, OnceLock};

use regex::Regex;

use crate::workspace::Secrets;

/// The limit on the recorded start of a stream, on one line, and on what is read for a reply.
pub(crate) const MAX_BYTES: usize = 4 << 20;
/// How much of the end of a truncated stream is also recorded.
const TAIL_BYTES: usize = 64 << 10;

pub(crate) struct OutputCapture<W> {
    file: W,
    secrets: Arc<Secrets>,
    ignored_prefixes: Vec<String>,
    /// The line so far. Only whole lines are kept, so no secret is split and missed.
    line: Vec<u8>,
    line_too_long: bool,
    /// The last lines.
    recent: VecDeque<u8>,
    written: usize,
    unwritten: usize,
    is_truncated: bool,
    error: Option<io::Error>,
    watch: Option<(Regex, Arc<OnceLock<String>>)>,
}

#[derive(Default)]
pub(crate) struct CapturedOutput {
    /// The end of the stream, in whole lines.
    pub text: String,
    /// Whether `text` is only part of the stream.
    pub is_truncated: bool,
}

/// Drops whole lines from the front.
fn drop_oldest_lines(lines: &mut VecDeque<u8>, max_bytes: usize) {
    if let Some(excess @ 1..) = lines.len().checked_sub(max_bytes) {
        let rest = lines.range(excess - 1..).position(|byte| *byte == b'\n');
        lines.drain(..rest.map_or(lines.len(), |rest| excess + rest));
    }
}

impl<W: Write> OutputCapture<W> {
    pub(crate) fn new(file: W, secrets: Arc<Secrets>, ignored_prefixes: Vec<String>) -> Self {
        Self {
            file,
            secrets,
            ignored_prefixes,
            line: Vec::new(),
            line_too_long: false,
            recent: VecDeque::new(),
            written: 0,
            unwritten: 0,
            is_truncated: false,
            error: None,
            watch: None,
        }
    }

    /// Stores the first line that matches `pattern` in `found`, as soon as it is written.
    pub(crate) fn watch_for(&mut self, pattern: Regex, found: Arc<OnceLock<String>>) {
        self.watch = Some((pattern, found));
    }

    fn end_line(&mut self, batch: &mut Vec<u8>) {
        let (line, too_long) =
            (std::mem::take(&mut self.line), std::mem::take(&mut self.line_too_long));
        if self.ignored_prefixes.iter().any(|start| line.starts_with(start.as_bytes())) {
            return;
        }
        let line = if too_long {
            b"[a line was too long to keep]\n".into()
        } else {
            self.secrets.mask_bytes(&line).unwrap_or(line)
        };
        if let Some((pattern, found)) = &self.watch
            && let text = String::from_utf8_lossy(&line)
            && pattern.is_match(&text)
        {
            found.get_or_init(|| text.trim().into());
        }
        if self.unwritten == 0 && self.written + line.len() <= MAX_BYTES {
            self.written += line.len();
            batch.extend(&line);
        } else {
            self.unwritten += line.len();
        }
        self.is_truncated |= too_long || self.unwritten > 0;
        self.recent.extend(line);
        drop_oldest_lines(&mut self.recent, MAX_BYTES);
    }

    pub(crate) fn finish(mut self) -> io::Result<CapturedOutput> {
        let mut batch = Vec::new();
        self.end_line(&mut batch);
        let text = String::from_utf8_lossy(self.recent.make_contiguous()).into_owned();
        if self.unwritten > 0 {
            drop_oldest_lines(&mut self.recent, self.unwritten.min(TAIL_BYTES));
            writeln!(batch, "[{} bytes were left out]", self.unwritten - self.recent.len())?;
            batch.extend(self.recent);
        }
        self.file.write_all(&batch)?;
        self.error.map_or(Ok(CapturedOutput { text, is_truncated: self.is_truncated }), Err)
    }
}

impl<W: Write> Write for OutputCapture<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut batch = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line_too_long |= self.line.len() + piece.len() > MAX_BYTES;
            if !self.line_too_long {
                self.line.extend(piece);
            }
            if piece.ends_with(b"\n") {
                self.end_line(&mut batch);
            }
        }
        if let Err(error) = self.file.write_all(&batch) {
            self.error = Some(error);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn capture_pieces(pieces: &[&str]) -> (String, CapturedOutput) {
        let secrets = Secrets::new([("TOKEN", "sk-0123456789".into())]).unwrap();
        let mut file = Vec::new();
        let mut capture = OutputCapture::new(&mut file, secrets.into(), vec!["tick".into()]);
        pieces.iter().for_each(|piece| capture.write_all(piece.as_bytes()).unwrap());
        let captured = capture.finish().unwrap();
        (String::from_utf8(file).unwrap(), captured)
    }

    #[test]
    fn a_secret_is_masked_wherever_the_reads_split_it() {
        let output = "tick 1\nkey=sk-0123456789\ntick 2\nend sk-0123456789";
        for split in 0..output.len() {
            let (file, captured) = capture_pieces(&[&output[..split], &output[split..]]);
            assert_eq!(file, "key=[TOKEN]\nend [TOKEN]");
            assert_eq!((captured.text, captured.is_truncated), (file, false));
        }
    }

    #[test]
    fn oversized_output_keeps_its_start_and_its_end() {
        let large_output = ("x".repeat(1023) + "\n").repeat(3 * MAX_BYTES / 1024);
        let (file, captured) =
            capture_pieces(&["first\n", &large_output, &"y".repeat(MAX_BYTES), "y\nlast\n"]);
        assert!(file.len() < MAX_BYTES + TAIL_BYTES + 100 && captured.text.len() <= MAX_BYTES);
        assert!(file.starts_with("first\n") && file.contains(" bytes were left out]\nxxx"));
        assert!(file.ends_with("x\n[a line was too long to keep]\nlast\n"));
        assert!(captured.is_truncated && captured.text.starts_with(&large_output[..1024]));
    }
}

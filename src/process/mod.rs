//! Child processes with a timeout.

mod descendants;
mod interrupt;
mod sandbox;
mod watchdog;

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

pub(crate) use descendants::ProcessTag;
pub(crate) use interrupt::{CallControl, catch_interrupts, is_interrupted};
use process_wrap::std::{ChildWrapper, CommandWrap};
pub(crate) use sandbox::Sandbox;

/// How much of the end of a command's output is kept.
const MAX_OUTPUT_BYTES: usize = 32 << 20;
/// How much of that a finding may show.
const TAIL_BYTES: usize = 16 << 10;
/// How many of a failed process's last lines a finding shows.
const MAX_SHOWN_LINES: usize = 30;
/// Every pipe holds at least this much.
const MIN_PIPE_BYTES: usize = 4096;
const MIN_POLL_INTERVAL: Duration = Duration::from_micros(200);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How long to wait for output from a descendant that could not be killed.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ProcessOutcome {
    Exited(ExitStatus),
    TimedOut,
    Interrupted,
}

/// Makes a relative path to the program start from `directory`.
pub(crate) fn resolve_program(argv: &mut [String], directory: &Path) {
    if let Some(program) =
        argv.first_mut().filter(|program| program.contains(std::path::is_separator))
    {
        *program = directory.join(&*program).to_string_lossy().into_owned();
    }
}

/// Returns a command that runs `argv` in `directory`.
pub(crate) fn create_command(argv: &[String], directory: &Path) -> Command {
    create_command_with_path(argv, directory, std::env::var_os("PATH"))
}

/// Like [`create_command`], for a child whose `PATH` will be `search_path`.
pub(crate) fn create_command_with_path(
    argv: &[String],
    directory: &Path,
    search_path: Option<OsString>,
) -> Command {
    let program = argv.first().map_or("", String::as_str);
    // Left to the standard library, the search misses npm's `.cmd` files on Windows, and costs a
    // `fork` on Unix.
    let found = which::which_in(program, search_path, directory);
    let mut command = Command::new(found.unwrap_or_else(|_| program.into()));
    #[cfg(unix)]
    std::os::unix::process::CommandExt::arg0(&mut command, program);
    command.args(argv.iter().skip(1)).current_dir(directory);
    command
}

/// A process and its descendants. Dropping it kills them.
pub(crate) struct Child {
    process: Box<dyn ChildWrapper>,
    tag: ProcessTag,
}

impl Child {
    pub(crate) fn spawn(
        mut command: Command,
        tag: ProcessTag,
        sandbox: Option<&Sandbox>,
    ) -> io::Result<Self> {
        tag.apply_to(&mut command);
        interrupt::record_program(command.get_program());
        let spawn = move || {
            let mut wrapped = CommandWrap::from(command);
            #[cfg(unix)]
            wrapped.wrap(process_wrap::std::ProcessGroup::leader());
            #[cfg(windows)]
            wrapped.wrap(process_wrap::std::JobObject);
            wrapped.spawn()
        };
        let process = match sandbox {
            Some(sandbox) => sandbox.run_confined(spawn),
            None => spawn(),
        }?;
        watchdog::update_groups(|groups| groups.insert(process.id()));
        Ok(Self { process, tag })
    }

    /// Kills any remaining descendants afterwards, also after a clean exit.
    pub(crate) fn wait(self, timeout: Duration) -> io::Result<ProcessOutcome> {
        self.wait_until(|elapsed| elapsed >= timeout)
    }

    /// Like [`Self::wait`]. The process times out once `has_expired` accepts the elapsed time.
    pub(crate) fn wait_until(
        mut self,
        has_expired: impl Fn(Duration) -> bool,
    ) -> io::Result<ProcessOutcome> {
        let started = Instant::now();
        loop {
            match self.process.try_wait()? {
                Some(status) => return Ok(ProcessOutcome::Exited(status)),
                None if is_interrupted() => return Ok(ProcessOutcome::Interrupted),
                None if has_expired(started.elapsed()) => return Ok(ProcessOutcome::TimedOut),
                None => std::thread::sleep(
                    (started.elapsed() / 16).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL),
                ),
            }
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.tag.terminate_all(Some(self.process.id()));
        // An empty group is no error.
        self.process.kill().ok();
        watchdog::update_groups(|groups| groups.remove(&self.process.id()));
    }
}

/// Copies a pipe to a sink as it fills, so that the writer never waits.
pub(crate) struct PipeReader<W> {
    sink: Arc<Mutex<Option<W>>>,
    ended: mpsc::Receiver<()>,
}

impl<W: Write + Send + 'static> PipeReader<W> {
    pub(crate) fn new(mut pipe: impl Read + Send + 'static, sink: W) -> Self {
        let (sink, (running, ended)) = (Arc::new(Mutex::new(Some(sink))), mpsc::channel());
        let shared = sink.clone();
        std::thread::spawn(move || {
            let (_running, mut buffer) = (running, vec![0; 64 << 10]);
            loop {
                let count = match pipe.read(&mut buffer) {
                    Ok(count @ 1..) => count,
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    _ => return,
                };
                match &mut *shared.lock().unwrap_or_else(PoisonError::into_inner) {
                    Some(sink) => drop(sink.write_all(&buffer[..count])),
                    None => return,
                }
            }
        });
        Self { sink, ended }
    }

    pub(crate) fn finish(self) -> io::Result<W> {
        self.ended.recv_timeout(DRAIN_TIMEOUT).ok();
        let sink = self.sink.lock().unwrap_or_else(PoisonError::into_inner).take();
        sink.ok_or_else(|| io::Error::other("the output was lost"))
    }
}

/// Returns a pipe that yields `text`. A thread writes a long one, because the child may never read.
pub(crate) fn feed_input(text: String) -> io::Result<Stdio> {
    let (reader, mut writer) = io::pipe()?;
    if text.len() <= MIN_PIPE_BYTES {
        writer.write_all(text.as_bytes())?;
    } else {
        std::thread::spawn(move || writer.write_all(text.as_bytes()));
    }
    Ok(reader.into())
}

/// The last bytes written, up to a limit.
struct TailBuffer(VecDeque<u8>, usize);

impl Write for TailBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.extend(bytes);
        self.0.drain(..self.0.len().saturating_sub(self.1));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The end of some output, with a line end before each line, to follow a message.
pub(crate) fn format_last_lines(output: &str) -> String {
    let end = &output[output.ceil_char_boundary(output.len().saturating_sub(TAIL_BYTES))..];
    let lines: Vec<&str> = end.trim_end().lines().collect();
    lines[lines.len().saturating_sub(MAX_SHOWN_LINES)..]
        .iter()
        .flat_map(|line| ["\n", line])
        .collect()
}

/// Runs `command` with `input` on stdin, and returns its combined stdout and stderr. If `splits_stdout`, it
/// also returns stdout alone, which the combined text then ends with.
pub(crate) fn run_command(
    mut command: Command,
    tag: ProcessTag,
    sandbox: Option<&Sandbox>,
    input: Option<String>,
    timeout: Duration,
    splits_stdout: bool,
) -> io::Result<(ProcessOutcome, String, String)> {
    let ((reader, writer), (stdout_reader, stdout_writer)) = (io::pipe()?, io::pipe()?);
    command
        .stdin(input.map_or(Ok(Stdio::null()), feed_input)?)
        .stdout(if splits_stdout {
            stdout_writer
        } else {
            drop(stdout_writer);
            writer.try_clone()?
        })
        .stderr(writer);
    let child = Child::spawn(command, tag, sandbox)?;
    let readers = [reader, stdout_reader]
        .map(|pipe| PipeReader::new(pipe, TailBuffer(VecDeque::new(), MAX_OUTPUT_BYTES)));
    let outcome = child.wait(timeout)?;
    let [rest, stdout] = readers.map(|reader| {
        reader
            .finish()
            .map(|mut tail| String::from_utf8_lossy(tail.0.make_contiguous()).into_owned())
    });
    let (rest, stdout) = (rest?, stdout?);
    Ok((outcome, format!("{rest}{stdout}"), stdout))
}

//! Times whole processes against each other. Their runs are interleaved, so system load affects all
//! equally.

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::scratch_project::{GATEFOLD, ScratchProject};

/// Rounds stop at the upper count, or at the lower one once the time is spent.
const ROUNDS: std::ops::Range<usize> = 3..201;
const TIME_BUDGET: Duration = Duration::from_secs(6);

pub struct TimedCommand<'a> {
    name: String,
    directory: &'a ScratchProject,
    argv: Vec<String>,
    input: Option<&'a str>,
    prepare: Box<dyn Fn() + 'a>,
    check: Option<Check<'a>>,
}

type Check<'a> = Box<dyn Fn(&str) + 'a>;

pub struct Measurement {
    pub name: String,
    pub median: Duration,
    /// `None` without GNU time.
    pub peak_bytes: Option<f64>,
}

impl<'a> TimedCommand<'a> {
    pub fn new(name: &str, directory: &'a ScratchProject, argv: &[&str]) -> Self {
        let argv = argv.iter().map(|word| word.to_string()).collect();
        Self {
            name: name.into(),
            directory,
            argv,
            input: None,
            prepare: Box::new(|| ()),
            check: None,
        }
    }

    pub fn gatefold(directory: &'a ScratchProject, line: &str) -> Self {
        let argv: Vec<_> = [GATEFOLD.as_str()].into_iter().chain(line.split(' ')).collect();
        Self::new("gatefold", directory, &argv)
    }

    pub fn git_status(directory: &'a ScratchProject) -> Self {
        Self::new("`git status`", directory, &["git", "status", "--porcelain"])
            .with_check(|output| assert_eq!(output, ""))
    }

    pub fn with_name(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    /// `file` is within the directory.
    pub fn with_stdin(self, file: &'a str) -> Self {
        Self { input: Some(file), ..self }
    }

    /// Runs `prepare` before each round, outside the measurement.
    pub fn with_setup(self, prepare: impl Fn() + 'a) -> Self {
        Self { prepare: Box::new(prepare), ..self }
    }

    pub fn with_cold_cache(self) -> Self {
        let directory = self.directory;
        self.with_setup(|| directory.drop_cache())
    }

    /// Without a check of its output, a runner must exit with 0.
    pub fn with_check(self, check: impl Fn(&str) + 'a) -> Self {
        Self { check: Some(Box::new(check)), ..self }
    }

    pub fn with_expected_text(self, text: impl Into<String>) -> Self {
        let text = text.into();
        self.with_check(move |output| assert!(output.contains(&text), "no {text:?} in {output}"))
    }

    pub fn with_json_check(self, check: impl Fn(Value) + 'a) -> Self {
        self.with_check(move |output| check(serde_json::from_str(output).unwrap()))
    }

    /// Returns the duration and stderr, or `None` if the program is not installed.
    fn run_once(&self, wrapper: &[&str]) -> Option<(Duration, String)> {
        (self.prepare)();
        let argv: Vec<&str> =
            wrapper.iter().copied().chain(self.argv.iter().map(String::as_str)).collect();
        let mut command = self.directory.create_command(&argv);
        if let Some(file) = self.input {
            command.stdin(std::fs::File::open(self.directory.path(file)).unwrap());
        }
        let started = Instant::now();
        let output = command.output().ok()?;
        let time = started.elapsed();
        match &self.check {
            Some(check) => check(std::str::from_utf8(&output.stdout).unwrap()),
            None => assert!(output.status.success(), "{argv:?}: {output:?}"),
        }
        Some((time, String::from_utf8_lossy(&output.stderr).into()))
    }

    fn measure_peak_bytes(&self) -> Option<f64> {
        let (_, report) = self.run_once(&["time", "-f", "%M"])?;
        Some(report.lines().last()?.parse::<f64>().ok()? * 1024.0)
    }
}

/// A peer that is not installed is named and left out.
pub fn measure_interleaved(mut runners: Vec<TimedCommand>) -> Vec<Measurement> {
    runners.retain(|runner| {
        let installed = runner.run_once(&[]).is_some();
        if !installed {
            println!("| *`{}` is not installed* |", runner.argv[0]);
        }
        installed
    });
    let peaks: Vec<_> = runners.iter().map(TimedCommand::measure_peak_bytes).collect();
    let (started, mut times) = (Instant::now(), vec![Vec::new(); runners.len()]);
    for round in 0..ROUNDS.end {
        if round >= ROUNDS.start && started.elapsed() > TIME_BUDGET {
            break;
        }
        for (runner, times) in runners.iter().zip(&mut times) {
            times.push(runner.run_once(&[]).unwrap().0);
        }
    }
    let measurement = |((runner, times), peak_bytes): ((TimedCommand, _), _)| Measurement {
        name: runner.name,
        median: compute_median(times),
        peak_bytes,
    };
    runners.into_iter().zip(times).zip(peaks).map(measurement).collect()
}

pub fn compute_median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

impl std::fmt::Display for Measurement {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.median.as_secs_f64() * 1000.0 {
            ms if ms < 10.0 => write!(out, "{ms:.1} ms")?,
            ms if ms < 1000.0 => write!(out, "{ms:.0} ms")?,
            ms => write!(out, "{:.1} s", ms / 1000.0)?,
        }
        self.peak_bytes.map_or(Ok(()), |bytes| write!(out, ", {:.0} MB", bytes / 1e6))
    }
}

pub fn print_heading() {
    println!("| Work | gatefold | Beside | Theirs | Ratio |\n|---|---|---|---|---|");
}

pub fn print_comparison(work: &str, ours: &Measurement, theirs: &Measurement) {
    let ratio = match ours.median.div_duration_f64(theirs.median) {
        ratio if ratio < 1.0 => format!("{:.1}× faster", 1.0 / ratio),
        ratio => format!("{ratio:.1}× the time"),
    };
    println!("| {work} | {ours} | {} | {theirs} | {ratio} |", theirs.name);
}

/// Compares the first command with each of the others.
pub fn compare_commands(work: &str, runners: Vec<TimedCommand>) {
    let measurements = measure_interleaved(runners);
    measurements[1..].iter().for_each(|theirs| print_comparison(work, &measurements[0], theirs));
}

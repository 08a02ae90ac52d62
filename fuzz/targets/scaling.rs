//! Finds superlinear parsers, which the short inputs of the other targets cannot show.
//!
//! Fields: the name of a target, a prefix, a repeated text, an infix, another repeated text, and a
//! suffix. `¶` in them stands for the field separator of that target.

#![no_main]

use std::time::Duration;

use gatefold::fuzzing::{CHECKS, Check, FIELD_SEPARATOR, split_fields};
use rustix::time::{ClockId, clock_gettime};

const SIZES: [usize; 4] = [1 << 10, 4 << 10, 16 << 10, 64 << 10];
/// From one size to the next, linear time grows by a factor of 4 and quadratic time by 16.
const MAX_GROWTH: u32 = 7;

/// Wall time would depend on the machine's load.
fn measure_cpu_time(check: Check, input: &str) -> Duration {
    let start = clock_gettime(ClockId::ThreadCPUTime);
    check(input.as_bytes());
    (clock_gettime(ClockId::ThreadCPUTime) - start).try_into().unwrap_or_default()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [name, prefix, first, infix, second, suffix] =
        split_fields(input).map(|field| field.replace('¶', FIELD_SEPARATOR));
    let Some(&(_, check)) = CHECKS.iter().find(|(known, _)| *known == name) else { return };
    let mut durations = Vec::new();
    for size in SIZES {
        let count = size / (first.len() + second.len()).max(1);
        let text =
            [&*prefix, &first.repeat(count), &infix, &second.repeat(count), &suffix].concat();
        durations.push(measure_cpu_time(check, &text));
        if matches!(durations[..], [.., previous, last] if last < previous * MAX_GROWTH) {
            return;
        }
    }
    panic!("`{name}` takes {durations:?} for {SIZES:?} bytes");
});

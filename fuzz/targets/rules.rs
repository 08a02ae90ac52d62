#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| gatefold::fuzzing::check_rules(input));

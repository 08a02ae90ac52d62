//! Parses rule files into raw structs, with includes, groups and overlays applied.

pub(crate) mod expand;
pub(crate) mod include;
pub(crate) mod loader;
pub(crate) mod overlay;
pub(crate) mod raw;
pub(crate) mod toml_file;

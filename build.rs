//! The packs and the board's page are embedded, so a change to one must rebuild the library.

fn main() {
    for directory in ["routes", "rules", "samples", "schemas", "tests/packs", "src/board/page"] {
        println!("cargo::rerun-if-changed={directory}");
    }
    // Scripts recurse up to their own limits, and Windows gives the main thread only 1 MiB.
    if std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|toolchain| toolchain == "msvc") {
        println!("cargo::rustc-link-arg-bins=/STACK:16777216");
    }
}

fn main() -> std::process::ExitCode {
    gatefold::cli::main()
}

//! The `segtools` command.

fn main() -> std::process::ExitCode {
    segtools::cli::main(std::env::args_os()).into()
}

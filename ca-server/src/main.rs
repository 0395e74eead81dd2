fn main() -> std::process::ExitCode {
    pupca::cli::main(pupca::Clock::system())
}

//! The `pickrate` executable. All that it does is in the library.

fn main() -> std::process::ExitCode {
    pickrate::main()
}

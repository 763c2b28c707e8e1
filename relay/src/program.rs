//! The stand-in for a command-line tool. It passes its arguments to the gateway, and prints the answer.

use std::io::{self, Write};

use crate::loopback::Loopback;
use crate::tunnel::Printed;

pub(crate) async fn program(url: &str, arguments: &[&str]) -> io::Result<()> {
    let (_, answer) = Loopback::new().post(url, serde_json::to_vec(arguments)?).await?;
    let Printed { text, failed } = serde_json::from_slice(&answer)?;
    if failed {
        eprintln!("{}", text.trim_end());
        std::process::exit(1);
    }
    // A reader such as `head` may close the pipe early.
    drop(writeln!(io::stdout(), "{}", text.trim_end()));
    Ok(())
}

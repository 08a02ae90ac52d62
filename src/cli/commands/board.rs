//! Starting the board.

use std::io::Write;

use clap::Args;
use serde_json::json;

use crate::board::Board;
use crate::cli::Reply;
use crate::cli::args::GlobalOptions;
use crate::cli::render::terminal::{BOLD, DIM};
use crate::diagnostic::{IoContext, Result};

#[derive(Debug, Args)]
pub(crate) struct BoardArguments {
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
}

pub(crate) fn run(
    BoardArguments { port }: BoardArguments,
    global: &GlobalOptions,
) -> Result<Reply> {
    let board = Board::bind(global.to_options(), global.to_actor(), port.unwrap_or(0))?;
    let url = board.url();
    let Reply { output, .. } = global.create_reply(&json!({ "url": url }), |writer, _| {
        writer.write_line(0, &[(BOLD, &url)]);
        writer.write_line(
            0,
            &[(
                DIM,
                "Whoever has this address can answer decisions as you. Ctrl-C stops the board.",
            )],
        );
    });
    anstream::stdout()
        .write_all(output.as_bytes())
        .with_io_context("print", "the board's address")?;
    board.serve().map(|()| Reply::default())
}

//! Writes the tags that nest a flat sequence of list items by their levels.

use std::io::{self, Write};

pub(super) struct NestedList {
    tag: &'static str,
    /// The level of each open item, outermost first.
    open_levels: Vec<usize>,
}

impl NestedList {
    pub(super) fn new(tag: &'static str) -> NestedList {
        NestedList { tag, open_levels: Vec::new() }
    }

    /// Opens an item inside the last open one with a lower `level`.
    pub(super) fn start_item(
        &mut self,
        output: &mut dyn Write,
        level: usize,
        attributes: &str,
    ) -> io::Result<()> {
        let ancestor_count = self.open_levels.partition_point(|&open| open < level);
        self.close_to_depth(output, ancestor_count + 1)?;
        match self.open_levels.pop_if(|open| *open >= level) {
            Some(_) => writeln!(output, "</li>")?,
            None => writeln!(output, "<{}>", self.tag)?,
        }
        self.open_levels.push(level);
        write!(output, "<li{attributes}>")
    }

    pub(super) fn close(&mut self, output: &mut dyn Write) -> io::Result<()> {
        self.close_to_depth(output, 0)
    }

    fn close_to_depth(&mut self, output: &mut dyn Write, depth: usize) -> io::Result<()> {
        while self.open_levels.len() > depth {
            self.open_levels.pop();
            writeln!(output, "</li></{}>", self.tag)?;
        }
        Ok(())
    }
}

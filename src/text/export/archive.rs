//! A zip archive whose bytes depend only on its entries.

use std::io::{self, BufWriter, Cursor, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, System, ZipWriter};

/// The default timestamp is constant, but the default system is the host's.
const ENTRY_OPTIONS: SimpleFileOptions = SimpleFileOptions::DEFAULT.system(System::Unix);

pub(super) struct Archive {
    zip: ZipWriter<Cursor<Vec<u8>>>,
}

impl Archive {
    pub(super) fn new() -> Archive {
        Archive { zip: ZipWriter::new(Cursor::new(Vec::new())) }
    }

    pub(super) fn add_uncompressed(&mut self, path: &str, content: &str) -> io::Result<()> {
        self.zip.start_file(path, ENTRY_OPTIONS.compression_method(CompressionMethod::Stored))?;
        self.zip.write_all(content.as_bytes())
    }

    /// Adds an XML file, which is compressed while `write_root` writes its root element.
    pub(super) fn stream_xml(
        &mut self,
        path: &str,
        write_root: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        self.zip.start_file(path, ENTRY_OPTIONS.compression_method(CompressionMethod::Deflated))?;
        let mut output = BufWriter::new(&mut self.zip);
        writeln!(output, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
        write_root(&mut output)?;
        output.into_inner()?;
        Ok(())
    }

    pub(super) fn add_xml(&mut self, path: &str, root: &str) -> io::Result<()> {
        self.stream_xml(path, |output| output.write_all(root.as_bytes()))
    }

    pub(super) fn finish(self) -> io::Result<Vec<u8>> {
        Ok(self.zip.finish()?.into_inner())
    }
}

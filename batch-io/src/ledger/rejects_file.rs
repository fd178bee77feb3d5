//! Rejects in their source's own layout, ready to be mended and loaded.

use std::{
    io::{BufWriter, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use batch_core::{Error, Result};

use super::Ledger;
use crate::{files, pin::Detail};

impl Ledger<'_> {
    /// Writes the source's title and header, and then each reject as the source had it. Says how
    /// many there are. The file appears whole or not at all, and is never the source itself.
    pub fn write_rejects(&self, path: &Path) -> Result<u64> {
        let manifest = &self
            .manifest()
            .ok_or_else(|| Error::invalid("the step has not pinned an input"))?
            .manifest;
        let is_it = |other: &str| {
            path.canonicalize()
                .is_ok_and(|path| Path::new(other).canonicalize().is_ok_and(|other| other == path))
        };
        if manifest.parts.iter().any(|part| is_it(&part.path))
            || files::is_sqlite_database(path)
            || (path.exists() && !path.is_file())
        {
            return Err(Error::invalid(format!(
                "{} is the input, a database or no regular file, so it is not replaced",
                path.display()
            )));
        }
        let detail = Detail::of(manifest)?;
        let part_of = |file: Option<&str>| {
            manifest.parts.iter().position(|part| Some(&*part.path) == file).unwrap_or(0)
        };
        let mut rejects = self.rejects()?.peekable();
        let first_file =
            rejects.peek().and_then(|first| first.as_ref().ok()?.reject.file.as_deref());
        let layout = &detail.parts[part_of(first_file)].layout;
        // With a byte order mark, UTF-8 is read rightly whatever encoding is named.
        let has_mark = layout.decoding.mark > 0;
        let encoding =
            if has_mark { encoding_rs::UTF_8 } else { layout.decoding.encoding.output_encoding() };
        let mark = if has_mark || encoding != layout.decoding.encoding { "\u{feff}" } else { "" };
        let ending = if layout.preamble.ends_with("\r\n") { "\r\n" } else { "\n" };

        let failed = || files::cannot("write", path);
        std::fs::create_dir_all(files::parent(path)).map_err(failed())?;
        let draft = tempfile::Builder::new()
            .permissions(PermissionsExt::from_mode(0o666))
            .tempfile_in(files::parent(path));
        let mut out = BufWriter::new(draft.map_err(failed())?);
        let mut write = |text: String| out.write_all(&encoding.encode(&text).0).map_err(failed());
        write(format!("{mark}{}", layout.preamble))?;
        let mut count = 0;
        for stored in rejects {
            let reject = stored?.reject;
            let own = &detail.parts[part_of(reject.file.as_deref())].layout;
            if (&own.names, &own.syntax) != (&layout.names, &layout.syntax) {
                return Err(Error::invalid("the rejects come from files with different layouts, so one file cannot hold them")
                    .with_hint("list them with --json"));
            }
            write(reject.raw + ending)?;
            count += 1;
        }
        let draft = out.into_inner().map_err(|error| failed()(error.into()))?;
        draft.persist(path).map_err(|error| failed()(error.error))?;
        Ok(count)
    }
}

//! A user's iterator as a source, which this module pins and verifies.

mod digests;
mod reader;

use batch_core::{
    BoxError, Context, Error, Result, Source,
    connector::{Comparison, Findings, Input, Opening, Pinned, Reader, Requirements},
    ledger::{Manifest, Reject},
    schema::{ColumnType, Field},
    store::Stream,
};
use digests::{Digester, Digests};
use serde::Serialize;

use crate::define::from_user;

/// Where the manifest keeps the digests.
const DIGESTS: &str = "digests";

/// Records that come in the same order each time. [`Verified`] makes a restartable source of them.
///
/// ```
/// use std::{fs::File, io::{BufRead, BufReader}};
/// use batch_flow::{BoxError, Context, Items, Sequence, Step, Verified};
///
/// struct Lines;
///
/// impl Sequence for Lines {
///     type Item = String;
///
///     fn name(&self, cx: &Context) -> Result<String, BoxError> {
///         Ok(cx.render(&"inbox/${date}.txt".into())?)
///     }
///
///     fn open(&self, cx: &Context, skip: usize) -> Result<Items<'_, String>, BoxError> {
///         let lines = BufReader::new(File::open(self.name(cx)?)?).lines();
///         Ok(Box::new(lines.skip(skip).map(|line| Ok(line?))))
///     }
/// }
///
/// let reading = Step::chunk("load").read(Verified(Lines));
/// ```
pub trait Sequence: Send + Sync {
    /// A record. Equal records must serialize to the same JSON, so no `HashMap`.
    type Item: Serialize + Send;

    /// What the manifest and messages call the sequence.
    fn name(&self, cx: &Context) -> Result<String, BoxError>;

    /// Returns the records that follow the first `skip`. An [`Error::BadRecord`] among them is a reject.
    fn open(&self, cx: &Context, skip: usize) -> Result<Items<'_, Self::Item>, BoxError>;
}

/// The records of an open [`Sequence`].
pub type Items<'a, T> = Box<dyn Iterator<Item = Result<T, BoxError>> + Send + 'a>;

/// A [`Sequence`] as a source. The pin reads it once for its digests; a restart is refused if those
/// differ, and each block is checked again before any of its records commits.
///
/// Records keep their order, and the ledger knows them by position.
pub struct Verified<S>(pub S);

/// One record, or why it is bad.
struct Entry<T> {
    item: Result<T, String>,
    /// Its JSON; empty if it is bad.
    raw: String,
}

impl<S: Sequence> Verified<S> {
    fn entries(&self, cx: &Context, skip: usize) -> Result<Stream<'_, Entry<S::Item>>> {
        let entry = |read: Result<S::Item, BoxError>| match read.map_err(from_user) {
            Ok(item) => match serde_json::to_string(&item) {
                Ok(raw) => Ok(Entry { item: Ok(item), raw }),
                Err(error) => Err(Error::failed(format!("a record is not fit for JSON: {error}"))),
            },
            Err(Error::BadRecord(why)) => {
                Ok(Entry { item: Err(why.to_string()), raw: String::new() })
            }
            Err(error) => Err(error),
        };
        Ok(Box::new(self.0.open(cx, skip).map_err(from_user)?.map(entry)))
    }

    fn digest(&self, cx: &Context, mut each: impl FnMut(&Entry<S::Item>)) -> Result<Digests> {
        let mut digester = Digester::default();
        for entry in self.entries(cx, 0)? {
            cx.stop.check()?;
            let entry = entry?;
            each(&entry);
            digester.add(&entry);
        }
        Ok(digester.finish())
    }
}

impl<S: Sequence> Input for Verified<S> {
    fn pin(&self, cx: &Context, _: &Requirements) -> Result<Option<Pinned>> {
        let source = self.0.name(cx).map_err(from_user)?;
        let (mut records, mut rejects, mut fields) = (0, Vec::new(), None);
        let digests = self.digest(cx, |entry| {
            records += 1;
            match &entry.item {
                Ok(_) => drop(fields.get_or_insert_with(|| fields_of(&entry.raw))),
                Err(why) => {
                    rejects.push(Reject { line: records, reason: why.clone(), ..Reject::default() })
                }
            }
        });
        let digests = digests.map_err(|error| error.at(&source))?;
        let (sha256, fields) = (digests.sha256.clone(), fields.unwrap_or_default());
        let mut manifest = Manifest { source, records, sha256, fields, ..Manifest::default() };
        manifest.detail.put(DIGESTS, digests)?;
        Ok(Some(Pinned { manifest, findings: Box::new(BadRecords(rejects)) }))
    }

    fn compare(&self, cx: &Context, manifest: &Manifest) -> Result<Comparison> {
        let now = match self.digest(cx, |_| {}) {
            Err(error) if is_not_found(&error) => return Ok(Comparison::Gone),
            now => now.map_err(|error| error.at(&manifest.source))?,
        };
        Ok(match manifest.detail.require::<Digests>(DIGESTS)?.difference(&now) {
            Some(place) => Comparison::Changed(format!("{} differs {place}", manifest.source)),
            None => Comparison::Same,
        })
    }
}

impl<S: Sequence> Source for Verified<S> {
    type Item = S::Item;

    fn open<'a>(
        &'a self,
        cx: &Context,
        opening: &Opening<'a>,
    ) -> Result<Box<dyn Reader<S::Item> + 'a>> {
        let digests =
            opening.cache.get_or_make(|| opening.manifest.detail.require::<Digests>(DIGESTS))?;
        let (source, next) = (&opening.manifest.source, opening.progress.next());
        let open = |skip| self.entries(cx, skip);
        Ok(Box::new(reader::Checked::open(source, digests.blocks.clone(), next, open)?))
    }
}

fn is_not_found(error: &Error) -> bool {
    let cause =
        std::error::Error::source(error).and_then(|source| source.downcast_ref::<std::io::Error>());
    cause.is_some_and(|cause| cause.kind() == std::io::ErrorKind::NotFound)
}

fn fields_of(raw: &str) -> Vec<Field> {
    let object: serde_json::Map<_, _> = serde_json::from_str(raw).unwrap_or_default();
    object.into_iter().map(|(name, _)| Field { name, kind: ColumnType::Any }).collect()
}

struct BadRecords(Vec<Reject>);

impl Findings for BadRecords {
    fn rejected(&self) -> u64 {
        self.0.len() as u64
    }

    fn rejects(&self) -> Stream<'_, Reject> {
        Box::new(self.0.iter().cloned().map(Ok))
    }
}

//! Packs: runs in one checksummed file that owes nothing to sled.
//!
//! After the magic and the version come frames, each as its compressed length, its plain length and an LZ4 block. A
//! length of zero ends them, and the digest of everything before it ends the file. Numbers are 32-bit little-endian.

use std::{
    collections::HashSet,
    fs::{File, Permissions},
    io::{self, BufReader, BufWriter, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use firn_schema::{Digest, FORMAT_VERSION, Frame, Memo, Run, RunUnit, Snapshot};
use tempfile::NamedTempFile;

use crate::{
    Store,
    error::{At, Error, Result},
    session::named_by_memo,
};

const MAGIC: [u8; 8] = *b"FIRNPACK";

/// A frame ends once it holds this many bytes.
const FRAME_SIZE: usize = 4 << 20;

const RESULTS_AT_ONCE: usize = 4096;

/// LZ4 cannot shrink data further than this, so a greater claim is refused before memory is set aside for it.
const MAX_COMPRESSION: usize = 255;

/// Decodes a pack frame by frame. Its checksum is known to be right only once the frames have run out.
struct Reader<R> {
    input: R,
    version: u32,
    hasher: blake3::Hasher,
}

impl<R: Read> Reader<R> {
    /// Reads the head of a pack.
    fn new(input: R) -> Result<Self> {
        let mut reader = Reader { input, version: 0, hasher: blake3::Hasher::new() };
        if reader.take(MAGIC.len()).ok().as_deref() != Some(&MAGIC) {
            return Err(bad("it does not start as a pack does"));
        }
        match reader.number()? as u32 {
            version @ 1..=FORMAT_VERSION => Ok(Reader { version, ..reader }),
            version => {
                Err(bad(&format!("it has format version {version}, and this Firn reads up to {FORMAT_VERSION}")))
            }
        }
    }

    /// The next frame, or `None` at the end.
    fn next_frame(&mut self) -> Result<Option<Vec<u8>>> {
        let compressed_length = self.number()?;
        if compressed_length == 0 {
            return self.check_end().map(|()| None);
        }
        let length = self.number()?;
        let compressed = self.take(compressed_length)?;
        let plausible = length <= compressed_length.saturating_mul(MAX_COMPRESSION);
        let bytes = plausible.then(|| lz4_flex::decompress(&compressed, length).ok()).flatten();
        bytes.map(Some).ok_or_else(|| bad("a frame is damaged"))
    }

    fn check_end(&mut self) -> Result<()> {
        let expected = Digest::from(self.hasher.finalize());
        if self.take(expected.0.len())? != expected.0 {
            return Err(bad("its checksum is wrong"));
        }
        if self.take(1).is_ok() { Err(bad("there are bytes after its end")) } else { Ok(()) }
    }

    fn number(&mut self) -> Result<usize> {
        Ok(self.take(4)?.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    fn take(&mut self, length: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        (&mut self.input).take(length as u64).read_to_end(&mut bytes).map_err(|error| bad(&error.to_string()))?;
        self.hasher.update(&bytes);
        if bytes.len() == length { Ok(bytes) } else { Err(bad("it is cut short")) }
    }
}

pub(crate) fn bad(problem: &str) -> Error {
    Error::BadPack(problem.into())
}

/// Writes a pack, which appears whole or not at all.
pub struct Writer {
    path: PathBuf,
    output: BufWriter<NamedTempFile>,
    hasher: blake3::Hasher,
    frame: Frame,
    frame_size: usize,
    written: HashSet<Digest>,
}

impl Writer {
    /// Starts a pack that will be at `path`.
    pub fn create(path: &Path) -> Result<Writer> {
        let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder).at(path)?;
        let mut writer = Writer {
            path: path.into(),
            output: BufWriter::new(file),
            hasher: blake3::Hasher::new(),
            frame: Frame::default(),
            frame_size: 0,
            written: HashSet::new(),
        };
        writer.put(&[&MAGIC, &FORMAT_VERSION.to_le_bytes()]).at(path)?;
        Ok(writer)
    }

    /// Adds the head of a run, which must come before its units.
    pub fn add_run(&mut self, run: Run) {
        self.frame.runs.push(run);
    }

    /// Adds a unit with every snapshot that it needs.
    pub fn add_unit(&mut self, store: &Store, run: &str, unit: RunUnit) -> Result<()> {
        let session = store.session()?;
        for address in session.closure(&unit.artifacts)? {
            if self.written.insert(address) {
                let bytes = session.bytes(address)?;
                self.frame.snapshots.push(bytes.to_vec());
                self.grow(bytes.len())?;
            }
        }
        self.frame.units.push((run.into(), unit));
        Ok(())
    }

    /// Adds those results under these keys that lead to the snapshots so far, so that the same build can reuse them
    /// elsewhere.
    pub fn add_results(&mut self, store: &Store, keys: &[Digest]) -> Result<()> {
        for keys in keys.chunks(RESULTS_AT_ONCE) {
            for (&key, memo) in keys.iter().zip(store.session()?.memos(keys)?) {
                memo.map_or(Ok(()), |memo| self.offer_result(key, &memo))?;
            }
        }
        Ok(())
    }

    /// Adds the part of a result that leads to the snapshots so far.
    fn offer_result(&mut self, key: Digest, memo: &Memo) -> Result<()> {
        if !named_by_memo(memo).iter().any(|address| self.written.contains(address)) {
            return Ok(());
        }
        let mut memo = memo.clone();
        if let Memo::Function(outcomes) = &mut memo {
            outcomes.retain(|outcome| self.written.contains(&outcome.output));
        }
        let size = Snapshot::new(&memo).size();
        self.frame.memos.push((key, memo));
        self.grow(size)
    }

    /// Ends the pack and puts it in place.
    pub fn finish(mut self) -> Result<()> {
        let path = self.path.clone();
        self.end_frame().and_then(|()| self.put(&[&[0; 4]])).at(&path)?;
        self.put(&[&Digest::from(self.hasher.finalize()).0]).at(&path)?;
        let file = self.output.into_inner().map_err(io::IntoInnerError::into_error).at(&path)?;
        file.as_file().sync_all().at(&path)?;
        file.persist(&path).map(drop).map_err(|error| error.error).at(&path)
    }

    fn grow(&mut self, bytes: usize) -> Result<()> {
        self.frame_size += bytes;
        if self.frame_size < FRAME_SIZE { Ok(()) } else { self.end_frame().at(&self.path) }
    }

    fn end_frame(&mut self) -> io::Result<()> {
        let frame = Snapshot::new(&std::mem::take(&mut self.frame));
        let compressed = lz4_flex::compress(frame.bytes());
        self.frame_size = 0;
        self.put(&[&(compressed.len() as u32).to_le_bytes(), &(frame.bytes().len() as u32).to_le_bytes(), &compressed])
    }

    fn put(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        parts.iter().try_for_each(|part| {
            self.hasher.update(part);
            self.output.write_all(part)
        })
    }
}

/// Adds to each pack every result in the store that leads to its snapshots, in one pass over the results.
pub fn add_all_results(store: &Store, packs: &mut [Writer]) -> Result<()> {
    store.session()?.each_memo(|key, memo| packs.iter_mut().try_for_each(|pack| pack.offer_result(key, &memo)))
}

/// The units in a pack, of whichever runs.
pub fn units_in(path: &Path) -> Result<Vec<RunUnit>> {
    let mut units = Vec::new();
    each_frame(path, |frame| {
        units.extend(frame.units.into_iter().map(|(_, unit)| unit));
        Ok(())
    })?;
    Ok(units)
}

/// Checks the encoding and the checksum of a pack, but not what its records name.
pub fn check_encoding(bytes: &[u8]) -> Result<()> {
    decode(bytes, |frame| parse(&frame).map(drop))
}

pub(crate) fn version_of(path: &Path) -> Result<u32> {
    with_file(path, |input| Ok(Reader::new(input)?.version))
}

pub(crate) fn each_frame(path: &Path, mut visit: impl FnMut(Frame) -> Result<()>) -> Result<()> {
    each_encoded_frame(path, |frame| visit(parse(&frame)?))
}

pub(crate) fn each_encoded_frame(path: &Path, visit: impl FnMut(Vec<u8>) -> Result<()>) -> Result<()> {
    with_file(path, |input| decode(input, visit))
}

fn with_file<T>(path: &Path, read: impl FnOnce(BufReader<File>) -> Result<T>) -> Result<T> {
    read(BufReader::new(File::open(path).at(path)?)).map_err(|error| match error {
        Error::BadPack(problem) => Error::BadPack(format!("{}: {problem}", path.display())),
        error => error,
    })
}

fn parse(frame: &[u8]) -> Result<Frame> {
    rkyv::from_bytes::<Frame, rkyv::rancor::Failure>(frame).map_err(|_| bad("a frame is damaged"))
}

fn decode(input: impl Read, mut visit: impl FnMut(Vec<u8>) -> Result<()>) -> Result<()> {
    let mut reader = Reader::new(input)?;
    while let Some(frame) = reader.next_frame()? {
        visit(frame)?;
    }
    Ok(())
}

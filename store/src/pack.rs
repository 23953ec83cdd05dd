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

use firn_schema::{Digest, FORMAT_VERSION, Frame, Manifest, Memo, PACK_MAGIC, Run, RunUnit, Snapshot};
use tempfile::NamedTempFile;

use crate::{
    Changes, Store,
    collect::{in_stored_order, surviving_part},
    commit::named_by_memo,
    digest,
    error::{At, Error, Result},
    hash::shorten,
    key,
    session::{named_by, roots},
};

/// A frame ends once it holds this many bytes.
const FRAME_SIZE: usize = 4 << 20;

const RESULTS_AT_ONCE: usize = 4096;

/// LZ4 cannot shrink data further than this, so a greater claim is refused before memory is set aside for it.
const MAX_COMPRESSION: usize = 255;

/// Decodes a pack frame by frame. Its checksum is known to be right only once the frames have run out.
pub struct Reader<R> {
    input: R,
    hasher: blake3::Hasher,
}

impl<R: Read> Reader<R> {
    /// Reads the head of a pack.
    pub fn new(input: R) -> Result<Self> {
        let mut reader = Reader { input, hasher: blake3::Hasher::new() };
        if reader.take(PACK_MAGIC.len()).ok().as_deref() != Some(&PACK_MAGIC) {
            return Err(bad("it does not start as a pack does"));
        }
        match reader.number()? as u32 {
            1..=FORMAT_VERSION => Ok(reader),
            version => {
                Err(bad(&format!("it has format version {version}, and this Firn reads up to {FORMAT_VERSION}")))
            }
        }
    }

    /// The next frame, or `None` at the end.
    pub fn next_frame(&mut self) -> Result<Option<Frame>> {
        let compressed_length = self.number()?;
        if compressed_length == 0 {
            return self.check_end().map(|()| None);
        }
        let length = self.number()?;
        let compressed = self.take(compressed_length)?;
        let plausible = length <= compressed_length.saturating_mul(MAX_COMPRESSION);
        let bytes = plausible.then(|| lz4_flex::decompress(&compressed, length).ok()).flatten();
        let frame = bytes.and_then(|bytes| Snapshot::<Frame>::from_bytes(bytes.into()).ok());
        frame.map(|frame| Some(frame.to_record())).ok_or_else(|| bad("a frame is damaged"))
    }

    fn check_end(&mut self) -> Result<()> {
        let expected = shorten(self.hasher.finalize());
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

fn bad(problem: &str) -> Error {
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
        writer.put(&[&PACK_MAGIC, &FORMAT_VERSION.to_le_bytes()]).at(path)?;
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
            let memos = store.session()?.memos(keys);
            for (&key, memo) in keys.iter().zip(memos) {
                if let Some(memo) = memo?.and_then(|memo| surviving_part(memo, |it| self.written.contains(&it))) {
                    let size = Snapshot::new(&memo).size();
                    self.frame.memos.push((key, memo));
                    self.grow(size)?;
                }
            }
        }
        Ok(())
    }

    /// Ends the pack and puts it in place.
    pub fn finish(mut self) -> Result<()> {
        let path = self.path.clone();
        self.end_frame().and_then(|()| self.put(&[&[0; 4]])).at(&path)?;
        self.put(&[&shorten(self.hasher.finalize()).0]).at(&path)?;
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

impl Store {
    /// Writes runs to a pack.
    pub fn export(&self, runs: &[String], path: &Path) -> Result<()> {
        let mut pack = Writer::create(path)?;
        for name in runs {
            let run = self.session()?.run(name)?;
            let units = self.session()?.units(name)?;
            pack.add_run(run);
            units.into_iter().try_for_each(|unit| pack.add_unit(self, name, unit))?;
        }
        let results = in_stored_order(self.session()?.table().scan(key::MEMOS).collect::<Result<_>>()?);
        pack.add_results(self, &Vec::from_iter(results.iter().filter_map(|(key, _)| key::digest_in(key))))?;
        pack.finish()
    }

    /// Adds a pack's records, and gives the names of its runs. Units join the run of the same name and replace their
    /// namesakes. Nothing is added from a pack that is damaged.
    pub fn import(&self, path: &Path) -> Result<Vec<String>> {
        let mut check = Check::default();
        each_frame(path, |frame| check.note(&frame))?;
        each_frame(path, |frame| check.manifests_in(&frame))?;
        each_frame(path, |frame| self.session()?.commit(check.changes_of(frame)))?;
        Ok(check.runs)
    }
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

fn each_frame(path: &Path, mut visit: impl FnMut(Frame) -> Result<()>) -> Result<()> {
    let mut read = || {
        let mut reader = Reader::new(BufReader::new(File::open(path).at(path)?))?;
        while let Some(frame) = reader.next_frame()? {
            visit(frame)?;
        }
        Ok(())
    };
    read().map_err(|error| match error {
        Error::BadPack(problem) => Error::BadPack(format!("{}: {problem}", path.display())),
        error => error,
    })
}

/// Checks that a pack holds all that it names.
#[derive(Default)]
struct Check {
    snapshots: HashSet<Digest>,
    manifests: HashSet<Digest>,
    runs: Vec<String>,
}

impl Check {
    fn note(&mut self, frame: &Frame) -> Result<()> {
        self.snapshots.extend(frame.snapshots.iter().map(|bytes| digest(bytes)));
        self.runs.extend(frame.runs.iter().map(|run| run.name.clone()));
        if frame.runs.iter().any(|run| run.name.is_empty())
            || frame.units.iter().any(|(run, _)| !self.runs.contains(run))
        {
            return Err(bad("a unit belongs to no run"));
        }
        self.manifests.extend(frame.memos.iter().filter_map(|(_, memo)| match memo {
            Memo::Stage(stage) => Some(stage.manifest),
            _ => None,
        }));
        for artifacts in frame.units.iter().map(|(_, unit)| &unit.artifacts) {
            self.manifests.extend(artifacts.stages.iter().map(|stage| stage.manifest));
            self.require(roots(artifacts))?;
        }
        self.require(frame.memos.iter().flat_map(|(_, memo)| named_by_memo(memo)))
    }

    fn manifests_in(&self, frame: &Frame) -> Result<()> {
        for bytes in frame.snapshots.iter().filter(|bytes| self.manifests.contains(&digest(bytes))) {
            let manifest = Snapshot::<Manifest>::from_bytes(bytes.as_slice().into());
            self.require(named_by(&manifest.map_err(|_| bad("a manifest is malformed"))?))?;
        }
        Ok(())
    }

    fn require(&self, mut addresses: impl Iterator<Item = Digest>) -> Result<()> {
        let missing = addresses.find(|address| !self.snapshots.contains(address));
        missing.map_or(Ok(()), |address| Err(bad(&format!("it lacks snapshot {address}"))))
    }

    fn changes_of(&self, frame: Frame) -> Changes {
        let mut changes = Changes::default();
        for bytes in frame.snapshots {
            // A manifest is added as one, so that the commit notices if a collection took what it names meanwhile.
            let address = digest(&bytes);
            match self.manifests.contains(&address).then(|| Snapshot::<Manifest>::from_bytes(bytes.as_slice().into())) {
                Some(Ok(manifest)) => _ = changes.add_manifest(&manifest),
                _ => changes.add_hashed_snapshot(address, bytes.into()),
            }
        }
        frame.memos.into_iter().for_each(|(key, memo)| changes.add_memo(key, memo));
        frame.runs.into_iter().for_each(|run| changes.add_run(run));
        frame.units.into_iter().for_each(|(run, unit)| changes.add_unit(&run, unit));
        changes
    }
}

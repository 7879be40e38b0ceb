//! The vectors of one segment, laid end to end so that they can be scanned.
//!
//! A large segment keeps them in a file named after it and the model. That file is only a copy of what the store
//! holds, so it needs no place in the manifest: a reader that finds none, or a damaged one, reads the store.
//!
//! Layout, little-endian: `count` codes; `count` pairs of row (u32) and scale (f32); then `count`, the dimension
//! and a CRC-32 of all before it, each a u32.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use memmap2::Mmap;

use crate::disk;
use crate::embed::Code;
use crate::error::{During, Error, Result};

const SCAN_BLOCK: usize = 512;
const TRAILER: usize = 12;

enum Bytes {
    Mapped { map: Mmap, path: PathBuf, fingerprint: String },
    Owned(Vec<u8>),
}

pub(super) struct Codes {
    bytes: Bytes,
    count: usize,
    dimension: usize,
}

impl Codes {
    /// `None` unless the file is there and sound. It is read through only if it differs from its `seal`.
    #[allow(unsafe_code)]
    pub fn map(folder: &Path, name: &str, seal: Option<&String>) -> Option<Self> {
        let path = folder.join(name);
        let file = File::open(&path).ok()?;
        let fingerprint = disk::fingerprint(&file.metadata().ok()?);
        // SAFETY: a codes file is complete before it gets its name, and is never written again.
        let map = unsafe { Mmap::map(&file) }.ok()?;
        let (body, checksum) = map.split_last_chunk()?;
        let is_sound = seal == Some(&fingerprint) || crc32fast::hash(body) == u32::from_le_bytes(*checksum);
        is_sound.then(|| Self::parse(Bytes::Mapped { map, path, fingerprint }))?
    }

    pub fn gather(fill: impl FnOnce(&mut Writer<'_>) -> Result<()>) -> Result<Self> {
        let mut bytes = Vec::new();
        Writer::run(&mut bytes, Path::new("memory"), fill)?;
        Ok(Self::parse(Bytes::Owned(bytes)).expect("just written"))
    }

    pub fn save(path: &Path, fill: impl FnOnce(&mut Writer<'_>) -> Result<()>) -> Result<()> {
        let draft = path.with_added_extension("part");
        let file = disk::private(File::options().write(true).create(true).truncate(true)).open(&draft);
        let mut out = BufWriter::with_capacity(1 << 16, file.during("create", &draft)?);
        Writer::run(&mut out, &draft, fill)?;
        out.flush().and_then(|()| out.get_ref().sync_data()).during("write", &draft)?;
        drop(out);
        std::fs::rename(&draft, path).during("create", path)
    }

    fn parse(bytes: Bytes) -> Option<Self> {
        let mut codes = Self { bytes, count: 0, dimension: 0 };
        let (body, trailer) = codes.bytes().split_last_chunk::<TRAILER>()?;
        let [count, dimension] = [0, 1].map(|at| u32::from_le_bytes(trailer.as_chunks().0[at]) as usize);
        let is_whole = count.checked_mul(dimension + 8) == Some(body.len());
        (codes.count, codes.dimension) = (count, dimension);
        is_whole.then_some(codes)
    }

    /// Reading a mapped file that somebody has cut short would kill the process.
    pub fn is_untouched(&self) -> bool {
        match &self.bytes {
            Bytes::Mapped { path, fingerprint, .. } => {
                path.metadata().is_ok_and(|now| disk::fingerprint(&now) == *fingerprint)
            }
            Bytes::Owned(_) => true,
        }
    }

    fn bytes(&self) -> &[u8] {
        match &self.bytes {
            Bytes::Mapped { map, .. } => map,
            Bytes::Owned(bytes) => bytes,
        }
    }

    fn labels(&self) -> &[[u8; 8]] {
        self.bytes()[self.count * self.dimension..][..8 * self.count].as_chunks().0
    }

    /// The unit vector of a row, if it has one.
    pub fn vector(&self, row: u32) -> Option<Vec<f32>> {
        let at = self.labels().binary_search_by_key(&row, |label| unpack(label).0).ok()?;
        let (code, scale) = (&self.bytes()[at * self.dimension..][..self.dimension], unpack(&self.labels()[at]).1);
        Some(code.iter().map(|&part| f32::from(part as i8) * scale).collect())
    }

    /// Calls `each(row, score)` for every vector. Scores are proportional to the dot product with `query`.
    pub fn scan(&self, query: &[i8], mut each: impl FnMut(u32, f32)) {
        if self.count == 0 || query.len() != self.dimension {
            return;
        }
        let mut dots = [0; SCAN_BLOCK];
        let codes = self.bytes()[..self.count * self.dimension].chunks(SCAN_BLOCK * self.dimension);
        for (codes, labels) in codes.zip(self.labels().chunks(SCAN_BLOCK)) {
            encoder::scan::dot_rows(query, codes, &mut dots[..labels.len()]);
            for (&dot, (row, scale)) in dots.iter().zip(labels.iter().map(unpack)) {
                each(row, dot as f32 * scale);
            }
        }
    }
}

#[inline]
fn unpack(label: &[u8; 8]) -> (u32, f32) {
    let bits = u64::from_le_bytes(*label);
    (bits as u32, f32::from_bits((bits >> 32) as u32))
}

pub(super) struct Writer<'a> {
    out: &'a mut dyn Write,
    path: &'a Path,
    checksum: crc32fast::Hasher,
    labels: Vec<u8>,
    dimension: usize,
}

impl<'a> Writer<'a> {
    fn run(out: &'a mut dyn Write, path: &'a Path, fill: impl FnOnce(&mut Writer<'_>) -> Result<()>) -> Result<()> {
        let mut writer = Self { out, path, checksum: crc32fast::Hasher::new(), labels: Vec::new(), dimension: 0 };
        fill(&mut writer)?;
        let mut rest = std::mem::take(&mut writer.labels);
        rest.extend([rest.len() / 8, writer.dimension].into_iter().flat_map(|number| (number as u32).to_le_bytes()));
        writer.write(&rest)?;
        writer.write(&writer.checksum.clone().finalize().to_le_bytes())
    }

    /// Rows must come in order.
    pub fn push(&mut self, row: u32, code: &Code) -> Result<()> {
        if std::mem::replace(&mut self.dimension, code.0.len()) != code.0.len() && !self.labels.is_empty() {
            return Err(Error::Damaged("its vectors differ in length".into()));
        }
        self.labels.extend([row.to_le_bytes(), code.scale().to_le_bytes()].as_flattened());
        self.write(&code.0)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.checksum.update(bytes);
        self.out.write_all(bytes).during("write", self.path)
    }
}

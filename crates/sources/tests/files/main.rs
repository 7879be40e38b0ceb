//! Project files and documents: decoding, cutting, walking, settings and formats.

mod built;
mod cutting;
mod decoding;
mod mutations;
mod office;
mod pdf;
mod project;
mod recognition;
mod shown;
mod splitting;
mod text_files;
mod walking;

use std::fs;
use std::path::{Path, PathBuf};

use sources::{Section, Skip, document};
use tempfile::TempDir;

fn sections(name: &str, bytes: impl AsRef<[u8]>) -> Vec<Section> {
    document::read(Path::new(name), bytes.as_ref(), None)
        .unwrap()
        .unwrap()
        .sections
}

fn skip(name: &str, bytes: impl AsRef<[u8]>) -> Option<Skip> {
    document::read(Path::new(name), bytes.as_ref(), None)
        .unwrap()
        .err()
}

fn joined(sections: &[Section]) -> String {
    sections
        .iter()
        .map(|section| section.text.as_str())
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

/// A temporary folder with files in it.
struct Folder {
    root: PathBuf,
    _guard: TempDir,
}

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let guard = TempDir::new().unwrap();
        let folder = Self {
            root: sources::real_path(guard.path()).unwrap(),
            _guard: guard,
        };
        files
            .iter()
            .for_each(|(path, text)| folder.write(path, text));
        folder
    }

    /// Empty files, from a list parted by blanks.
    fn of(paths: &str) -> Self {
        Self::with(
            &paths
                .split_whitespace()
                .map(|path| (path, ""))
                .collect::<Vec<_>>(),
        )
    }

    fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }
}

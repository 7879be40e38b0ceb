//! For tests: the traces of a text that `grep` cannot see.

use crate::error::Result;
use crate::palace::Palace;

#[doc(hidden)]
impl Palace {
    /// Each segment's terms, those of deleted passages too.
    pub fn dictionaries(&self) -> Result<Vec<Vec<String>>> {
        self.index.dictionaries()
    }

    /// A drawer's vectors, in the bytes that the database and the index hold.
    pub fn stored_vectors(&self, id: &str) -> Result<Vec<Vec<u8>>> {
        let (drawer, snapshot) = (self.drawer(id)?, self.store.snapshot()?);
        Ok(snapshot.codes_of(drawer.no, snapshot.models()?.searched.no)?.into_iter().map(|code| code.0).collect())
    }
}

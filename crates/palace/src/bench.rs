//! Ways in for the benchmarks, which need more vectors than they have time to compute.

use crate::drawer::Drawer;
use crate::embed::{Code, Embedded, TextKey};
use crate::error::Result;
use crate::index::Admitted;
use crate::job::Job;
use crate::palace::Palace;
use crate::store::EmbeddedDrawer;

const DRAWERS_PER_COMMIT: usize = 20_000;

/// Empties the backlog, with `vector_of` in the model's place.
pub fn give_vectors(palace: &Palace, vector_of: &dyn Fn(&str) -> Vec<f32>) -> Result<()> {
    let model = palace.store.snapshot()?.models()?.searched.no;
    let waiting = palace.store.snapshot()?.backlog(model, None)?;
    palace.indexing_beside(&Job::unattended(), || {
        for some in waiting.chunks(DRAWERS_PER_COMMIT) {
            let (snapshot, mut embedded) = (palace.store.snapshot()?, Vec::new());
            snapshot.read_drawers_ahead(&Vec::from_iter(some.iter().map(|waiting| waiting.drawer)))?;
            for waiting in some {
                let Some(drawer) = snapshot.drawer_by_no(waiting.drawer)? else { continue };
                let passage = |text: &String| (TextKey::of(text), Code::of(&vector_of(text)));
                let vectors = Embedded { model, passages: drawer.embedded_texts().iter().map(passage).collect() };
                embedded.push(EmbeddedDrawer { no: drawer.no, text: drawer.text, vectors });
            }
            drop(snapshot);
            palace.store.add_vectors(&embedded)?;
        }
        Ok(())
    })
}

/// The best `most` of the vector stage alone, when it is asked for as many candidates as a search asks for.
pub fn vector_stage(palace: &Palace, vector: &[f32], most: usize) -> Result<Vec<Drawer>> {
    let (view, store) = palace.index.view(&palace.store)?;
    let rows = view.nearest(&Code::of(vector).signed(), &Admitted::default(), crate::search::LEAST_CANDIDATES);
    let score = |row| Some((crate::embed::dot(&view.vector(row)?, vector), row));
    let mut scored: Vec<_> = rows.into_iter().filter_map(score).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.iter().take(most).filter_map(|&(_, row)| store.drawer_by_no(view.row(row).drawer).transpose()).collect()
}

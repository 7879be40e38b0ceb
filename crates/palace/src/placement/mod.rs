//! Where text is filed: which project a folder holds, which wing a project has, and the routes that a
//! rename or a split leaves. `docs/projects.md` gives the rules.

mod checkout;
mod conversations;
mod finding;
mod folder;
mod layouts;
mod members;
mod registry;
mod regroup;
pub mod sql;
mod tops;
mod traces;
mod upgrade;

use std::path::PathBuf;

use model::{Error, Hint, Result, names};

pub use self::checkout::Checkout;
pub(crate) use self::conversations::{Placer, Wings};
pub(crate) use self::finding::{Recorded, path_of};
pub use self::folder::Extent;
pub(crate) use self::folder::{Folder, neighbour_with_stamp};
pub(crate) use self::members::UNHOSTED_CLAIM;
pub use self::members::{Identity, Stated};
pub(crate) use self::registry::Registry;
pub(crate) use self::regroup::{regroup, regroup_after_merge};
use self::sql::Member;
pub(crate) use self::upgrade::put_projects_right;
use crate::engine::Engine;

/// The project that a folder belongs to.
#[derive(Debug, Clone, PartialEq)]
pub struct ProjectRef {
    /// Its identity, which is the same from each of its checkouts.
    pub key: String,
    pub wing: String,
    /// The top folder of the checkout that was asked about.
    pub root: PathBuf,
}

/// Returns a wing's drawers without their text, or an error that suggests a name if there is no
/// such wing.
pub(crate) fn members_of(engine: &Engine, wing: &str) -> Result<Vec<Member>> {
    let members = sql::members(&engine.store.snapshot()?, wing)?;
    if !members.is_empty() {
        return Ok(members);
    }
    let status = engine.status()?;
    let hint = names::nearest_name(wing, status.wings().map(|(name, _)| name))
        .map_or(Hint::ListNames, |name| Hint::DidYouMean(name.to_owned()));
    Err(Error::NotFound(format!("there is no wing {wing:?}")).with_hint(hint))
}

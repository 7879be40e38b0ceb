//! Whose view of the palace a request gets. A named token is looked up each time, so revoking one needs no restart.

use std::sync::Arc;

use hyper::{HeaderMap, StatusCode};
use palace::Error;

use super::guard::{Guard, Standing};
use super::routes::{Hub, Reply, busy, failure, refused, status_of};
use crate::mcp::Shared;

impl Hub {
    pub async fn admit(&self, guard: &Guard, headers: &HeaderMap) -> Result<Arc<Shared>, Reply> {
        let (standing, owner) = (guard.standing(headers), self.shared.clone());
        let unknown = || refused((StatusCode::UNAUTHORIZED, "send a valid token as `Authorization: Bearer TOKEN`"));
        let secret = match standing {
            Standing::Owner => return Ok(owner),
            Standing::Stranger => return Err(unknown()),
            Standing::Named(secret) => Some(secret.to_owned()),
            Standing::OwnerUnlessTokensExist => None,
        };
        let _place = self.requests.try_acquire().map_err(|_| busy())?;
        let look_up = move || match secret {
            Some(secret) => {
                Ok(owner.palace.for_bearer(&secret)?.map(|palace| Shared { palace, ..(*owner).clone() }.into()))
            }
            None => match owner.palace.has_tokens() {
                // Such a palace serves nothing but the news that it cannot be read.
                Ok(false) | Err(Error::Damaged(_) | Error::NewerFormat { .. }) => Ok(Some(owner)),
                other => other.map(|_| None),
            },
        };
        match tokio::task::spawn_blocking(look_up).await {
            Ok(Ok(admitted)) => admitted.ok_or_else(unknown),
            // A stranger is not told where the database is.
            Ok(Err(error)) => {
                tracing::warn!("cannot look up a token: {error}");
                Err(failure(status_of(&error), "the server cannot read its palace now; its log says why"))
            }
            Err(_) => Err(failure(StatusCode::INTERNAL_SERVER_ERROR, "hit a bug; the server carries on")),
        }
    }
}

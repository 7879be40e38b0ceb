//! How agents hand work to each other: an append-only log of events, the artifacts that events cite, and the tasks
//! that follow from them. None of it takes a lock or needs the model.

mod artifacts;
mod bell;
mod events;
mod replicas;
pub(crate) mod standing;
mod tasks;
mod watch;

pub use artifacts::{Artifact, NewArtifact};
pub(crate) use events::TASK_REQUEST;
pub use events::{Ack, Event, EventFilter, EventQuery, EventStatus, MOST_EVENTS, Message};
pub use replicas::Replica;
pub use tasks::{NewTask, Task, TaskQuery};
pub use watch::{Watch, WatchFrom};

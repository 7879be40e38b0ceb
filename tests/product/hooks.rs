//! Capture and recall, on the payloads that hosts send.

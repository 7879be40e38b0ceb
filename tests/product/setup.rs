//! Connecting and disconnecting hosts.

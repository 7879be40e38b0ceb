//! Saving turns as they happen, and choosing what to tell an agent.

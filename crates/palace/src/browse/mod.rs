//! Ways to look through a palace without a question.

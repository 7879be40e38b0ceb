//! Importing a palace of the Python program.

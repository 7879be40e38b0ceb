//! Importing palaces of the Python program.

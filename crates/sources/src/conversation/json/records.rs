//! Cuts a stream of JSON into records, holding one at a time.

use std::io::{self, BufRead};

/// The longest line or array element that is read. A longer one is passed over and counted.
pub const MAX_RECORD_BYTES: usize = 128 << 20;

/// How the records of a file are set apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    /// One to a line.
    Lines,
    /// The elements of the first array.
    Array,
    /// One value after another, on any number of lines.
    Values,
}

pub enum Record<'a> {
    Whole(&'a [u8]),
    /// A last line with no line end: either whole or still being written.
    Unfinished(&'a [u8]),
    TooLong,
    /// The file ends inside an array or a value.
    CutOff,
}

pub struct Records<R> {
    input: R,
    framing: Framing,
    record: Vec<u8>,
    too_long: bool,
    in_array: bool,
    started: bool,
}

impl<R: BufRead> Records<R> {
    pub fn new(input: R, framing: Framing) -> Self {
        Self {
            input,
            framing,
            record: Vec::new(),
            too_long: false,
            in_array: false,
            started: false,
        }
    }

    pub fn next_record(&mut self) -> io::Result<Option<Record<'_>>> {
        match self.framing {
            Framing::Lines => self.next_line(),
            Framing::Array | Framing::Values => self.next_value(),
        }
    }

    fn next_line(&mut self) -> io::Result<Option<Record<'_>>> {
        loop {
            let ended = self.take_until(|chunk| memchr::memchr(b'\n', chunk).map(|at| at + 1))?;
            match (self.record.trim_ascii().is_empty(), ended) {
                _ if self.too_long => return Ok(Some(Record::TooLong)),
                (true, true) => {}
                (true, false) => return Ok(None),
                (false, true) => return Ok(Some(Record::Whole(&self.record))),
                (false, false) => return Ok(Some(Record::Unfinished(&self.record))),
            }
        }
    }

    fn next_value(&mut self) -> io::Result<Option<Record<'_>>> {
        if !std::mem::replace(&mut self.started, true) && self.framing == Framing::Array {
            self.input.skip_until(b'[')?;
            self.in_array = true;
        }
        loop {
            let Some(&byte) = self.input.fill_buf()?.first() else {
                return Ok(std::mem::take(&mut self.in_array).then_some(Record::CutOff));
            };
            match byte {
                0..=b' ' | b',' => {}
                b']' if self.in_array => self.in_array = false,
                b'[' if !self.in_array => self.in_array = true,
                _ if !self.in_array && self.framing == Framing::Array => return Ok(None),
                b']' | b'}' => {}
                _ => break,
            }
            self.input.consume(1);
        }
        let mut scanner = Scanner::default();
        Ok(Some(
            match self.take_until(|chunk| scanner.find_end(chunk))? {
                true if self.too_long => Record::TooLong,
                true => Record::Whole(&self.record),
                false => {
                    self.in_array = false;
                    Record::CutOff
                }
            },
        ))
    }

    /// Fills `record` up to the end that `find_end` gives. False if the input ends first.
    fn take_until(&mut self, mut find_end: impl FnMut(&[u8]) -> Option<usize>) -> io::Result<bool> {
        self.record.clear();
        self.too_long = false;
        loop {
            let chunk = self.input.fill_buf()?;
            if chunk.is_empty() {
                return Ok(false);
            }
            let end = find_end(chunk);
            let taken = end.unwrap_or(chunk.len());
            self.too_long |= self.record.len() + taken > MAX_RECORD_BYTES;
            if !self.too_long {
                self.record.extend_from_slice(&chunk[..taken]);
            }
            self.input.consume(taken);
            if end.is_some() {
                return Ok(true);
            }
        }
    }
}

/// Returns the object that a line ends with, by its brackets and quotes alone.
pub fn last_object(line: &[u8]) -> Option<&[u8]> {
    let line = line.trim_ascii_end();
    let mut depth = line.ends_with(b"}").then_some(0_usize)?;
    let mut in_string = false;
    for (at, byte) in line.iter().enumerate().rev() {
        let backslashes = || line[..at].iter().rev().take_while(|&&it| it == b'\\');
        match byte {
            b'"' if backslashes().count() % 2 == 0 => in_string = !in_string,
            b'}' if !in_string => depth += 1,
            b'{' if !in_string && depth == 1 => return Some(&line[at..]),
            b'{' if !in_string => depth -= 1,
            _ => {}
        }
    }
    None
}

/// Finds where a value ends by its brackets and quotes alone.
#[derive(Default)]
struct Scanner {
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Scanner {
    fn find_end(&mut self, chunk: &[u8]) -> Option<usize> {
        let mut at = 0;
        while at < chunk.len() {
            if self.escaped {
                self.escaped = false;
            } else if self.in_string {
                at += memchr::memchr2(b'"', b'\\', &chunk[at..])?;
                self.escaped = chunk[at] == b'\\';
                self.in_string = self.escaped;
            } else {
                match chunk[at] {
                    b'"' => self.in_string = true,
                    b'}' | b']' | b',' | b'\n' if self.depth == 0 => return Some(at),
                    b'{' | b'[' => self.depth += 1,
                    b'}' | b']' if self.depth == 1 => return Some(at + 1),
                    b'}' | b']' => self.depth -= 1,
                    _ => {}
                }
            }
            at += 1;
        }
        None
    }
}

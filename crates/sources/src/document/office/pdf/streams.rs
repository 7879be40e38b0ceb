//! Refusing a PDF with a stream that unpacks to more than any page needs. The library unpacks a stream
//! whole and without a limit, so this measures them first, in constant memory.

use std::io::{self, Read};

use flate2::read::ZlibDecoder;
use hayro::hayro_syntax::object::{Name, Stream};
use hayro::hayro_syntax::{Filter, Pdf};

const MAX_STREAM_BYTES: u64 = 128 << 20;

/// The most that one round of Deflate multiplies a length by.
const MAX_RATIO: u64 = 1032;

/// Fails if a stream that reading the text may unpack is too large.
pub(super) fn check_sizes(pdf: &Pdf) -> Result<(), String> {
    let mut streams = pdf.objects().into_iter().filter_map(|it| it.into_stream());
    match streams.any(|stream| is_too_large(&stream)) {
        true => Err(format!(
            "a part of it unpacks to more than {} MiB",
            MAX_STREAM_BYTES >> 20
        )),
        false => Ok(()),
    }
}

fn is_too_large(stream: &Stream<'_>) -> bool {
    let is = |key: &str, value: &str| {
        let name = stream.dict().get::<Name<'_>>(key);
        name.is_some_and(|name| *name == *value.as_bytes())
    };
    let filters = stream.filters();
    let rounds = filters
        .iter()
        .take_while(|it| **it == Filter::FlateDecode)
        .count();
    if rounds == 0 || is("Subtype", "Image") || is("Type", "EmbeddedFile") {
        return false;
    }
    let packed = stream.raw_data();
    let most = MAX_RATIO
        .saturating_pow(rounds as u32)
        .saturating_mul(packed.len() as u64);
    if most <= MAX_STREAM_BYTES {
        return false;
    }
    let mut reader: Box<dyn Read> = Box::new(&*packed);
    for _ in 0..rounds {
        reader = Box::new(ZlibDecoder::new(reader));
    }
    let unpacked = io::copy(&mut reader.take(MAX_STREAM_BYTES + 1), &mut io::sink());
    unpacked.is_ok_and(|length| length > MAX_STREAM_BYTES)
}

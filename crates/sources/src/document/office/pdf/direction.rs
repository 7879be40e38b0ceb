//! The reading order of a line that holds right-to-left text.

/// Tells whether a character is a letter of Hebrew, Arabic or a script like them.
pub(super) fn is_right_to_left(character: char) -> bool {
    matches!(character, '\u{590}'..='\u{8FF}') && !character.is_numeric()
}

/// Puts a line into reading order. Hebrew and Arabic are stored as they look, from left to right.
pub(super) fn into_reading_order(pieces: &mut [&str]) {
    let reads_leftwards = |piece: &&str| piece.starts_with(is_right_to_left);
    let reads_rightwards =
        |piece: &&str| piece.starts_with(char::is_alphanumeric) && !reads_leftwards(piece);
    let count =
        |direction: &dyn Fn(&&str) -> bool| pieces.iter().filter(|piece| direction(piece)).count();
    if count(&reads_leftwards) >= count(&reads_rightwards) {
        pieces.reverse();
        reverse_runs(pieces, reads_rightwards, reads_leftwards);
    } else {
        reverse_runs(pieces, reads_leftwards, reads_rightwards);
    }
    turn_brackets(pieces);
}

/// Turns each bracket that faces away from its word. Some programs name a bracket by its shape, which
/// right-to-left text mirrors, and others by its meaning.
fn turn_brackets(pieces: &mut [&str]) {
    const PAIRS: [[&str; 2]; 3] = [["(", ")"], ["[", "]"], ["{", "}"]];
    let is_blank = |piece: Option<&&str>| piece.is_none_or(|it| it.trim().is_empty());
    let is_word =
        |piece: Option<&&str>| piece.is_some_and(|it| it.starts_with(char::is_alphanumeric));
    for at in 0..pieces.len() {
        let Some(&[opening, closing]) = PAIRS.iter().find(|pair| pair.contains(&pieces[at])) else {
            continue;
        };
        let (before, after) = (pieces[..at].last(), pieces.get(at + 1));
        let ends_clause = after.is_some_and(|it| it.starts_with(['.', ',', ':', ';', '،']));
        if is_blank(before) && is_word(after) {
            pieces[at] = opening;
        } else if is_word(before) && (is_blank(after) || ends_clause) {
            pieces[at] = closing;
        }
    }
}

/// Reverses each run that `is_inside`, with the spaces and punctuation within it, up to a piece
/// that `is_outside`.
fn reverse_runs(
    pieces: &mut [&str],
    is_inside: impl Fn(&&str) -> bool,
    is_outside: impl Fn(&&str) -> bool,
) {
    for run in pieces.split_mut(is_outside) {
        if let (Some(first), Some(last)) = (
            run.iter().position(&is_inside),
            run.iter().rposition(&is_inside),
        ) {
            run[first..=last].reverse();
        }
    }
}

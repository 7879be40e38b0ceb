//! The text of PDFs, however it is drawn, and what is reported when it cannot be had.

use std::io::Read;
use std::path::Path;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use sources::document::{self, Omitted};
use sources::{Place, Skip};

use crate::built::{lines, pdf, pdf_with, stream};
use crate::{joined, sections, skip};

const PROSE: &str = "The quick brown fox jumps over the lazy dog, and the heron waits by the weir.";

fn text(file: Vec<u8>) -> String {
    joined(&sections("a.pdf", file))
}

/// Returns the text, and what was left out.
fn read(file: &[u8]) -> (String, String) {
    let document = document::read(Path::new("a.pdf"), file, None)
        .unwrap()
        .unwrap();
    (
        joined(&document.sections),
        Omitted::describe(&document.omitted),
    )
}

fn hex(codes: impl Iterator<Item = u32>, digits: usize) -> String {
    String::from_iter(codes.map(|code| format!("{code:0digits$X}")))
}

/// A composite font `/G`, which is not embedded.
fn composite(encoding: &str, ordering: &str, entries: &str, widths: &str) -> String {
    format!(
        "/G<</Type/Font/Subtype/Type0/BaseFont/Tidal/Encoding/{encoding}{entries}/DescendantFonts[<<\
         /Type/Font/Subtype/CIDFontType2/BaseFont/Tidal{widths}\
         /CIDSystemInfo<</Registry(Adobe)/Ordering({ordering})/Supplement 0>>>>]>>"
    )
}

fn to_unicode(range: &str) -> String {
    let map = format!(
        "begincmap 1 begincodespacerange <0000> <FFFF> endcodespacerange \
         1 beginbfrange {range} endbfrange endcmap"
    );
    stream("", &map)
}

#[test]
fn text_is_found_however_it_is_drawn() {
    let font =
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding<</Differences[65/t/o/d/a/y]>>>>";
    let form = stream(
        &format!("/Subtype/Form/BBox[0 0 600 800]/Resources<</Font<</F {font}>>>>"),
        "BT /F 12 Tf 50 686 Td (ABCDE) Tj ET",
    );
    for content in [
        "BT /F 12 Tf 50 700 Td [(lo) 20 (w) -300 (tide)] TJ 0 -14 Td (today) Tj ET",
        "BT /F 1 Tf 0 12 -12 0 300 100 Tm (low tide) Tj 0 -1.2 Td (today) Tj ET",
        "BT /F 12 Tf -1 0 0 1 300 100 Tm (low tide) Tj 0 -14 Td (today) Tj ET",
        "/Missing cs 1 1 2 2 v BT /F 12 Tf 50 700 Td (low tide) Tj 0 -14 Td (today) Tj ET",
        "BT /Missing 12 Tf 14 TL 50 700 Td (low tide) Tj (today) ' ET",
        "BT /F 12 Tf 14 TL 50 700 Td (low tide) Tj 0 0 (today) \" ET",
        "BT /F 12 Tf 50 700 Td (low tide) Tj ET /X Do",
        // Spaced out, condensed, and with a word off the page.
        "BT /F 12 Tf 3 Tc 14 TL 50 700 Td [(low) -400 (tide)] TJ (today) ' ET",
        "BT /F 12 Tf 60 Tz 14 TL 50 700 Td [(low) -400 (tide)] TJ (today) ' 900 0 Td (not) Tj ET",
        // Made bold by an outline, or by drawing it twice.
        "BT /F 12 Tf 2 Tr 14 TL 50 700 Td (low tide) Tj (today) ' ET",
        "BT /F 12 Tf 50 700 Td (low tide) Tj 0 -14 Td (today) Tj .4 14 Td (low tide) Tj 0 -14 Td (today) Tj ET",
        "BT /F 12 Tf 14 TL 50 700 Td [(l) 200 (low tide)] TJ (today) ' ET",
        "BT /F 12 Tf 14 TL 50 700 Td (low ) Tj /Span<</ActualText(tide)>>BDC (###) Tj EMC (today) ' ET",
    ] {
        let file = pdf_with(&[content], "", "", std::slice::from_ref(&form));
        assert_eq!(text(file), "low tide\ntoday", "{content}");
    }
    assert_eq!(
        text(pdf("BT /F 12 Tf 2 Tr 50 700 Td (full traffic) Tj ET")),
        "full traffic"
    );
}

#[test]
fn glyphs_that_are_placed_one_by_one_make_whole_words() {
    let placed = |font: &str, code: &dyn Fn(u8) -> String| {
        let glyphs = "mill wheel"
            .bytes()
            .map(|it| format!("<{}> Tj 10.8 0 Td ", code(it)));
        format!("BT /{font} 12 Tf 50 700 Td {}ET", String::from_iter(glyphs))
    };
    let ranged = composite(
        "Identity-H",
        "Identity",
        "/ToUnicode 3 0 R",
        "/DW 0/W[32 122 900]",
    );
    let file = pdf_with(
        &[&placed("G", &|it| format!("{it:04X}"))],
        &ranged,
        "",
        &[to_unicode("<0020> <007A> <0020>")],
    );
    assert_eq!(text(file), "mill wheel");

    // The library stretches the font that stands in for this one.
    let wide = format!(
        "/G<</Type/Font/Subtype/TrueType/BaseFont/Tidal/Encoding/WinAnsiEncoding/FirstChar 32/LastChar 122/Widths[{}]>>",
        "900 ".repeat(91)
    );
    let file = pdf_with(&[&placed("G", &|it| format!("{it:02X}"))], &wide, "", &[]);
    assert_eq!(text(file), "mill wheel");
    let spaced = "BT /G 12 Tf 50 700 Td [(mill) -300 (wheel)] TJ ET";
    assert_eq!(text(pdf_with(&[spaced], &wide, "", &[])), "mill wheel");
}

#[test]
fn a_line_that_is_squeezed_keeps_its_words_apart_and_a_kerned_one_keeps_them_whole() {
    for drawn in [
        "(The) -130 (heron) -130 (w) 10 (aits) -130 (by) -130 (it)",
        "(The) -330 (her) -100 (on) -330 (waits) -330 (by) -330 (it)",
        "(T) -100 (he her) -100 (on wai) -100 (ts by it)",
    ] {
        let content = format!("BT /F 12 Tf 50 700 Td [{drawn}] TJ ET");
        assert_eq!(text(pdf(&content)), "The heron waits by it");
    }
}

#[test]
fn the_standard_encodings_of_east_asia_are_known() {
    for (encoding, ordering, codes, expected) in [
        ("GBK-EUC-H", "GB1", "B3B1CEBB", "潮位"),
        ("90ms-RKSJ-V", "Japan1", "92AA88CA", "潮位"),
        ("UniKS-UCS2-H", "Korea1", "C218C704", "수위"),
        ("Identity-H", "Japan1", "034B034D", "あい"),
    ] {
        let content = format!("BT /G 12 Tf 50 700 Td <{codes}> Tj ET");
        let font = composite(encoding, ordering, "", "");
        assert_eq!(text(pdf_with(&[&content], &font, "", &[])), expected);
    }
}

#[test]
fn accents_and_powers_that_are_drawn_apart_stay_with_their_letters() {
    let content = r"BT /F 12 Tf 50 700 Td [(caf) -110 (\264) 443 (e for 10)] TJ 4 Ts (6) Tj 0 Ts ( of CO) Tj /F 8 Tf -2 Ts (2) Tj ET";
    assert_eq!(text(pdf(content)), "café for 10⁶ of CO₂");
}

#[test]
fn a_sum_under_a_rule_is_no_fraction() {
    let content =
        "BT /F 12 Tf 50 700 Td (Rent) Tj 40 0 Td (500) Tj 0 -16 Td (900) Tj ET 90 696 20 .5 re f";
    assert_eq!(text(pdf(content)), "Rent 500\n900");
}

#[test]
fn a_word_that_is_broken_at_the_end_of_a_line_is_made_whole() {
    for (drawn, expected) in [
        ("the Wetter-\nstrand fair", "the Wetterstrand fair"),
        ("a CON-\nTRACT", "a CONTRACT"),
        ("a well-\nknown tale", "a well-known tale"),
        ("re-sign, or re-\nsign", "re-sign, or re-sign"),
        ("tide and gauge: tide-\ngauge", "tide and gauge: tide-gauge"),
        ("Jean-\nPaul", "Jean-Paul"),
        ("see a.org/low-\ntide", "see a.org/low-tide"),
        ("pre-\nand post-war", "pre-\nand post-war"),
        ("rows 10-\n20 -\nnone", "rows 10-\n20 -\nnone"),
    ] {
        assert_eq!(text(pdf(&lines(drawn))), expected);
    }
}

#[test]
fn a_soft_hyphen_that_is_not_drawn_parts_no_word() {
    let soft = |drawn: &str| format!("/Span<</ActualText<FEFF00AD>>>BDC ({drawn}) Tj EMC");
    let unseen = soft(" ");
    let seen = soft("-");
    let content = format!(
        "BT /F 12 Tf 14 TL 50 700 Td (es) Tj {unseen} [278 (tu)] TJ {unseen} [278 (-)] TJ (ary low wa) ' {seen} (ter) ' ET"
    );
    assert_eq!(text(pdf(&content)), "estuary low water");
}

#[test]
fn untidy_cross_references_are_rebuilt() {
    let tidy = String::from_utf8(pdf(&lines("low tide"))).unwrap();
    for untidy in [
        format!("converting...\n{tidy}\ndone"),
        tidy.replace(" n \n", " n\n"),
        tidy.replace("startxref\n", "startxref\n1"),
        tidy[..tidy.find("xref").unwrap()].to_owned(),
    ] {
        assert_eq!(text(untidy.into_bytes()), "low tide");
    }
}

#[test]
fn fields_follow_their_labels_and_comments_follow_the_page() {
    let annotations = "/Annots[\
        <</Subtype/Widget/FT/Tx/T(f1)/V<FEFF005A006F00EB>/Rect[120 682 220 696]>>\
        <</Subtype/Widget/FT/Btn/T(f2)/AS/Yes/Rect[120 668 130 680]>>\
        <</Subtype/Widget/FT/Btn/T(f3)/AS/Off/Rect[140 668 150 680]>>\
        <</Subtype/Widget/Parent 3 0 R/Rect[20 300 90 320]>>\
        <</Subtype/Widget/FT/Tx/Ff 8192/T(pin)/V(7731)/Rect[20 200 90 220]>>\
        <</Subtype/Text/Contents(Ask for \\240 5 more.)/Rect[0 0 9 9]>>\
        <</Subtype/Text/F 2/Contents(Hidden.)/Rect[0 0 9 9]>>\
        <</Subtype/Link/A<</URI(https://example.org/fees)>>/Rect[0 0 9 9]>>]";
    let list = "<</FT/Ch/TU(Berth)/V(n)/Opt[[(s)(South)][(n)(North)]]>>".to_owned();
    assert_eq!(
        text(pdf_with(
            &[&lines("Skipper:\nInsured?\nSigned")],
            "",
            annotations,
            &[list]
        )),
        "Skipper: Zoë\nInsured? ☒\nSigned\n\nBerth: North\n\nAsk for € 5 more.\n\n<https://example.org/fees>"
    );
}

#[test]
fn nonsense_is_reported_and_never_stored() {
    let mut order = Vec::new();
    let renumbered = PROSE.chars().map(|letter| {
        if !order.contains(&letter) {
            order.push(letter);
        }
        33 + order.iter().position(|it| *it == letter).unwrap() as u32
    });
    let renumbered = hex(renumbered, 2);
    let numbers = hex(PROSE.chars().map(|it| it as u32 - 29), 4);
    let cyrillic = encoding_rs::WINDOWS_1251
        .encode("Уровень воды измеряют дважды в день")
        .0;
    let cyrillic = hex(cyrillic.iter().map(|it| u32::from(*it)), 2);
    let simple =
        "/G<</Type/Font/Subtype/Type1/BaseFont/Tidal/Encoding/WinAnsiEncoding>>".to_owned();
    let mapped = composite("Identity-H", "Identity", "/ToUnicode 3 0 R", "/DW 400");
    for (font, map, codes) in [
        (
            &composite("Identity-H", "Identity", "", "/DW 400"),
            "<0000> <0000> <0000>",
            &numbers,
        ),
        (&mapped, "<0000> <00FF> <0000>", &numbers),
        (&mapped, "<0000> <00FF> <E000>", &numbers),
        (&simple, "<0000> <0000> <0000>", &renumbered),
        (&simple, "<0000> <0000> <0000>", &cyrillic),
    ] {
        let garbled = format!("BT /G 9 Tf 20 700 Td <{codes}> Tj ET");
        let file = |pages: &[&str]| pdf_with(pages, font, "", &[to_unicode(map)]);
        assert_eq!(
            skip("a.pdf", file(&[&garbled])),
            Some(Skip::Illegible),
            "{font} {map}"
        );
        assert_eq!(
            read(&file(&[&lines("low tide"), &garbled])),
            (
                "low tide".into(),
                "page 2: in a font that does not name its letters".into()
            )
        );
    }
}

#[test]
fn figures_and_code_are_not_taken_for_nonsense() {
    for odd in [
        "$1,204.50 +12% 3/4 #7 [88] -0.25 *\n$9,310.07 -4% 1/2 #8 [12] +1.75 **",
        "if [ \"$#\" != 0 ] && ! x='*'; then y=$[1+2-3]/4%5,6.; fi",
        "9f3c2ab7e1d04c58 bb6f0d9c3e2f7a11 5c4d8e9f0b1c2d3f",
        "Strc prst skrz krk",
    ] {
        assert_eq!(read(&pdf(&lines(odd))), (odd.into(), String::new()));
    }
}

#[test]
fn an_unknown_glyph_is_marked_and_costs_nothing_else() {
    let font = "/G<</Type/Font/Subtype/Type1/BaseFont/Tidal/Encoding<</Differences[1/g77]>>/FirstChar 1/LastChar 1/Widths[500]>>";
    let content =
        r"BT /F 12 Tf 50 700 Td (Add 50 ) Tj /G 12 Tf <01> Tj /F 12 Tf (g of the dye.) Tj ET";
    assert_eq!(
        read(&pdf_with(&[content], font, "", &[])),
        ("Add 50 \u{FFFD}g of the dye.".into(), String::new())
    );
}

#[test]
fn a_damaged_page_costs_only_itself() {
    let file = pdf_with(&[&lines("one"), "?", &lines("three")], "", "", &[]);
    let file = String::from_utf8(file)
        .unwrap()
        .replace("/Contents 6 0 R", "/Contents 0 9 R");
    let document = document::read(Path::new("a.pdf"), file.as_bytes(), None)
        .unwrap()
        .unwrap();
    let pages = Vec::from_iter(document.sections.iter().map(|it| (&it.place, &*it.text)));
    assert_eq!(
        pages,
        [(&Place::Page(1), "one"), (&Place::Page(3), "three")]
    );
    assert_eq!(Omitted::describe(&document.omitted), "page 2: damaged");
}

#[cfg(unix)]
#[test]
fn a_page_that_stops_the_extractor_costs_only_itself() {
    // The first child is ended as it begins its second page.
    let folder = tempfile::tempdir().unwrap();
    let script = r#"if mkdir "$0/once"; then "$@" | sed '/"number":2/q'; else exec "$@"; fi"#;
    let mut extractor = crate::built::child();
    let program = std::mem::replace(&mut extractor.program, "sh".into());
    let wrapper = [
        "-c".into(),
        script.into(),
        folder.path().into(),
        program.into(),
    ];
    extractor.args.splice(..0, wrapper);
    let file = pdf_with(
        &[&lines("one"), &lines("two"), &lines("three")],
        "",
        "",
        &[],
    );
    let document = document::read(Path::new("a.pdf"), &file, Some(&extractor))
        .unwrap()
        .unwrap();
    assert_eq!(joined(&document.sections), "one\n\nthree");
    assert_eq!(
        Omitted::describe(&document.omitted),
        "page 2: the extractor stopped, or took too long"
    );
}

#[test]
fn a_scanned_page_among_others_is_reported() {
    let picture = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID z EI Q";
    let stamped = format!("{picture} {}", lines("Received"));
    assert_eq!(
        read(&pdf_with(
            &[picture, &stamped, &lines("three"), picture],
            "",
            "",
            &[]
        )),
        ("Received\n\nthree".into(), "pages 1-2, 4: scanned".into())
    );
    let searchable = pdf(&format!("{picture} 3 Tr {}", lines("low tide")));
    assert_eq!(
        sections("a.pdf", &searchable)[0].place,
        Place::Recognised(Some(1))
    );
    assert_eq!(read(&searchable), ("low tide".into(), String::new()));
}

#[test]
fn brackets_in_right_to_left_text_face_their_words_however_they_are_named() {
    let hebrew = composite("Identity-H", "Identity", "/ToUnicode 3 0 R", "/DW 500");
    let map = stream(
        "",
        "begincmap 1 begincodespacerange <0000> <FFFF> endcodespacerange \
         2 beginbfrange <0020> <0029> <0020> <05D0> <05EA> <05D0> endbfrange endcmap",
    );
    let meant = "גאות (בים) היום";
    for named in [meant, "גאות )בים( היום"] {
        let codes = hex(named.chars().rev().map(u32::from), 4);
        let content = format!("BT /G 12 Tf 50 700 Td <{codes}> Tj ET");
        let file = pdf_with(&[&content], &hebrew, "", std::slice::from_ref(&map));
        assert_eq!(text(file), meant);
    }
}

#[test]
fn a_stream_that_unpacks_to_too_much_is_refused_by_name() {
    let pack = |input: &mut dyn Read| {
        let mut packer = ZlibEncoder::new(Vec::new(), Compression::fast());
        std::io::copy(input, &mut packer).unwrap();
        packer.finish().unwrap()
    };
    let once = pack(&mut std::io::repeat(b' ').take((128 << 20) + 1));
    let twice = pack(&mut &once[..]);
    for (filters, packed) in [
        ("/FlateDecode", once),
        ("[/FlateDecode/FlateDecode]", twice),
    ] {
        let room = "~".repeat(packed.len());
        let form = stream(&format!("/Subtype/Form/Filter{filters}"), &room);
        let mut file = pdf_with(&["/X Do"], "", "", &[form]);
        let at = file.iter().position(|&byte| byte == b'~').unwrap();
        file[at..][..packed.len()].copy_from_slice(&packed);
        let refusal = document::read(Path::new("a.pdf"), &file, None).unwrap_err();
        assert!(refusal.contains("more than 128 MiB"), "{refusal}");
    }
}

use std::io::Read;

use encoding_rs::{
    BIG5, EUC_KR, GBK, ISO_8859_2, KOI8_R, SHIFT_JIS, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252,
    WINDOWS_1254, WINDOWS_1257,
};
use sources::decode::{decode, utf8_reader, without_lone_surrogates};

use crate::utf16;

const SAMPLES: [&str; 4] = [
    "The drive is taken to Zürich 🚲\r\n",
    "Уровень воды измеряют дважды в день.\r\n",
    "潮位每天测量两次，结果记在一本蓝色的册子里。\r\n",
    "ok",
];

#[test]
fn unicode_is_read_in_every_form() {
    for text in SAMPLES {
        let marked = format!("\u{FEFF}{text}");
        let forms = [
            text.into(),
            marked.clone().into_bytes(),
            utf16(&marked, u16::to_le_bytes),
            utf16(&marked, u16::to_be_bytes),
        ];
        for bytes in &forms {
            assert_eq!(decode(bytes).as_deref(), Some(text), "{bytes:x?}");
            let mut streamed = String::new();
            utf8_reader(&bytes[..])
                .read_to_string(&mut streamed)
                .unwrap();
            assert_eq!(streamed, text);
        }
    }
}

#[test]
fn legacy_code_pages_are_recognised() {
    for (encoding, text) in [
        (
            WINDOWS_1252,
            "The café’s crème brûlée costs €6 – no less.\r\n",
        ),
        (WINDOWS_1252, "Meet at the café\n"),
        (WINDOWS_1252, "The ticket costs £5.\n"),
        (WINDOWS_1252, "Zoë said it was naïve.\n"),
        (WINDOWS_1252, "Keep it at 4°C, ½ full.\n"),
        (WINDOWS_1252, "Größe und Maße für Björn.\n"),
        (WINDOWS_1252, "Mañana en São Paulo.\n"),
        (WINDOWS_1252, "“Zoë’s café” – £5, £7, €9, 4°C, ½ price…\n"),
        (WINDOWS_1252, "Größe für Bäcker, Äpfel und Öl: 3 €.\n"),
        (
            WINDOWS_1252,
            "Où est la forêt? À côté du château, déjà gelé.\n",
        ),
        (WINDOWS_1252, "Não há ações até amanhã, você sabe.\n"),
        (
            WINDOWS_1250,
            "Poziom wody mierzy się dwa razy dziennie, także zimą, gdy łódź śpi.\n",
        ),
        (
            ISO_8859_2,
            "Poziom wody mierzy się dwa razy dziennie, także zimą, gdy łódź śpi.\n",
        ),
        (
            WINDOWS_1250,
            "Hladina řeky se měří dvakrát denně, výsledky píše úředník.\n",
        ),
        (
            WINDOWS_1254,
            "Su düzeyi günde iki kez ölçülür, kışın değişiklik olmaz.\n",
        ),
        (
            WINDOWS_1257,
            "Ūdens līmeni mēra divreiz dienā, arī ziemā, kad upē ir sēkļi.\n",
        ),
        (WINDOWS_1251, "Уровень воды измеряют дважды в день.\n"),
        (KOI8_R, "Уровень воды измеряют дважды в день.\n"),
        (GBK, "潮位每天测量两次，结果记在蓝色的册子里。\n"),
        (BIG5, "潮位每天測量兩次，結果記在藍色的冊子裡。\n"),
        (SHIFT_JIS, "潮位は一日に二回測ります。\n"),
        (EUC_KR, "조위는 하루에 두 번 측정합니다.\n"),
    ] {
        assert_eq!(
            decode(&encoding.encode(text).0).as_deref(),
            Some(text),
            "{}",
            encoding.name()
        );
    }
}

#[test]
fn damage_costs_only_the_damaged_characters() {
    let text = SAMPLES[0].repeat(40);
    for (damage, expected) in [
        (&b"\xFF caf\xC3\xA9"[..], "\u{FFFD} café"),
        (b"\xE2\x82", "\u{FFFD}"),
    ] {
        let damaged = [text.as_bytes(), damage].concat();
        assert_eq!(decode(&damaged).unwrap(), format!("{text}{expected}"));
    }
    assert_eq!(decode(b"caf\xC3\xA9 \xE2\x82").unwrap(), "café \u{FFFD}");
    assert_eq!(
        decode(b"\xEF\xBB\xBF\xFF caf\xC3\xA9").unwrap(),
        "\u{FFFD} café"
    );
    assert_eq!(decode(b"\xFF\xFEa\0\x00\xD8b\0").unwrap(), "a\u{FFFD}b");
}

#[test]
fn only_a_nul_makes_a_file_binary() {
    assert!(decode(b"\x1B[31merror\x1B[0m\x07 50%\x08\x08\x08 done\x0C\x1A").is_some());
    for bytes in [
        &b"before\0 after"[..],
        b"\x89PNG\r\n\x1A\n\0\0\0\rIHDR",
        b"\xFF\xFEa\0\0\0",
    ] {
        assert_eq!(decode(bytes), None, "{bytes:x?}");
    }
}

#[test]
fn only_lone_surrogates_are_replaced() {
    assert_eq!(
        without_lone_surrogates(r#""\ud83d \ud83d\ude80 \\ud83d \u0000 \é \ude80\"#),
        r#""\ufffd \ud83d\ude80 \\ud83d \u0000 \é \ufffd\"#
    );
}

#[test]
fn a_stream_passes_other_bytes_through_and_transcodes_marked_utf16() {
    let read = |bytes: &[u8]| {
        utf8_reader(bytes)
            .bytes()
            .map(Result::unwrap)
            .collect::<Vec<_>>()
    };
    assert_eq!(read(b"caf\xE9\0\n"), b"caf\xE9\0\n");
    let long = SAMPLES[0].repeat(5000);
    let marked = utf16(&format!("\u{FEFF}{long}"), u16::to_be_bytes);
    assert_eq!(read(&marked), long.as_bytes());
}

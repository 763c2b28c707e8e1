//! Text as people save it.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum DecodeError {
    #[error(
        "this is a spreadsheet or another binary file, or UTF-16 with no byte-order mark; save it as CSV or plain text, in UTF-8"
    )]
    Binary,
    #[error("this is not valid {0} text; save it as UTF-8")]
    Broken(&'static str),
}

/// The text of `bytes`, with every line end as `\n`. If they are not Unicode, also the name of the encoding that was guessed.
pub(crate) fn decode(bytes: &[u8]) -> Result<(String, Option<&'static str>), DecodeError> {
    let guess = || {
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        detector.feed(bytes, true);
        // Signs such as £ and ° lie below the accented letters. Alone they tell of no language, so the hint is a Western country.
        let country = bytes.iter().all(|byte| *byte < 0xc0).then_some(&b"uk"[..]);
        detector.guess(country, Utf8Detection::Deny)
    };
    let (text, encoding, is_broken) =
        str::from_utf8(bytes).map_or_else(|_| guess(), |_| UTF_8).decode(bytes);
    if text.contains('\0') {
        return Err(DecodeError::Binary);
    }
    if is_broken {
        return Err(DecodeError::Broken(encoding.name()));
    }
    // A stray DOS end-of-file mark, or a second byte-order mark, is left by some exporters.
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}');
    let guessed = Some(encoding).filter(|encoding| ![UTF_8, UTF_16LE, UTF_16BE].contains(encoding));
    Ok((
        text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n"),
        guessed.map(|encoding| encoding.name()),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_common_encoding_gives_the_same_text() {
        let text = "café “a”\nb\n";
        let utf16 =
            |bytes: fn(u16) -> [u8; 2], text: &str| text.encode_utf16().flat_map(bytes).collect();
        let saved: [Vec<u8>; 6] = [
            text.into(),
            format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
            text.replace('\n', "\r").into(),
            b"caf\xe9 \x93a\x94\r\nb\r\n".into(),
            utf16(u16::to_le_bytes, &format!("\u{feff}{text}")),
            utf16(u16::to_be_bytes, &format!("\u{feff}{text}")),
        ];
        for bytes in saved {
            assert_eq!(decode(&bytes).unwrap().0, text, "{bytes:?}");
        }
    }

    #[test]
    fn a_legacy_code_page_is_read_and_named() {
        let samples = [
            (encoding_rs::SHIFT_JIS, "請求書を送ってください"),
            (encoding_rs::GBK, "请把这张发票发给客户，然后告诉我他们是否已经付款。"),
            (encoding_rs::WINDOWS_1251, "Отправь счёт клиенту"),
            (encoding_rs::WINDOWS_1250, "Pošli účet zákazníkovi, děkuji, příště"),
            (encoding_rs::WINDOWS_1252, "Refund £40 of the £1000"),
            (encoding_rs::WINDOWS_1252, "It took 5 µs at 20°C"),
            (encoding_rs::WINDOWS_1252, "Envoie la facture à Zoé"),
        ];
        for (encoding, text) in samples {
            assert_eq!(
                decode(&encoding.encode(text).0),
                Ok((text.to_owned(), Some(encoding.name())))
            );
        }
        assert_eq!(decode(b"a\0b\0"), Err(DecodeError::Binary));
    }
}

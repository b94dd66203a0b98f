"""Chooses the encoding of a text file that the user did not name one for."""

import re

UNDECODED = re.compile("[\udc80-\udcff]")  # The `surrogateescape` handler puts these in place of invalid bytes.
# Any bytes decode as Windows-1252. Other encodings come out as runs of accents, or as symbols inside a word.
MOJIBAKE = re.compile(
    r"[^\x00-\x7f\xa0“”‘’„«»…–—]{4}|[ÂÃ][\xa0-\xbf]|â€|[a-z]{2}[†‡ˆ‰‹›ŽŸ˜ƒ‚„¤¥¦§¨¯±³¹¼¾][a-z]|[\udc80-\udcff]"
)


def detect_encoding(sample: bytes) -> str | None:
    """The encoding of these bytes, or None if they are not UTF-8, UTF-16, UTF-32 or Windows-1252 text."""
    if _is_utf_8(sample):
        return "utf_8"
    from charset_normalizer import from_bytes

    # With more candidates, short Windows-1252 text is taken for other code pages. With the default threshold, rows
    # that are dense with punctuation match nothing.
    candidates = ["utf_16", "utf_32", *(["utf_16_le", "utf_16_be"] if b"\0" in sample[:2] else ["cp1252"])]
    match = from_bytes(sample, cp_isolation=candidates, threshold=10, preemptive_behaviour=False).best()
    return match.encoding if match else None


def _is_utf_8(sample: bytes) -> bool:
    """Tolerates a few damaged bytes, for which charset_normalizer would read a whole file as Windows-1252."""
    text = sample.decode(errors="surrogateescape")
    non_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return text.startswith("\ufeff") or ("\0" not in text[:2] and 2 * len(UNDECODED.findall(text)) <= non_ascii)

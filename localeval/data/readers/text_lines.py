"""Reads text files in the encodings that people save them in."""

import codecs
import io
import logging
import re
from collections.abc import Iterator

from localeval.core.errors import InputError
from localeval.data.records import MAX_ROW_CHARACTERS, row_too_large

logger = logging.getLogger(__name__)


_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_SAMPLE_BYTES = 1 << 16
UNDECODED = re.compile("[\udc80-\udcff]")  # Where a byte made no sense in the encoding.
# What other code pages look like as Windows-1252: whole words of accents, or signs inside a word.
_NOT_WESTERN = re.compile(
    r"[^\x00-\x7f\xa0“”‘’„«»…–—]{4}|[ÂÃ][\xa0-\xbf]|â€|[a-z]{2}[†‡ˆ‰‹›ŽŸ˜ƒ‚„¤¥¦§¨¯±³¹¼¾][a-z]|[\udc80-\udcff]"
)


class TextFile:
    """Decodes as it goes. A file that does not say its encoding is UTF-8, or Windows-1252 if it plainly is not."""

    def __init__(self, buffered: io.BufferedReader, name: str, encoding: str | None) -> None:
        self.name = name
        sample = buffered.peek(_SAMPLE_BYTES)
        encoding = encoding or _declared_encoding(sample, name)
        self._guessing = encoding is None
        # Two Windows-1252 characters may happen to be valid UTF-8, but most will not be.
        beyond_ascii = re.sub(
            r"[\x00-\x7f]+", "", codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(sample)
        )
        self._western = self._guessing and 2 * len(UNDECODED.findall(beyond_ascii)) > len(beyond_ascii)
        self._guessing = self._guessing and (self._western or not beyond_ascii)
        try:
            self._text = io.TextIOWrapper(buffered, encoding or "utf-8", errors="surrogateescape", newline="")
            self.opening = sample.decode(encoding or "utf-8", errors="ignore").removeprefix("\ufeff")
        except LookupError:
            raise InputError(f"Unknown encoding {encoding}. Use a name such as utf-8, cp1251 or shift_jis.") from None

    def lines(self) -> Iterator[str]:
        number = 0
        while line := self.read_line(MAX_ROW_CHARACTERS + 1):
            number += 1
            if len(line) > MAX_ROW_CHARACTERS:
                raise row_too_large(f"{self.name}, line {number}")
            yield line

    def read_line(self, most: int) -> str:
        try:
            line = self._text.readline(most)
        except UnicodeError as error:
            raise InputError(
                f"{self.name} is not whole {self._text.encoding} text ({error}). Save it as UTF-8."
            ) from None
        if line.isascii():
            return line
        if self._guessing and not self._western:  # The sample did not decide, so the first line beyond ASCII does.
            self._western = bool(UNDECODED.search(line)) and UNDECODED.sub("", line).isascii()
        if self._guessing and self._western:
            logger.info("%s is not UTF-8, so it is read as Windows-1252. --encoding names another.", self.name)
        self._guessing = False
        if self._western:
            return self._as_western(line)
        return line.removeprefix("\ufeff") or self.read_line(most)

    def _as_western(self, line: str) -> str:
        raw = line.encode(errors="surrogateescape")
        text = raw.decode("cp1252", errors="surrogateescape")
        if _NOT_WESTERN.search(text):
            raise InputError(
                f"{self.name} is neither UTF-8 nor Windows-1252 throughout (near {text.strip()[:60]!a}). "
                "Save it as UTF-8, or name its encoding, as in --encoding cp1251."
            )
        return text


def _declared_encoding(sample: bytes, name: str) -> str | None:
    for mark, encoding in _MARKS:
        if sample.startswith(mark):
            return encoding
    start = sample[:512]
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 8 and min(even, odd) < max(even, odd) / 4:
        return "utf-16-be" if even > odd else "utf-16-le"
    if even + odd > 2:  # One or two may be padding that an export left.
        raise InputError(f"{name} is not a text file. Check that its name ends as its format does.")
    return None

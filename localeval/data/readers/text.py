"""Decodes a stream of bytes into lines of text."""

import codecs
import io
import logging
import re
from collections.abc import Iterator
from itertools import chain, count

from localeval.core.errors import InputError
from localeval.data.records import MAX_ROW_CHARACTERS, row_too_large
from localeval.utils.encoding import MOJIBAKE, detect_encoding

logger = logging.getLogger(__name__)

_BLOCK_BYTES = 1 << 16
_FIX = "Save it as UTF-8, or name its encoding, as in --encoding cp1251."


class TextFile:
    """Decodes as it reads. An invalid byte becomes a lone surrogate, so that its row can fail alone."""

    def __init__(self, stream: io.BufferedReader, name: str, encoding: str | None) -> None:
        try:
            "".encode(encoding or "utf-8")
        except LookupError:
            raise InputError(f"Unknown encoding {encoding}. Use a name such as utf-8, cp1251 or shift_jis.") from None
        self.name = name
        blocks = filter(None, _decode(stream, name, encoding))
        self.opening = next(blocks, "").removeprefix("\ufeff")
        self.blocks = chain([self.opening], blocks)

    def lines(self) -> Iterator[str]:
        """Yields each line with its ending, which is LF, CRLF or CR."""
        parts: list[str] = []
        number, size = 1, 0
        for block in self.blocks:
            for part in io.StringIO(block, newline=""):
                parts.append(part)
                if (size := size + len(part)) > MAX_ROW_CHARACTERS:
                    raise row_too_large(f"{self.name}, line {number}")
                if part.endswith(("\n", "\r")):
                    yield "".join(parts).removeprefix("\ufeff")  # Files that were concatenated repeat the mark.
                    parts, number, size = [], number + 1, 0
        if parts:
            yield "".join(parts).removeprefix("\ufeff")


def _decode(stream: io.BufferedReader, name: str, named: str | None) -> Iterator[str]:
    encoding, decoder = named, None
    newlines = io.IncrementalNewlineDecoder(None, translate=False)  # It keeps a CRLF within one block.
    for index in count():
        block = stream.read1(_BLOCK_BYTES)
        # Plain ASCII says nothing about the encoding, so the first block with other bytes decides.
        if not encoding and (not block.isascii() or (index == 0 and b"\0" in block[:2])):
            while len(block) < _BLOCK_BYTES + 1000 and max(block[-2:]) > 127 and (more := stream.read(2)):
                block += more  # The sample must not end inside a character.
            encoding = _detect(block, name)
        if encoding and not decoder:
            decoder = codecs.getincrementaldecoder(encoding)("surrogateescape")
        try:
            text = decoder.decode(block, not block) if decoder else block.decode()
        except UnicodeError as error:
            raise InputError(f"{name} is not valid {encoding} text ({error}). {_FIX}") from None
        if not named and encoding == "cp1252" and (found := MOJIBAKE.search(text)):
            near = text[max(found.start() - 20, 0) : found.end() + 20]
            raise InputError(f"{name} is neither UTF-8 nor Windows-1252 throughout (near {near!a}). {_FIX}")
        yield newlines.decode(text, not block)
        if not block:
            return


def _detect(block: bytes, name: str) -> str:
    if not (encoding := detect_encoding(block)):
        raise InputError(f"{name} is not a text file in UTF-8, UTF-16 or Windows-1252. {_FIX}")
    if encoding == "cp1252":
        word = re.findall(r"\w{0,15}[^\x00-\x7f]\w{0,15}", block.decode(encoding, "replace"))[0]
        logger.warning("%s is not UTF-8, so it is read as Windows-1252. If %r is wrong, give --encoding.", name, word)
    return encoding

"""Reads a collection of documents as passages: files, tables with a passage to a row, and Python objects."""

import io
import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from natsort import natsorted

from localeval.core.errors import InputError, describe
from localeval.data.cells import BadCell, as_text, as_texts, first_of
from localeval.data.fields import columns_for, existing_column, name_columns, value_at
from localeval.data.readers.files import named_format
from localeval.data.readers.sources import open_source
from localeval.data.readers.text import TextFile
from localeval.data.records import ReadOptions, Source, columns_of, peek
from localeval.utils.encoding import UNDECODED

logger = logging.getLogger(__name__)

PASSAGE_CHARACTERS = 900
MAX_FILE_BYTES = 200_000_000

_PLAIN = (".txt", ".text", ".md", ".markdown", ".mdx", ".rst")
_CONVERTERS = {".html": "HtmlConverter", ".htm": "HtmlConverter", ".pdf": "PdfConverter", ".docx": "DocxConverter"}
_COLUMNS = {
    "text": ("text", "page_content", "content", "contents", "chunk", "chunk_text", "passage", "body", "document"),
    "id": ("id", "_id", "id_", "chunk_id", "passage_id", "pid", "node_id", "doc_id", "document_id", "docid"),
    "file": ("file", "file_name", "filename", "source", "path", "url", "metadata.source"),
    "title": ("title", "metadata.title"),
}
_HEADING = re.compile(r"^#{1,4} +(.{1,200})$", re.MULTILINE)
_CODE = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True, slots=True)
class Chunk:
    id: str
    file: str
    title: str  # Of its document, and then of its section, on a line each.
    text: str  # Exactly as in the converted document.


@dataclass
class Documents:
    column_map: Mapping[str, str] = field(default_factory=dict)
    encoding: str | None = None
    paths: list[Path] = field(default_factory=list)
    unreadable: list[dict[str, str]] = field(default_factory=list)
    _read: set[Path] = field(default_factory=set)

    def __post_init__(self) -> None:
        for name in self.column_map.keys() - _COLUMNS.keys():
            raise InputError(f"A passage has no field {name}. Give --map one of: {', '.join(_COLUMNS)}.")

    def chunks(self, given: Any) -> Iterator[Chunk]:
        """`given` is one source or a list of them. A table's rows are never divided."""
        is_table = hasattr(given, "column_names") or hasattr(given, "itertuples") or isinstance(given, Mapping)
        is_one = is_table or isinstance(given, str | os.PathLike) or not isinstance(given, Iterable)
        items = [given] if is_one or _text_of(given) is not None else list(given)
        if is_table or (items and all(isinstance(one, Mapping) for one in items)):
            yield from self._rows(open_source(given if is_table else items, self._options))
            return
        for number, item in enumerate(items, 1):
            if isinstance(item, os.PathLike) or (isinstance(item, str) and _names_a_source(item)):
                yield from self._named(os.fspath(item))
            elif (text := item if isinstance(item, str) else _text_of(item)) is not None:
                metadata = getattr(item, "metadata", None)
                name = str(first_of(metadata, *_COLUMNS["file"], "file_path") or f"document {number}")
                title, own_id = as_text(first_of(metadata, "title")) or "", getattr(item, "id_", getattr(item, "id", 0))
                if own_id and len(text) <= 4 * PASSAGE_CHARACTERS:  # It is one of an index's own passages.
                    yield Chunk(str(own_id), name, title, text)
                else:
                    yield from _divided(text, name, f"{name}#{number}." if metadata else f"{name}#", title)
            else:
                raise InputError(f"Document {number} is a {type(item).__name__}. Give paths, texts or documents.")

    @property
    def _options(self) -> ReadOptions:
        return ReadOptions(self.encoding, (*self.column_map.values(), *_COLUMNS["text"]))

    def _named(self, name: str) -> Iterator[Chunk]:
        path = Path(name).expanduser()
        found = natsorted(path.rglob("*"), key=str) if path.is_dir() else [path]
        files = [one for one in found if not any(part.startswith((".", "~$")) for part in one.relative_to(path).parts)]
        files = [one for one in files if one.is_file() or (one.is_symlink() and not one.exists())]
        is_bare = path.is_file() and not named_format(name)
        if not is_bare and not any(one.suffix.lower() in (*_PLAIN, *_CONVERTERS) for one in files):
            yield from self._rows(open_source(name, self._options))
            return
        for file in (one for one in files if one.resolve() not in self._read):
            self.paths.append(file)
            self._read.add(file.resolve())
            try:
                text = self._converted(file)
            except Exception as error:  # Each converter's parsers raise errors of their own.
                reason = str(error) if isinstance(error, InputError) else f"it cannot be read ({describe(error):.200})"
                self._skip(str(file), reason)
            else:
                yield from _divided(text, str(file), f"{file}#", re.sub(r"[_-]+", " ", file.stem))

    def _converted(self, file: Path) -> str:
        suffix = file.suffix.lower()
        if suffix not in (*_PLAIN, *_CONVERTERS):
            advice = "name a table by itself" if named_format(file.name) else "convert it to one of those"
            raise InputError(f"it is not text, Markdown, HTML, PDF or DOCX; {advice}")
        if file.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"it is past the limit of {MAX_FILE_BYTES // 10**6} MB; divide it")
        with file.open("rb") as stream:
            if suffix in (".pdf", ".docx"):
                text = _markdown(stream, suffix)
            elif UNDECODED.search(text := "".join(TextFile(stream, str(file), self.encoding).blocks)) or "\0" in text:
                raise InputError("it holds bytes that are not text; save it as UTF-8")
            elif suffix in _CONVERTERS:
                text = _markdown(io.BytesIO(_without_menus(text).encode()), suffix)
        if not re.search(r"\w", text):
            raise InputError("it has no text; if it is a scan, run OCR on it" if suffix == ".pdf" else "it has no text")
        return re.sub(r"\r\n?", "\n", text)

    def _rows(self, source: Source) -> Iterator[Chunk]:
        self.paths += source.paths
        head = peek(source)
        if not head:
            raise InputError(f"{source.name} has no row that can be read. Check that it is the right file.")
        columns = {name: self._column(name, head, source.name) for name in _COLUMNS}
        if not (column := columns["text"] or next(iter(columns_for("retrieved_contexts", columns_of(head))), None)):
            raise InputError(
                f"{source.name} has no column of passages. Its columns: {name_columns(columns_of(head))}. "
                "Name one with --map text=COLUMN (column_map= in Python)."
            )
        ids = f"the column {columns['id']}" if columns["id"] else "row numbers, since --map id= names no column"
        logger.info("The passages of %s take their ids from %s.", source.name, ids)
        seen: set[str] = set()
        for number, record in enumerate(source.records, 1):
            try:
                if record.error:
                    raise BadCell(record.error)
                own, file, title = (
                    as_text(value_at(record.values, columns[key] or "")) for key in ("id", "file", "title")
                )
                cell = value_at(record.values, column)
                texts = [cell] if isinstance(cell, str) and columns["text"] else as_texts(cell) or ()
                if columns["id"] and not own:
                    raise BadCell(f"its {columns['id']} is blank")
            except BadCell as error:
                self._skip(record.place, str(error))
                continue
            if own in seen:
                raise InputError(f"{record.place} repeats the id {own}. Name a unique column with --map id=COLUMN.")
            seen.update(filter(None, [own]))
            for place, text in enumerate(texts, 1):
                name = f"{own or number}{f'#{place}' * (len(texts) > 1)}"
                yield Chunk(name, file or source.name, title or "", text)

    def _column(self, name: str, head: Sequence[Any], source: str) -> str | None:
        if name in self.column_map:
            return existing_column(self.column_map[name], columns_of(head), source, "--map")
        spelled = {str(one).strip().lower().replace(" ", "_"): one for one in columns_of(head)}
        paths = (spelled.get(one, one) for one in _COLUMNS[name])
        return next((path for path in paths if any(_has(record.values, path) for record in head)), None)

    def _skip(self, name: str, reason: str) -> None:
        self.unreadable.append({"file": name, "reason": reason.rstrip(".")})
        if len(self.unreadable) <= 20:
            logger.warning("%s is left out: %s.", name, reason.rstrip("."))


def _has(values: Mapping[str, Any], path: str) -> bool:
    try:
        return value_at(values, path) is not None
    except BadCell:
        return False


def _names_a_source(text: str) -> bool:
    """So that a mistyped path gets a message, and is not taken for a very short document."""
    is_like_a_name = text.isascii() and " " not in text
    has_suffix = bool(named_format(text)) or text.lower().endswith((*_PLAIN, *_CONVERTERS))
    return len(text) < 250 and "\n" not in text and (is_like_a_name or has_suffix or os.path.exists(text))  # noqa: PTH110


def _text_of(document: object) -> str | None:
    """Of one of LangChain's or LlamaIndex's documents."""
    text = getattr(document, "page_content", getattr(document, "text", None))
    return text if isinstance(text, str) else None


def _without_menus(html: str) -> str:
    """The page's main part, with the text of its links and not their addresses."""
    from bs4 import BeautifulSoup

    page = BeautifulSoup(html, "html.parser")
    for part in page.select("nav, footer, img, [role=navigation], .headerlink"):
        part.extract()
    for link in page.select("a"):
        link.unwrap()
    return str(page.select_one("main, [role=main]") or page)


def _markdown(stream: Any, suffix: str) -> str:
    """The converter is named outright, since MarkItDown itself would read a broken file as plain text."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It imports ONNX Runtime, which would report to its maker.
    from markitdown import StreamInfo, converters

    logging.getLogger("pdfminer").setLevel(logging.ERROR)
    converter = getattr(converters, _CONVERTERS[suffix])()
    return str(converter.convert(stream, StreamInfo(extension=suffix, charset="utf-8")).markdown)


def _divided(text: str, file: str, prefix: str, title: str) -> Iterator[Chunk]:
    from semantic_text_splitter import MarkdownSplitter

    headings = list(_HEADING.finditer(_CODE.sub(lambda code: " " * len(code[0]), text)))
    title, section, waiting = headings[0][1] if headings else title, "", headings[:0:-1]
    for number, (start, part) in enumerate(MarkdownSplitter(PASSAGE_CHARACTERS).chunk_indices(text), 1):
        while waiting and waiting[-1].start() <= start:
            section = waiting.pop()[1]
        yield Chunk(f"{prefix}{number}", file, f"{title}\n{section}".strip(), part)

"""Finds out whether a tokenizer can represent a text, and rewrites the text where that loses nothing."""

import re
import unicodedata

from tokenizers import Tokenizer

from localeval.core.errors import RequestFailed
from localeval.inference.special_tokens import SpecialTokens

_EVERYDAY_NAMES = {
    "{": "left brace", "}": "right brace", "<": "less than", "\\": "backslash", "^": "caret", "`": "backtick",
    "×": "times", "÷": "divided by", "±": "plus or minus", "¿": "?", "¡": "!",
}  # fmt: skip
_ASCII_PUNCTUATION = str.maketrans("‐‑‒−―‘‚„‟ʻ′″⁄", "-----''\"\"''\"/")
_SUPERSCRIPT = re.compile(r"(?<=\d)[⁰¹²³⁴-⁹⁻]+")  # Tokenizers would read 10² as 102.
_LATIN_LETTER = re.compile(r"LATIN (SMALL|CAPITAL) (?:LETTER|LIGATURE) (?:DOTLESS )?([A-Z]{1,2})(?: WITH .+)?")
_WORD = re.compile(r"\w+")
_SURROGATE = re.compile("[\ud800-\udfff]")
_FEW_WORDS = 3


class TokenizerCoverage:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self._unknown = {self.tokenizer.token_to_id(token) for token in ("<unk>", "[UNK]")}
        self._special_tokens = SpecialTokens(
            token.content for token in self.tokenizer.get_added_tokens_decoder().values()
        )
        self._known: dict[str, bool] = {}

    def rewrite(self, texts: list[str]) -> list[str]:
        """Texts that are read together, in characters that the tokenizer has, as far as that keeps them apart.

        A symbol becomes its name. Accents come off a few words, unless two different words would become one.
        """
        for text in texts:
            require_valid_unicode(text)
        texts = [unicodedata.normalize("NFC", _SUPERSCRIPT.sub(r"^\g<0>", text)) for text in texts]
        lacking = self.unreadable(texts)
        symbols = {ord(char): name for char in lacking if (name := _spell_out(char)) is not None}
        letters = {ord(char): letter for char in lacking if (letter := _plain_letter(char))}
        if letters:
            found = {word for text in texts for word in _WORD.findall(text)}
            affected = {word for word in found if word.translate(letters) != word}
            apart = len({word.translate(letters).lower() for word in found}) == len({word.lower() for word in found})
            if apart and len(affected) <= max(_FEW_WORDS, len(found) / 20):
                symbols |= letters
        return [self._special_tokens.escape(text.translate(symbols)) for text in texts]

    def unreadable(self, texts: list[str]) -> list[str]:
        """The characters that the model would see as unknown."""
        chars = set().union(*texts)
        for char in chars - self._known.keys():
            self._known[char] = self._unknown.isdisjoint(self.tokenizer.encode(char, add_special_tokens=False).ids)
        return sorted(char for char in chars if not self._known[char])


def require_valid_unicode(text: str) -> None:
    """A tokenizer raises a TypeError for half of a surrogate pair, which would end the whole run."""
    if found := _SURROGATE.search(text):
        raise RequestFailed(f"The text holds U+{ord(found[0]):04X}, which is half of a character. Remove it")


def name_characters(chars: list[str]) -> str:
    return ", ".join(f"{char if char.isprintable() else ''} (U+{ord(char):04X})".strip() for char in chars[:3])


def _spell_out(char: str) -> str | None:
    category, name = unicodedata.category(char), unicodedata.name(char, "")
    if category == "Cf" or name.startswith("VARIATION SELECTOR"):
        return ""
    if category[0] == "Z" or category == "Cc":
        return " "
    if ord(char) in _ASCII_PUNCTUATION:
        return char.translate(_ASCII_PUNCTUATION)
    if name and (category[0] in "SP" or category == "No"):
        return f" {_EVERYDAY_NAMES.get(char, name.lower())} "
    return None


def _plain_letter(char: str) -> str | None:
    found = _LATIN_LETTER.fullmatch(unicodedata.name(char, ""))
    return found and (found[2].lower() if found[1] == "SMALL" else found[2].capitalize())

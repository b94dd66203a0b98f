"""Fills the HTML templates and lays out their charts. A page is one file that loads nothing else."""

import base64
import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from localeval.core.serialization import to_json
from localeval.report import formatting, plain_words

_FOLDER = Path(__file__).parent / "pages"


def render_page(name: str, scripts: tuple[str, ...] = (), served: bool = False, **values: Any) -> str:
    """A page that is `served` has the viewer's links, and may ask it for data."""
    script = "\n".join((_FOLDER / file).read_text(encoding="utf-8") for file in scripts)
    allowed = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    style = Markup((_FOLDER / "style.css").read_text(encoding="utf-8"))
    page = _environment().get_template(name)
    return page.render(script=Markup(script), allowed=allowed, style=style, served=served, **values)


def as_data(value: Any) -> Markup:
    """JSON for a script element. With no "<" in it, no text can end that element."""
    return Markup(to_json(value).replace("<", "\\u003c"))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"formatting": formatting, "plain_words": plain_words}
    return environment


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: tuple[float, ...]
    logarithmic: bool = False

    def fraction(self, value: float) -> float:
        """From 0 at the low end to 1 at the high end."""
        low, high, value = (math.log(one) if self.logarithmic else one for one in (self.low, self.high, value))
        return (value - low) / (high - low)


def linear_axis(values: Iterable[float | None]) -> Axis:
    """Round ends and ticks that cover all of the values."""
    known = [value for value in values if value is not None] or [0, 1]
    span = max(known) - min(known) or max(abs(known[0]) / 5, 0.1)
    unit = 10.0 ** math.floor(math.log10(span / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if span / (unit * factor) <= 6)
    first = math.floor(min(known) / step + 1e-9)
    last = max(math.ceil(max(known) / step - 1e-9), first + 1)
    return Axis(first * step, last * step, tuple(round(count * step, 12) for count in range(first, last + 1)))


def log_axis(values: Iterable[float]) -> Axis:
    powers = [math.log10(value) for value in values]
    ticks = tuple(10.0**power for power in range(math.floor(min(powers) - 0.1), math.ceil(max(powers) + 0.1) + 1))
    return Axis(ticks[0], ticks[-1], ticks, logarithmic=True)

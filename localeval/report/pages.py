"""Fills the HTML templates. A page is one file, and its policy lets it load nothing and run only its own script."""

import base64
import hashlib
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from localeval.report import wording

_FOLDER = Path(__file__).parent / "pages"


def render_page(name: str, scripts: tuple[str, ...] = (), **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["wording"] = wording
    script = "\n".join((_FOLDER / file).read_text(encoding="utf-8") for file in scripts)
    allowed = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    style = (_FOLDER / "style.css").read_text(encoding="utf-8")
    return environment.get_template(name).render(script=Markup(script), allowed=allowed, style=Markup(style), **values)

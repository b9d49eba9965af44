"""The templates, with everything escaped."""

import base64
import re
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from forecast_pipeline.report import wording


def _with_code(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _image_address(svg: str) -> str:
    """As an image, a figure can run no script and shares no ids or styles with the page."""
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


_templates = Environment(
    loader=PackageLoader("forecast_pipeline.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {
    "with_code": _with_code,
    "image_address": _image_address,
    "folder_address": lambda name: quote(name, safe=""),
    "kind": lambda block: type(block).__name__,
    "number": wording.number,
    "better_or_worse": wording.better_or_worse,
    "p_phrase": wording.p_phrase,
}


def render(template: str, **values: object) -> str:
    return _templates.get_template(template).render(values)

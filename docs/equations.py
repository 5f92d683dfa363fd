"""A hook for MkDocs that turns equations into MathML, which browsers show with no script."""

import html
import re
from typing import Any

from latex2mathml.converter import convert

_EQUATION = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)


def _mathml(equation: re.Match[str]) -> str:
    display = "block" if equation[1] == "div" else "inline"
    return convert(html.unescape(equation[2]), display=display)


def on_page_content(page_html: str, **_: Any) -> str:
    return _EQUATION.sub(_mathml, page_html)

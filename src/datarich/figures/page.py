"""Self-contained HTML pages."""

import base64
from typing import Any

import jinja2


def png_source(image: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(image).decode()


def fill(template: str, **values: Any) -> str:
    """The template with every value escaped, unless the template marks it as safe."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("datarich.figures"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    return environment.get_template(template).render(values)

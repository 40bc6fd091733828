"""Render self-contained HTML pages from Jinja2 templates. Jinja2 is imported on first use."""

import base64
import functools
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jinja2 import Environment

_SHARED_TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")


def render_page(template_path: Path, /, **context: object) -> str:
    """Render a template with autoescaping, so that every value appears as text.

    A page starts with `{% extends "base.html" %}`, which inlines the shared style sheet and shows `title` as the
    page's title and heading. It fills the block `content`, and may add CSS rules in the block `style`. The filter
    `data_url(media_type)` embeds bytes, and Jinja2's `tojson` embeds data in a script.

    Args:
        template_path: The template file, which is package data beside the module that renders it.
        **context: The template's variables.

    Returns:
        The HTML.

    Raises:
        jinja2.UndefinedError: If the template uses a variable that is not in `context`.
    """
    return _create_environment(template_path.parent).get_template(template_path.name).render(context)


def encode_data_url(content: bytes, media_type: str) -> str:
    """Return a `data:` URL that contains `content`, whose `media_type` is a MIME type such as `image/png`."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


@functools.cache
def _create_environment(template_directory: Path) -> Environment:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template_directory, _SHARED_TEMPLATE_DIRECTORY]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["data_url"] = encode_data_url
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment

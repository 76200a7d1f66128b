"""Self-contained HTML pages, from the templates beside this file."""

import base64
from pathlib import Path

from emasam import __version__
from emasam.core.files import make_folder, replacing


def write_page(path: Path, template: str, **values: object) -> Path:
    """Fill `template` with `values`, in which all text stays text. Gives `path`."""
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["base64"] = lambda data: base64.b64encode(data).decode()
    pages.filters["counted"] = lambda count, noun: f"{count} {noun}{'s' * (count != 1)}"
    page = pages.get_template(template).render(version=__version__, **values)
    make_folder(path.parent)
    with replacing(path) as partial:
        partial.write_text(page, encoding="utf-8", errors="backslashreplace")
    return path

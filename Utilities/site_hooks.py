"""MkDocs hooks that let pages written for the repository serve the site too."""

import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parents[1]
FROM_THE_TOP = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}


def on_files(files: Files, config: Any) -> Files:
    for name, page in FROM_THE_TOP.items():
        text = (ROOT / name).read_text(encoding="utf-8")
        as_if_in_docs = re.sub(r"\]\((?!http|#)", "](../", text).replace("](../docs/", "](")
        files.append(File.generated(config, page, content=as_if_in_docs))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    """The site has no source files, so a link to one becomes plain text."""
    for name, page in FROM_THE_TOP.items():
        markdown = markdown.replace(f"](../{name}", f"]({page}")
    return re.sub(r"\[([^\]]*)\]\(\.\./[^)]*\)", r"\1", markdown)

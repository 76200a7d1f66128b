"""The examples in the manual of version 1.0.0, as printed there."""

from support import manual
from support.data import ROOT


def examples(page, language):
    return manual.examples(ROOT / "Testing" / "fixtures" / "1.0.0" / "examples" / f"{page}.md", language)

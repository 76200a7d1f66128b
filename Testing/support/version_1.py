"""The examples in the manual of version 1.0.0, as printed there."""

import re

from support.data import ROOT


def examples(page, language):
    text = (ROOT / "Testing" / "fixtures" / "1.0.0" / "examples" / f"{page}.md").read_text(encoding="utf-8")
    blocks = re.findall(r"^```(\w*)\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)
    found = [code for named, code in blocks if named == language]
    assert found, f"{page} has no such example"
    return found

"""The examples that the manual prints."""

import re
import shlex

from support.data import ROOT


def examples(page, language):
    """`page` is a name in docs/, or a path."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    blocks = re.findall(r"^```(\w*)\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)
    found = [code for named, code in blocks if named == language]
    assert found, f"{page} has no such example"
    return found


def commands(*blocks):
    """The words of each line."""
    return [shlex.split(line) for line in "".join(blocks).replace("\\\n", "").splitlines()]

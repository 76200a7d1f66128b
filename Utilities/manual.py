"""Write the reference pages from the code's docstrings and help, and build the manual as a site in site/."""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

import griffe

import emasam
from emasam.core.settings import describe

Item = Any
"""One of griffe's functions, classes or attributes, or an alias that stands for it."""

ROOT = Path(__file__).resolve().parents[1]
SOURCE = ROOT / "EMASAMSegment"
MADE = "<!-- Utilities/manual.py writes this page. Change the code's {}, and run it. -->\n\n"
SETTINGS = {setting.name: setting for setting in fields(emasam.Settings)}

# What the manual shows below the package's top.
DEEPER = (
    "simulation.SimulatedClip",
    "cohort.study.list_clips",
    "live.recording.recover",
    "evaluation.comparison.compare",
    "evaluation.comparison.Comparison",
    "evaluation.occlusions.Kind",
    "evaluation.occlusions.Occlusion",
)


def commands_page() -> str:
    command = [sys.executable, "-X", "utf8", "-m", "typer", "emasam.cli", "utils", "docs", "--name", "emasam"]
    text = subprocess.run(command, cwd=SOURCE, check=True, capture_output=True, encoding="utf-8").stdout
    # Leave out the list of commands, which the headings repeat, and what is the same for each.
    text = text[text.index("## ") :].replace("* `--help`: Show this message and exit.\n", "")
    text = re.sub(r"\*\*Usage\*\*:\n\n|\*\*Options\*\*:\n\n\n", "", text)
    introduction = (
        "# Commands\n\n`emasam COMMAND --help` prints the same, and `emasam --version` the version.\n\n"
    )
    return MADE.format("help texts") + introduction + text.strip() + "\n"


def python_page() -> str:
    package = griffe.load("emasam", search_paths=[SOURCE], allow_inspection=False)
    parts = ["# Python API", "Frames count from 0, X is the column, Y is the row, and ends are exclusive."]
    for name in (*sorted(emasam.__all__, key=lambda name: (name[0].isupper(), name)), *DEEPER):
        parts += [f"## `emasam.{name}`", *_describe(package[name])]
    return MADE.format("docstrings") + "\n\n".join(filter(None, parts)) + "\n"


def _describe(item: Item) -> Iterator[str]:
    if item.is_function or (item.is_class and item.parameters):
        yield f"```python\n{_signature(item, is_typed=True)}\n```"
    yield _docstring(item)
    if item.is_class:
        members = [member for member in item.all_members.values() if _is_for_users(member, item)]
        yield _docstring(item.members["__init__"]) if "__init__" in item.members else ""
        yield "\n".join(
            f"- `{_name(member)}`: {' '.join(text.split())}" for member in members if (text := _help(member))
        )
        if others := [f"`{_name(member)}`" for member in members if not _help(member)]:
            yield f"It {'has' if len(others) == len(members) else 'also has'} {', '.join(others)}."


def _is_for_users(member: Item, owner: Item) -> bool:
    if member.name.startswith("_") or member.name in ("to_json", "from_json"):
        return False
    is_set_in_init = member.labels == {"instance-attribute"} and "dataclass" not in owner.labels
    return bool(member.docstring) or not is_set_in_init


def _name(member: Item) -> str:
    return _signature(member, is_typed=False) if member.is_function else member.name


def _help(member: Item) -> str:
    return _docstring(member) or (
        describe(member.name).help if _is_setting(member.parent, member.name) else ""
    )


def _is_setting(owner: Item, name: str) -> bool:
    return owner.name == "Settings" and name in SETTINGS


def _default(item: Item, parameter: griffe.Parameter) -> str:
    """As users would write it, and not by the name of one of our constants."""
    written = str(parameter.default)
    if _is_setting(item, parameter.name):
        return json.dumps(SETTINGS[parameter.name].default).replace("null", "None")
    if (constant := item.module.members.get(written)) and not constant.is_alias and constant.is_attribute:
        written = str(constant.value)
    return "..." if written.startswith(("_", "(lambda")) else written


def _signature(item: Item, is_typed: bool) -> str:
    kinds = griffe.ParameterKind
    words: list[str] = []
    for parameter in item.parameters:
        if parameter.name in ("self", "cls"):
            continue
        stars = {kinds.var_positional: "*", kinds.var_keyword: "**"}.get(parameter.kind, "")
        if parameter.kind is kinds.keyword_only and not any(word.startswith("*") for word in words):
            words.append("*")
        word = stars + parameter.name
        if is_typed and parameter.annotation:
            word += f": {parameter.annotation}"
        if parameter.default is not None and not stars:
            word += (" = " if is_typed else "=") + _default(item, parameter)
        words.append(word)
    returns = f" -> {item.returns}" if item.is_function and str(item.returns) != "None" else ""
    line = f"{item.name}({', '.join(words)}){returns}"
    if is_typed and len(line) > 100:
        return f"{item.name}(\n" + "".join(f"    {word},\n" for word in words) + f"){returns}"
    return line


def _docstring(item: Item) -> str:
    return item.docstring.value if item.docstring else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if a reference page is out of date")
    options = parser.parse_args()
    for name, text in (("commands.md", commands_page()), ("python-api.md", python_page())):
        page = ROOT / "docs" / name
        if not options.check:
            page.write_text(text, encoding="utf-8", newline="\n")
        elif page.read_text(encoding="utf-8") != text:
            sys.exit(f"docs/{name} is out of date. Run Utilities/manual.py, and commit it.")
    sys.exit(
        subprocess.run(
            [sys.executable, "-m", "mkdocs", "build", "--strict"], cwd=ROOT, check=False
        ).returncode
    )


if __name__ == "__main__":
    main()

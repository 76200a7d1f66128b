"""docs/python-api.md, from the docstrings. An argument that none of them names gives a warning."""

import json
import re
import warnings
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

import griffe

import emasam
from emasam.core.settings import describe

Item = Any
"""One of griffe's functions, classes or attributes, or an alias that stands for it."""

SETTINGS = {setting.name: setting for setting in fields(emasam.Settings)}
# What the manual shows below the package's top.
DEEPER = (
    "simulation.SimulatedClip",
    "cohort.study.list_clips",
    "live.recording.recover",
    "evaluation.comparison.compare",
    "evaluation.occlusions.Kind",
    "evaluation.occlusions.Occlusion",
)
RETURNED = (
    "core.video.Video",
    "imaging.sizes.LesionSize",
    "cohort.summary.Cohort",
    "cohort.exporting.Exported",
    "evaluation.comparison.Comparison",
    "evaluation.findings.Evaluation",
    "evaluation.agreement.Agreement",
)
# Of these classes only these members are for users. The rest serve the package itself.
MEMBERS = {
    "ArrayVideo": "",
    "Comparison": "summary worst_frame rows spikes recoveries",
    "Editor": "set_prompt add_to_prompt remove_prompts accept unaccept add_lesion remove_lesion restyle "
    "set_settings step undo redo",
    "Lesion": "prompts name color measuring with_prompt without",
    "Mask": "x y pixels area box to_array within from_array",
    "Prompt": "frame box include exclude mask both_ways lasso stop back_to borrowed proposed not_visible",
    "Result": "open load job path outline outlines masks rows hidden_stretches timeline statuses out_of_date "
    "accepted_frames tracked_frames runs save close",
    "SimulatedClip": "reference prompt truth cover",
    "Video": "info path read seconds close",
}
NOT_MADE_BY_USERS = {"Outline", "Result", "Worklist", *(name.rpartition(".")[2] for name in RETURNED)}


def python_page(source: Path) -> str:
    package = griffe.load("emasam", search_paths=[source], allow_inspection=False)
    parts = [
        "# Python API",
        "[Use it from Python](python.md) shows how to start. "
        "Frames count from 0, X is the column and Y is the row. "
        "A box or a range stops just short of its second number.",
    ]
    for name in (*sorted(emasam.__all__, key=lambda name: (name[0].isupper(), name)), *DEEPER):
        parts += [f"## `emasam.{name}`", *_describe(package[name])]
    parts.append("## What the functions return")
    for name in RETURNED:
        parts += [f"### `{package[name].name}`", *_describe(package[name])]
    return "\n\n".join(filter(None, parts)) + "\n"


def _describe(item: Item) -> Iterator[str]:
    is_called = item.is_function or (item.parameters and item.name not in NOT_MADE_BY_USERS)
    texts = [_markdown(item)]
    if item.is_class:
        if is_called and "__init__" in item.members:
            texts.append(_markdown(item.members["__init__"]))
        texts.append("\n".join(_member_lines(item)))
    if is_called:
        _check_names(item, " ".join(texts))
        yield f"```python\n{_signature(item, is_typed=True)}\n```"
    yield from texts


def _member_lines(owner: Item) -> Iterator[str]:
    public = " ".join(name for name in owner.all_members if _is_public(owner, name))
    names = MEMBERS.get(owner.name, public).split()
    others = []
    for member in (owner.all_members[name] for name in names):
        text = describe(member.name).help if _is_setting(owner, member.name) else _markdown(member)
        if member.is_function:
            _check_names(member, text + _markdown(owner))
        name = _signature(member, is_typed=False) if member.is_function else member.name
        if text:
            yield f"- `{name}`: {' '.join(text.split())}"
        else:
            others.append(f"`{name}`")
    if others:
        yield f"\nIt {'has' if len(others) == len(names) else 'also has'} {', '.join(others)}."


def _is_public(owner: Item, name: str) -> bool:
    member = owner.all_members[name]
    is_set_in_init = member.labels == {"instance-attribute"} and "dataclass" not in owner.labels
    is_hidden = name.startswith("_") or name in ("to_json", "from_json")
    return not is_hidden and (bool(member.docstring) or not is_set_in_init)


def _markdown(item: Item) -> str:
    """Its docstring, with the arguments as a list and the example as code."""
    parts = []
    for section in item.docstring.parse("google", warnings=False) if item.docstring else ():
        if isinstance(section, griffe.DocstringSectionParameters):
            lines = (f"- `{one.name}`: {' '.join(one.description.split())}" for one in section.value)
            parts.append("\n".join(lines))
        elif isinstance(section, griffe.DocstringSectionAdmonition):
            parts.append(f"```python\n{section.value.description}\n```")
        else:
            parts.append(section.value)
    return "\n\n".join(parts)


def _check_names(item: Item, text: str) -> None:
    named = {"self", "cls", *re.findall(r"`(\w+)`", re.sub(r"It (also )?has `.*", "", text))}
    if missing := [one.name for one in item.parameters if one.name not in named]:
        warnings.warn(f"The docstring of {item.path} does not name {', '.join(missing)}.", stacklevel=1)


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

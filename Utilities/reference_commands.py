"""docs/commands.md, from the commands' own help."""

from collections.abc import Iterator
from dataclasses import fields
from inspect import cleandoc
from typing import Any

import typer

from emasam.cli import app
from emasam.core.settings import Settings

_SETTINGS = {setting.name for setting in fields(Settings)}
_INTRODUCTION = (
    "`emasam COMMAND --help` prints the same as this page, and `emasam --version` prints the version. "
    "An error is one line, and the exit status is then 1, or 2 if the command itself was malformed."
)


def commands_page() -> str:
    group: Any = typer.main.get_command(app)
    shared = {row[0]: row for row in _rows(group.commands["track"], only_settings=True)}
    parts = ["# Commands", _INTRODUCTION]
    for name, command in group.commands.items():
        arguments = (_argument(one) for one in command.params if one.param_type_name == "argument")
        parts += [f"## `emasam {name}`", cleandoc(command.help)]
        parts.append(f"```\n{' '.join(('emasam', name, *arguments))}\n```")
        rows = list(_rows(command))
        parts.append(_table([row for row in rows if row not in shared.values()]))
        if taken := [f"`{row[0].strip('`').split()[0]}`" for row in rows if row in shared.values()]:
            which = "all the [settings](#settings)"
            if len(taken) < len(shared):
                which = f"the [settings](#settings) {', '.join(taken)}"
            parts.append(f"It also takes {which}.")
    parts += ["## Settings", _table(list(shared.values()))]
    return "\n\n".join(filter(None, parts)) + "\n"


def _rows(command: Any, only_settings: bool = False) -> Iterator[tuple[str, str]]:
    context = typer.Context(command)
    for parameter in command.params:
        if only_settings and parameter.name not in _SETTINGS:
            continue
        written, _ = parameter.get_help_record(context)
        if parameter.param_type_name == "argument":
            yield f"`{parameter.name.upper()}`", parameter.help
            continue
        if not parameter.help:
            raise ValueError(f"{written} of emasam {command.name} has no help.")
        default = "" if parameter.default is None or parameter.default is False else parameter.default
        ending = " This is required." * parameter.required + f" The default is `{default}`." * (default != "")
        option, _, value = written.partition(" <")
        value = value.removeprefix("list[").rstrip("]>")
        choices = f" It is one of {', '.join(f'`{one}`' for one in value.split('|'))}." * ("|" in value)
        yield f"`{option.replace('|', ' or ')}{' VALUE' * bool(value)}`", parameter.help + choices + ending


def _argument(parameter: Any) -> str:
    name = parameter.name.upper() + "..." * (parameter.nargs == -1)
    return name if parameter.required else f"[{name}]"


def _table(rows: list[tuple[str, str]]) -> str:
    lines = ["| Argument | Meaning |", "|---|---|", *(f"| {name} | {text} |" for name, text in rows)]
    return "\n".join(lines) if rows else ""

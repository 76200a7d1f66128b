"""A study's clips, from where the user lists them or from the folder of their results."""

import csv
import json
import os
from pathlib import Path
from typing import Any

from emasam.cohort.entries import INDEX, SUMMARY, Entry, check_distinct
from emasam.cohort.folders import find_entries
from emasam.cohort.manifest import read_manifest
from emasam.core.errors import EmasamError
from emasam.core.files import decoding, make_folder, reading, replacing
from emasam.core.listener import LOG, Listener
from emasam.store.result import FILE_NAME

_KEPT = ("name", "patient", "nodule", "visit", "date", "start", "stop")


class _Silent(Listener):
    def notice(self, message: str) -> None:
        pass


def list_all(clips: Path | str, listener: Listener = LOG) -> list[Entry]:
    """Every clip of the manifest or folder `clips`, with or without prompts. No video is decoded."""
    source = Path(clips).absolute()
    entries = find_entries(source, listener) if source.is_dir() else read_manifest(source, listener)
    if not entries:
        raise EmasamError(f"{clips} holds no clips.")
    check_distinct(entries)
    return entries


def is_cohort(folder: Path) -> bool:
    """Whether `folder` holds a cohort's results, and not one result."""
    return not (folder / FILE_NAME).exists() and ((folder / INDEX).is_file() or is_summary(folder / SUMMARY))


def is_summary(table: Path) -> bool:
    """Whether `table` is one that `batch` wrote."""
    return table.is_file() and b"clip,folder,status" in table.read_bytes()[:30]


def write_index(out: Path, clips: Path | str, entries: list[Entry]) -> None:
    """Note in `out` whose clips the `entries` are, and the way to their list `clips`, but no video's name."""
    index, source = _read_index(out), Path(clips).resolve()
    way = os.path.relpath(source, out.resolve()) if source.anchor == out.resolve().anchor else source
    lists = [*(old for old in index["lists"] if old != Path(way).as_posix()), Path(way).as_posix()]
    listed = {entry.name: {key: getattr(entry, key) for key in _KEPT} for entry in entries}
    earlier = [
        old
        for old in index["clips"]
        if old["name"] not in listed and (out / Entry(old["name"], "").folder / FILE_NAME).exists()
    ]
    make_folder(out)
    with replacing(out / INDEX) as partial:
        partial.write_text(json.dumps({"lists": lists, "clips": [*listed.values(), *earlier]}, indent=1))


def read_index(out: Path) -> list[Entry]:
    """The clips whose results go in `out`. One has no `video` if its list is no longer where it was."""
    index = _read_index(out)
    entries = {record["name"]: Entry(place=str(out / INDEX), **record) for record in index["clips"]}
    if not entries:  # version 1.0.0 wrote only the summary
        with reading(out / SUMMARY), (out / SUMMARY).open(encoding="utf-8-sig", errors="replace") as table:
            names = (row.get("folder") or "" for row in csv.DictReader(table))
            entries = {name: Entry(name, str(out / SUMMARY)) for name in names if name}
    for source in (Path(os.path.normpath(out.resolve() / way)) for way in index["lists"]):
        if source.exists():
            entries |= {entry.name: entry for entry in list_all(source, _Silent())}
    return list(entries.values())


def _read_index(out: Path) -> dict[str, Any]:
    if not (file := out / INDEX).exists():
        return {"lists": [], "clips": []}
    with reading(file), decoding(ValueError, KeyError, TypeError):
        index = json.loads(file.read_bytes())
        clips = [{key: record[key] for key in _KEPT} for record in index["clips"]]
        return {"lists": list(map(str, index["lists"])), "clips": clips}

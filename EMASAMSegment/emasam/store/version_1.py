"""Reading format 1, whose digests covered the settings as they were asked for, and not what ran."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from emasam.core.job import Job, ModelInfo, Run
from emasam.core.masks import Mask, SoftMask
from emasam.core.outlines import Outline, State
from emasam.core.plan import LesionPlan
from emasam.core.settings import Settings
from emasam.store.database import Database


class StoredOutline(NamedTuple):
    outline: Outline
    run: Run | None
    up_to_date: bool


def job(database: Database) -> Job:
    stored = Job.from_json(record(database, "job"))
    borrowed = {tuple(place) for place in record(database, "borrowed outlines") or ()}
    lesions = {
        label: replace(
            lesion, prompts=tuple(replace(p, borrowed=(label, p.frame) in borrowed) for p in lesion.prompts)
        )
        for label, lesion in stored.lesions.items()
    }
    found = record(database, "scan area")
    video = stored.video.with_counters(record(database, "frame_numbers"))
    return replace(
        stored, video=video, lesions=lesions, set_aside_area=Mask.from_json(found) if found else None
    )


def outlines(database: Database, stored: Job) -> Iterator[StoredOutline]:
    runs = {
        number: Run.of(Settings.from_json(json.loads(settings)), ModelInfo(**json.loads(engine)))
        for number, settings, engine in database.rows("SELECT id, settings, engine FROM runs")
    }
    asked = record(database, "job")
    for label in stored.lesions:
        plan = LesionPlan(stored, label, [label, asked["settings"], asked["scan_area"], asked["soft"]])
        for frame, mask, confidence, state, prompted, digest, soft, run in database.rows(
            "SELECT frame, mask, confidence, state, prompted, source, soft, run FROM outlines "
            "WHERE label = ?",
            label,
        ):
            soft_mask = None if soft is None else SoftMask.from_bytes(soft)
            outline = Outline(
                label, frame, Mask.from_bytes(mask), confidence, State(state), bool(prompted), soft=soft_mask
            )
            yield StoredOutline(outline, runs.get(run), digest == plan.digest(frame))


def record(database: Database, name: str) -> Any:
    return json.loads(database.value("SELECT json FROM record WHERE name = ?", name) or "null")

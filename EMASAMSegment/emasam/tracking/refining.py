"""A prompted frame's outline: from the whole picture and a close-up, with the clicks taken one by one."""

from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage
from skimage.draw import polygon2mask
from torch import Tensor

from emasam.core.masks import Mask
from emasam.core.prompts import Point, Prompt
from emasam.model.network import Model
from emasam.tracking.input_frame import InputFrame
from emasam.tracking.prompting import CERTAIN, PromptedFrame, as_points, lasso_hint, outline_prompt
from emasam.tracking.view import View
from emasam.tracking.visibility import outline_confidence

_CLOSE_UP = 2.2  # times the lesion
_INERTIA = 1.0  # logits
_SIGNS = {"include": 1, "exclude": -1}


def refine_prompt(
    model: Model, frame: InputFrame, prompt: Prompt, guide: PromptedFrame | None
) -> PromptedFrame:
    if prompt.has_points:
        refinement = _Refinement(model, frame, prompt, guide)
        if mask := refinement.mask():
            drawn = outline_prompt(model, frame, Prompt(prompt.frame, mask=mask), None)
            return replace(drawn, confidence=outline_confidence(1, refinement.quality))
    return outline_prompt(model, frame, prompt, guide)


class _Refinement:
    """Each click changes only the piece that it is on, so what earlier clicks mended stays mended."""

    def __init__(self, model: Model, frame: InputFrame, prompt: Prompt, guide: PromptedFrame | None) -> None:
        self._model, self._view, self._prompt, self._frames = model, frame.view, prompt, [frame]
        self._taken = {"include": list[Point](), "exclude": list[Point]()}
        self.quality = 1.0
        """The IoU that the network expects of the outline."""
        self._logits = CERTAIN * (
            2 * torch.from_numpy((prompt.mask or Mask()).within(self._view.box)).float() - 1
        )
        if guide and not prompt.mask:
            self._logits = self._view.enlarged(
                model.propagate(frame.features, guide.as_guide(model)).blended().logits.cpu()
            )
        if not prompt.bounds and self._drawn():
            self._add_close_up()
        elif prompt.bounds or prompt.include:
            self._start()
        while click := self._next_click():
            self._correct(*click)

    def mask(self) -> Mask:
        return self._view.within_picture(self._drawn())

    def _drawn(self) -> Mask:
        return Mask.from_array((self._logits > 0).numpy(), *self._view.box[:2])

    def _start(self) -> None:
        prompt, (x0, y0, x1, y1), hint = self._prompt, self._view.box, None
        if not prompt.bounds:
            self._taken["include"].append(prompt.include[0])
        elif prompt.mask:
            hint = self._logits
        elif prompt.lasso and self._model.additions.knows_visibility:
            inside = polygon2mask((y1 - y0, x1 - x0), np.array(prompt.lasso)[:, ::-1] - [y0, x0])
            hint = lasso_hint(torch.from_numpy(inside).float())
        self._logits = self._decoded(hint)
        if self._add_close_up():
            self._logits = self._decoded(hint)
        self._logits = without_specks(self._logits)

    def _add_close_up(self) -> bool:
        """The released weights lose their bearings in one."""
        view, (frame,) = self._view, self._frames
        if not (self._model.additions.knows_visibility and (drawn := self._drawn())):
            return False
        box, limits = np.reshape(drawn.box, (2, 2)), np.reshape(view.box, (2, 2))
        sides = np.minimum(np.maximum(_CLOSE_UP * (box[1] - box[0]), 24), limits[1] - limits[0])
        corner = np.clip(box.mean(axis=0) - sides / 2, limits[0], limits[1] - sides)
        x0, y0, x1, y1 = np.concatenate([corner, corner + sides]).round().astype(int).tolist()
        self._frames.append(
            InputFrame(frame.number, frame.image, View((x0, y0, x1, y1), view.size), frame.encode)
        )
        return True

    def _next_click(self) -> tuple[float, str, Point] | None:
        """One that the outline is at odds with, and how many pixels deep in the error it lies.

        The order between the two kinds is not stored. But a user clicks where the outline is most wrong.
        """
        wrong = []
        for kind, sign in _SIGNS.items():
            waiting = (point for point in getattr(self._prompt, kind) if point not in self._taken[kind])
            if point := next((p for p in waiting if sign * self._logits[self._place(p)] <= 0), None):
                side = (sign * self._logits <= 0).numpy()
                wrong.append((float(ndimage.distance_transform_cdt(side)[self._place(point)]), kind, point))
        return max(wrong, default=None)

    def _correct(self, depth: float, kind: str, point: Point) -> None:
        self._taken[kind].append(point)
        sign, place, before = _SIGNS[kind], self._place(point), self._logits.clamp(-CERTAIN, CERTAIN)
        rows, columns = (torch.arange(length) - at for length, at in zip(before.shape, place, strict=True))
        distance = (rows[:, None] ** 2 + columns**2).sqrt() / (depth + 2)
        # Far from the click, the earlier outline has its say too.
        after = self._decoded(before) + before.clamp(-_INERTIA, _INERTIA) * (distance / 3).clamp(max=1)
        if (shortfall := 0.5 - sign * float(after[place])) > 0:  # the user's word counts for more
            after = after + sign * shortfall * (-(distance**2) / 2).exp()
        changed = ((after > 0) != (before > 0)).numpy()
        pieces, _ = ndimage.label(changed & (sign * after > 0).numpy())
        self._logits = torch.where(torch.from_numpy(changed & (pieces != pieces[place])), before, after)

    def _decoded(self, hint: Tensor | None) -> Tensor:
        """One logit for each pixel of the view."""
        logits, qualities = None, []
        for frame in self._frames:
            view, part = frame.view, frame.view.part_of(self._view)
            clicks = {
                kind: tuple(p for p in points if view is self._view or view.holds(p))
                for kind, points in self._taken.items()
            }
            if not (self._prompt.bounds or any(clicks.values())):
                continue
            points = as_points(
                view, Prompt(frame.number, self._prompt.bounds, clicks["include"], clicks["exclude"])
            )
            grid = None if hint is None else view.to_grid(hint[part]).to(self._model.device)
            proposal = self._model.decode_points(frame.features, *points, grid).blended()
            enlarged = view.enlarged(proposal.logits.cpu())
            qualities.append(float(proposal.quality))
            if logits is None:
                logits = enlarged
            else:
                logits[part] = (logits[part] + enlarged) / 2
        assert logits is not None
        self.quality = float(np.mean(qualities))
        return logits

    def _place(self, point: Point) -> tuple[int, int]:
        x0, y0, x1, y1 = self._view.box
        return min(max(round(point[1]), y0), y1 - 1) - y0, min(max(round(point[0]), x0), x1 - 1) - x0


def without_specks(logits: Tensor, pieces: int = 1) -> Tensor:
    """The strongest `pieces` stay, and so does any that is comparable to the weakest of those."""
    values = logits.detach().numpy()
    parts, count = ndimage.label(values > 0)
    if count <= pieces:
        return logits
    strengths = np.bincount(parts.ravel(), values.ravel().clip(0))
    specks = torch.from_numpy((strengths < 0.3 * np.sort(strengths)[-pieces])[parts] & (parts > 0))
    return torch.where(specks, -logits.clamp(min=1), logits)

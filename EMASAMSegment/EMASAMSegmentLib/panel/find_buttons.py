# ruff: noqa: PLW0108 (the lambdas wait until there is a clip)
"""Find, and taking or dismissing what it proposes."""

from typing import Any

from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.section import PanelSection
from EMASAMSegmentLib.scene.translation import _


class FindButtons:
    """Find, and in its place Take and Dismiss, for a row of `section`, so that the panel does not jump."""

    def __init__(self, section: PanelSection) -> None:
        self._logic = logic = section.logic
        tip = _("Suggest up to three lesions. This shows where to look, and is no screening tool.")
        self._find = section.button(
            _("Find"), tip, lambda: logic.find(wait=False), logic.whyNotFind, "Shift+F"
        )
        section.setIcon(self._find, "Find")
        tip = _("Take this proposal as a lesion's outline.")
        take = section.button(_("Take"), tip, lambda: logic.review.proposals.take(), self._hasProposal, "Y")
        tip = _("Dismiss this proposal, and show the next.")
        dismiss = section.button(
            _("Dismiss"), tip, lambda: logic.review.proposals.dismiss(), self._hasProposal, "Shift+Y"
        )
        self._choice = controls.row(take, dismiss)
        self.widgets: tuple[Any, ...] = (self._find, self._choice)

    def refresh(self, hasRoom: bool) -> None:
        isWaiting = self._hasProposal() is None
        self._find.setVisible(hasRoom and not isWaiting)
        self._choice.setVisible(hasRoom and isWaiting)

    def _hasProposal(self) -> str | None:
        isWaiting = self._logic.workspace and self._logic.review.proposals.current
        return None if isWaiting else _("Press Find first.")

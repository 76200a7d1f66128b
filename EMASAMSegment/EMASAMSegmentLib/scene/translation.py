"""Slicer's translation function, under the name that its tools look for."""

from slicer.i18n import tr as _

__all__ = ["_"]

"""What the mouse does in the view. A new tool is one file here, with a subclass of `Tool` in it."""

import pkgutil
from importlib import import_module

from EMASAMSegmentLib.panel.tools.tool import Tool


def toolClasses() -> list[type[Tool]]:
    """In the order of the row."""
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return sorted(Tool.registered.values(), key=lambda tool: tool.order)

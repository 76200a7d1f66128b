"""Icons, drawn in the colour of the theme's text."""

from functools import cache
from pathlib import Path
from typing import Any

import qt

_FOLDER = Path(__file__).parents[2] / "Resources" / "Icons"


def show(button: Any, name: str) -> None:
    look = name, textColor().name()
    if button.property("shownIcon") != str(look):
        button.setProperty("shownIcon", str(look))
        button.setIcon(_icon(*look))


def textColor() -> Any:
    return qt.QApplication.palette().color(qt.QPalette.Active, qt.QPalette.WindowText)


@cache
def _icon(name: str, color: str) -> Any:
    drawing = (_FOLDER / f"{name}.svg").read_bytes().replace(b"currentColor", color.encode())
    picture = qt.QPixmap()
    picture.loadFromData(qt.QByteArray(drawing))
    return qt.QIcon(picture)

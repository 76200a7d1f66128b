"""The Compare tab's table of figures."""

import qt

from EMASAMSegmentLib.session.scoreboard import Figures, Scoreboard

_ROWS, _ROW_HEIGHT = 5, 18


class ScoreTable:
    """Its corner says which frames were scored. Figures that are out of date are struck out."""

    def __init__(self) -> None:
        self.widget = table = qt.QTableWidget()
        table.setObjectName("Scores")
        table.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
        table.setShowGrid(False)
        table.setAlternatingRowColors(True)
        table.verticalHeader().hide()
        table.verticalHeader().setMinimumSectionSize(_ROW_HEIGHT)
        table.verticalHeader().setDefaultSectionSize(_ROW_HEIGHT)
        table.horizontalHeader().setFixedHeight(_ROW_HEIGHT + 2)
        table.setFixedHeight((_ROWS + 1) * _ROW_HEIGHT + 6)
        table.hide()
        self._scores: Scoreboard | None = None
        self._shown: object = None

    def show(self, scores: Scoreboard | None, which: Figures, caveat: str, isOutOfDate: bool) -> None:
        table = self.widget
        table.setVisible(scores is not None)
        if scores is self._scores and (which, caveat) == self._shown:
            return
        self._scores, self._shown = scores, (which, caveat)
        if scores is None:
            return
        figures = scores.figures(which)
        table.setColumnCount(1 + len(scores.runs))
        table.setRowCount(len(figures))
        table.setHorizontalHeaderLabels([caveat, *scores.runs])
        table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Stretch)
        table.horizontalHeader().setSectionResizeMode(0, qt.QHeaderView.ResizeToContents)
        for row, figure in enumerate(figures):
            for column, text in enumerate([figure.title, *figure.values]):
                item = qt.QTableWidgetItem(text)
                item.setToolTip(figure.explanation)
                if column:
                    font = item.font()
                    font.setStrikeOut(isOutOfDate)
                    item.setFont(font)
                    item.setTextAlignment(qt.Qt.AlignCenter)
                table.setItem(row, column, item)

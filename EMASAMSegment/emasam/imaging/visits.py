"""A study's visits, as people write them, put in the order of time."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime

from emasam.core.errors import EmasamError

_DAYS_A_MONTH = 365.25 / 12
_MONTHS_IN = {"d": 1 / _DAYS_A_MONTH, "w": 7 / _DAYS_A_MONTH, "m": 1.0, "y": 12.0}
_UNIT = r"(d|days?|w|wks?|weeks?|m|mos?|months?|y|yrs?|years?)"
_NUMBER = r"(\d+(?:[.,]\d+)?)"
_BEFORE = r"(baseline|before|pre|bl)\b.*|pre(op|ablation|treatment)\w*"
_PLAIN_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%Y-%m")
_WORDED_DATES = ("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %Y", "%B %Y")
_DAY_FIRST = ("%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y")
_MONTH_FIRST = ("%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y")


def read_dates(visits: Iterable[str]) -> dict[str, date]:
    """Those of a study's `visits` that are dates. Raises if day and month cannot be told apart."""
    texts = list(dict.fromkeys(visits))
    readings = [
        {text: day for text in texts if (day := _date(text, (*_PLAIN_DATES, *_WORDED_DATES, *order)))}
        for order in (_DAY_FIRST, _MONTH_FIRST)
    ]
    dated = readings[0].keys() | readings[1].keys()
    if bad := [text for text in texts if text not in dated and re.match(r"\d+([-/.])\d+\1\d+", text)]:
        raise EmasamError(f"The visit {bad[0]} is not a valid date. Write dates as 2025-03-31.")
    whole = [reading for reading in readings if reading.keys() == dated]
    if not whole or whole[0] != whole[-1]:
        doubtful = next(text for text in texts if readings[0].get(text) != readings[1].get(text))
        raise EmasamError(f"The date {doubtful} may have the day or the month first. Write it as 2025-03-31.")
    return whole[0]


def in_order(visits: Sequence[str], dates: Mapping[str, date]) -> dict[str, float | None]:
    """One nodule's `visits`, the earliest first, each with the months since the first if those can be told.

    `dates` is what `read_dates` gave. Visits that say nothing of their order stay as they are listed.
    """
    if all(visit in dates for visit in visits):
        times = {visit: dates[visit].toordinal() / _DAYS_A_MONTH for visit in visits}
    else:
        times = {visit: months for visit in visits if (months := months_after_treatment(visit)) is not None}
    if times.keys() == set(visits):
        ordered = sorted(visits, key=lambda visit: (times[visit], not _is_baseline(visit)))
        return {visit: times[visit] - times[ordered[0]] for visit in ordered}
    later = [visit for visit in visits if not _is_baseline(visit)]
    if all(visit in dates for visit in later):
        later.sort(key=dates.__getitem__)
    elif len({re.sub(_NUMBER, "0", visit.casefold()) for visit in later}) == 1:  # such as V2 and V10
        later.sort(key=lambda visit: [_number(digits) for digits in re.findall(_NUMBER, visit)])
    return dict.fromkeys([*filter(_is_baseline, visits), *later])


def _date(text: str, formats: Iterable[str]) -> date | None:
    day = re.sub(r"[T ]\d\d?:\d\d.*$", "", text)
    day = re.sub(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", r"\1-\2-\3", day)  # as DICOM writes it
    for one in formats:
        try:
            return datetime.strptime(day, one).date()
        except ValueError:
            continue
    return None


def months_after_treatment(visit: str) -> float | None:
    """None unless `visit` is written as a time, such as `baseline` or `6 months`."""
    text = visit.casefold()
    if _is_baseline(text) or text == "0":
        return 0.0
    if found := re.fullmatch(rf"{_NUMBER}[ _-]?{_UNIT}", text):
        return _number(found[1]) * _MONTHS_IN[found[2][0]]
    if found := re.fullmatch(rf"{_UNIT}[ _-]?{_NUMBER}", text):
        return _number(found[2]) * _MONTHS_IN[found[1][0]]
    return None


def _is_baseline(visit: str) -> bool:
    return bool(re.fullmatch(_BEFORE, visit.casefold()))


def _number(digits: str) -> float:
    return float(digits.replace(",", "."))

"""What all readers and writers do with files: list them, name them in errors, and replace them whole."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from emasam.core.errors import EmasamError

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
VOLUME_SUFFIXES = (".nrrd", ".nhdr", ".mha", ".mhd", ".nii", ".nii.gz")

MALFORMED = (ValueError, TypeError, LookupError, AttributeError, EmasamError)
"""What a `from_json` raises on a record that was damaged after we wrote it."""


def has_suffix(path: Path, suffixes: tuple[str, ...]) -> bool:
    return path.name.lower().endswith(suffixes)


def visible_files(folder: Path) -> list[Path]:
    """In natural order (frame_2 before frame_10), without hidden files such as macOS's `._*`."""
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if not entry.name.startswith(".") and not entry.is_dir()]
    return [folder / name for name in sorted(names, key=_natural)]


def image_files(folder: Path) -> list[Path]:
    return [file for file in visible_files(folder) if has_suffix(file, IMAGE_SUFFIXES)]


def numbers_in_names(files: list[Path]) -> list[int] | None:
    """Each name's frame number: its last number, passing over any that all names share (`007_view2`)."""
    numbers = [[int(digits) for digits in re.findall(r"\d+", file.stem)] for file in files]
    for place in range(1, min(map(len, numbers)) + 1):
        column = [row[-place] for row in numbers]
        if len(files) == 1 or len(set(column)) > 1:
            return column
    return None


def one_line(text: str) -> str:
    """For headers, where a line break or another control character would end the field."""
    return re.sub(r"[\x00-\x1f\x7f]+", " ", text).strip()


def _natural(name: str) -> tuple[list[int | str], str]:
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name


class DamagedError(EmasamError):
    """A library could not make sense of a file's bytes."""

    def __init__(self, cause: str, what: str = "it") -> None:
        super().__init__(f"{what} is damaged or cut short, and cannot be read ({cause}).")
        self.cause = cause


@contextmanager
def decoding(*errors: type[Exception]) -> Iterator[None]:
    """Around one call of a library: the `errors` with which it refuses bad data are the file's fault."""
    try:
        yield
    except (FileNotFoundError, PermissionError, IsADirectoryError, MemoryError):
        raise
    except errors as error:
        cause = error.strerror if isinstance(error, OSError) and error.strerror else error
        raise DamagedError(" ".join(str(cause).split()).rstrip(".")[:200]) from error


@contextmanager
def reading(path: Path, what: str = "it") -> Iterator[None]:
    """Put the file's name before the errors that users can put right. Any other is our own, and passes.

    `what` is the part of `path` that is being read.
    """
    try:
        yield
    except DamagedError as error:
        raise EmasamError(f"{path}: {DamagedError(error.cause, what)}") from error
    except EmasamError as error:
        if str(error).startswith((f"{path}:", f"{path} ", f"{path}{os.sep}")):
            raise
        error.args = (f"{path}: {error}",)
        raise
    except OSError as error:
        if not error.strerror:
            raise
        raise EmasamError(f"{error.filename or path}: {error.strerror}.") from error


def why_unwritable(error: OSError) -> str:
    # Windows replaces no file that a program has open, and only says that access is denied.
    hint = " If a program has the file open, close it there." if isinstance(error, PermissionError) else ""
    return f"{error.strerror or error}.{hint}"


def make_folder(folder: Path) -> None:
    """Make `folder` and those above it, unless it is there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except FileExistsError:
        raise EmasamError(f"{folder} is a file. Choose a folder.") from None
    except OSError as error:
        raise EmasamError(f"The folder {folder} cannot be made: {error.strerror or error}.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Where to write a file that takes the place of `path` once it is whole."""
    partial = path.with_name(f".partial-{path.name}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        raise EmasamError(f"{path} cannot be written: {why_unwritable(error)}") from error
    finally:
        partial.unlink(missing_ok=True)

"""Build the archive for Extension Manager's "Install from file". It needs neither Slicer nor CMake."""

import argparse
import re
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

ROOT = Path(__file__).resolve().parents[1]
NAME = "EMASAMSegment"
SLICER_VERSIONS = ("5.10", "5.12")


def metadata() -> dict[str, str]:
    """The top CMakeLists.txt's EXTENSION_* values, under their names in an .s4ext file."""
    cmake = (ROOT / "CMakeLists.txt").read_text(encoding="utf-8")
    return {key.lower(): value for key, value in re.findall(r'set\(EXTENSION_(\w+) "(.*)"\)', cmake)}


def engine_version() -> str:
    source = (ROOT / NAME / "emasam" / "__init__.py").read_text(encoding="utf-8")
    (version,) = re.findall(r'^__version__ = "(.*)"', source, re.MULTILINE)
    return version


def module_files() -> list[str]:
    """What the module's CMakeLists.txt ships, relative to its folder."""
    folder = ROOT / NAME
    cmake = (folder / "CMakeLists.txt").read_text(encoding="utf-8")
    (patterns,) = re.findall(r"file\(GLOB_RECURSE MODULE_FILES .*\n([^)]*)\)", cmake)
    (excluded,) = re.findall(r'list\(FILTER MODULE_FILES EXCLUDE REGEX "(.*)"\)', cmake)
    found = (
        file
        for pattern in map(Path, patterns.split())
        for file in (folder / pattern.parent).rglob(pattern.name)
    )
    names = {file.relative_to(folder).as_posix() for file in found if file.is_file()}
    return sorted(name for name in names if not re.search(excluded, name))


def build(archive: Path, macos_revision: int | None = None) -> None:
    top = f"{NAME}/Slicer.app/Contents/Extensions-{macos_revision}/{NAME}" if macos_revision else NAME
    # Extensions Manager shows `scmrevision` as the version.
    fields = {"scm": "local", "scmrevision": engine_version(), "enabled": "1"} | metadata()
    description = "".join(f"{key} {value}\n" for key, value in fields.items() if value)
    archive.parent.mkdir(parents=True, exist_ok=True)
    with ZipFile(archive, "w", ZIP_DEFLATED) as contents:
        # Slicer looks only in the folders that carry its own minor version.
        for version in SLICER_VERSIONS:
            contents.writestr(f"{top}/share/Slicer-{version}/{NAME}.s4ext", description)
            contents.write(ROOT / "LICENSE", f"{top}/share/Slicer-{version}/LICENSE")
            for name in module_files():
                place = f"{top}/lib/Slicer-{version}/qt-scripted-modules/{name}"
                contents.write(
                    ROOT / NAME / name, place, ZIP_STORED if name.endswith(".safetensors") else None
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.zip")
    parser.add_argument(
        "--macos",
        type=int,
        metavar="REVISION",
        help="build for macOS: the number that slicer.app.revision shows",
    )
    options = parser.parse_args()
    build(options.out, options.macos)
    print(f"{options.out} is for Slicer {' and '.join(SLICER_VERSIONS)}.")


if __name__ == "__main__":
    main()

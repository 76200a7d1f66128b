"""Write the reference pages from the code's docstrings and help, and build the manual as a site in site/."""

import argparse
import subprocess
import sys
import warnings
from pathlib import Path

from reference_commands import commands_page
from reference_python import python_page

ROOT = Path(__file__).resolve().parents[1]
MADE = "<!-- Utilities/manual.py writes this page. Change the code's {}, and run it. -->\n\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--check", action="store_true", help="fail if a reference page is out of date or incomplete"
    )
    options = parser.parse_args()
    if options.check:
        warnings.filterwarnings("error", module="reference_python")
    for name, text in {
        "commands.md": MADE.format("help texts") + commands_page(),
        "python-api.md": MADE.format("docstrings") + python_page(ROOT / "EMASAMSegment"),
    }.items():
        page = ROOT / "docs" / name
        if not options.check:
            page.write_text(text, encoding="utf-8", newline="\n")
        elif page.read_text(encoding="utf-8") != text:
            sys.exit(f"docs/{name} is out of date. Run Utilities/manual.py, and commit it.")
    sys.exit(
        subprocess.run(
            [sys.executable, "-m", "mkdocs", "build", "--strict"], cwd=ROOT, check=False
        ).returncode
    )


if __name__ == "__main__":
    main()

"""Where the course's notebooks are, and a student's own copy of them."""

import shutil
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
# A wheel carries the notebooks inside the package. In a clone they lie beside it.
NOTEBOOKS = (PACKAGE if (PACKAGE / "notebooks").is_dir() else PACKAGE.parent) / "notebooks"


def copyCourse(folder: Path) -> tuple[list[Path], list[Path]]:
    """Copy the lessons and blank assignments. Return what was copied, and what was there before."""
    copied, kept = [], []
    for source in sorted([*NOTEBOOKS.glob("*.ipynb"), *NOTEBOOKS.glob("assignments/*.ipynb")]):
        name = source.relative_to(NOTEBOOKS)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        try:
            with source.open("rb") as original, (folder / name).open("xb") as copy:
                shutil.copyfileobj(original, copy)
            copied.append(name)
        except FileExistsError:
            kept.append(name)
    return copied, kept

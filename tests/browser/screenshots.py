"""Photograph lessons in JupyterLab: `python -m tests.browser.screenshots 02 --out FOLDER`."""

import argparse
import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image

from tests.browser.lab import openLab

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
SCROLLER = "document.querySelector('.jp-NotebookPanel:not(.lm-mod-hidden) .jp-WindowedPanel-outer')"


def photograph(lab, stem):
    lab.page.evaluate("document.querySelectorAll('.jp-Cell details').forEach(d => d.open = true)")
    lab.page.wait_for_timeout(2500)
    height, step = lab.page.evaluate(f"[{SCROLLER}.scrollHeight, {SCROLLER}.clientHeight - 60]")
    pages = []
    for top in range(0, height - 60, step):
        lab.page.evaluate(f"{SCROLLER}.scrollTop = {top}")
        picture = lab.page.locator(
            ".jp-NotebookPanel:not(.lm-mod-hidden) .jp-Notebook"
        ).screenshot()
        pages.append(Image.open(io.BytesIO(picture)))
    for number in range(0, len(pages), 2):  # Two pages to a picture.
        sheet = Image.new("RGB", (2 * pages[0].width, pages[0].height), "grey")
        for side, page in enumerate(pages[number : number + 2]):
            sheet.paste(page, (side * page.width, 0))
        sheet.save(f"{stem}_{number // 2}.png")
    print(f"{stem}_0.png to _{number // 2}.png", *lab.findProblems(), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", help="the start of a notebook's name")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument(
        "--run", action="store_true", help="Run All first, so that widgets are live"
    )
    parser.add_argument("--dark", action="store_true")
    parser.add_argument("--notebooks", type=Path, default=NOTEBOOKS, metavar="FOLDER")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    paths = [
        path for name in options.names for path in sorted(options.notebooks.rglob(f"{name}*.ipynb"))
    ]
    with tempfile.TemporaryDirectory() as folder, openLab(folder, options.dark) as lab:
        for path in paths:
            shutil.copy(path, folder)
            lab.open(path.name)
            if options.run:
                lab.runAll()
            photograph(lab, options.out / path.stem)
            lab.close()


if __name__ == "__main__":
    main()

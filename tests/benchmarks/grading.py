"""Time and memory of `nnlib grade` on made-up classes: `python -m tests.benchmarks.grading`."""

import argparse
import random
import subprocess
import sys
import tempfile
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import psutil

from nnlib.course import makePersonalDrill
from nnlib.course.drills.solution import writeSolution
from tests.teaching.submissions import Notebook, findWrongAnswers, readTable


def makeSubmission(number):
    """A student with an id of their own, some wrong answers, and the score that this deserves."""
    notebook, chance = Notebook(), random.Random(number)
    notebook.replace("student-id", "answer-key", f"s{number}")
    drill = makePersonalDrill(1, f"s{number}", "A1")
    notebook.find("personal").source = writeSolution(drill, "PersonalA1")
    wrongs, score = findWrongAnswers(notebook.assignment), 0
    for question in notebook.assignment.automatic:
        if number % 100 == 99 and question.name == "train":
            notebook.append("train", "def fitLinear(X, T, loss):\n    while True: pass")
        elif chance.random() < 0.3:
            wrong = chance.choice(wrongs[question.name])
            notebook.append(question.name, wrong.source)
            score += wrong.metadata["earns"]
        else:
            score += question.points
    return notebook.toBytes(), score


def measure(folder):
    """Seconds, and the peak megabytes of the grader alone and with its workers."""
    command = [
        sys.executable,
        "-m",
        "nnlib",
        "grade",
        "A1",
        "class.zip",
        "--out",
        "out",
        "--jobs",
        "2",
    ]
    start, own, whole = time.perf_counter(), 0, 0
    grader = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while grader.poll() is None:
        with suppress(psutil.Error):
            sizes = [each.memory_info().rss for each in [grader, *grader.children(recursive=True)]]
            own, whole = max(own, sizes[0]), max(whole, sum(sizes))
        time.sleep(0.25)
    assert grader.returncode == 0
    return time.perf_counter() - start, own / 1e6, whole / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[30, 300])
    print("| Students | Time | Grader | With its workers | Right scores | Again, unchanged |")
    for size in parser.parse_args().sizes:
        with tempfile.TemporaryDirectory() as folder:
            expected = {}
            with zipfile.ZipFile(Path(folder, "class.zip"), "w", zipfile.ZIP_DEFLATED) as archive:
                for number in range(size):
                    content, expected[f"student_{number}"] = makeSubmission(number)
                    archive.writestr(f"student_{number}_{9000 + number}_A1.ipynb", content)
            seconds, own, whole = measure(folder)
            rows = readTable(Path(folder, "out", "grades.csv"))
            right = sum(rows[name]["score"] == f"{score:g}" for name, score in expected.items())
            print(
                f"| {size} | {seconds:.0f} s | {own:.0f} MB | {whole:.0f} MB | {right} "
                f"| {measure(folder)[0]:.0f} s |",
                flush=True,
            )


if __name__ == "__main__":
    main()

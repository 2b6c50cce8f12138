"""Includes point one way: to folders higher in the table of docs/architecture.md."""

import graphlib
import re

import pytest
from support import ROOT

TABLE = (ROOT / "docs/architecture.md").read_text()
ORDER = re.findall(r"^\| `(include/vecbench|src/\w+|plugins)` \|", TABLE, re.MULTILINE)
SEARCHED = "include", "src", "plugins"


def read_includes():
    """Each source file, and the project's files that it includes."""
    files = [p for top in SEARCHED for p in (ROOT / top).rglob("*.[ch]*") if p.suffix != ".cmake"]

    def resolve(file):
        text = file.read_text()
        for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.MULTILINE):
            places = [folder / name for folder in [file.parent, *map(ROOT.joinpath, SEARCHED)]]
            yield from [place.resolve() for place in places if place.is_file()][:1]

    def name(path):
        return path.relative_to(ROOT).as_posix()

    return {name(file): [name(included) for included in resolve(file)] for file in files}


def rank(file):
    ranks = [i for i, folder in enumerate(ORDER) if file.startswith(folder + "/")]
    assert ranks, f"the folder of {file} has no row in docs/architecture.md"
    return ranks[0]


def check(includes):
    ranks = {file: rank(file) for file in includes}
    upward = [(a, b) for a in includes for b in includes[a] if ranks[b] > ranks[a]]
    assert not upward, "\n".join(f"{a} includes {b}" for a, b in upward)
    graphlib.TopologicalSorter(includes).prepare()


def test_no_include_points_upward_or_round():
    check(read_includes())


@pytest.mark.parametrize(
    "file, planted, error",
    [
        ("src/base/error.c", "src/kernels/kernels.h", AssertionError),
        ("include/vecbench/error.h", "src/base/clock.h", AssertionError),
        ("src/cli/command.h", "src/cli/commands.h", graphlib.CycleError),
        ("src/unlisted/new.c", "src/base/error.h", AssertionError),
    ],
)
def test_a_planted_include_is_caught(file, planted, error):
    with pytest.raises(error):
        check({**read_includes(), file: [planted]})

"""The manual's pages, and the code that they show."""

import re
import shlex

from support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.S | re.M)


def blocks(page, language):
    return [code for named, code in FENCE.findall(page.read_text()) if named == language]


def prose(page):
    return FENCE.sub("", page.read_text())


def commands(page):
    """Each command of the page's sh blocks, on one line and without its comment."""
    pending = ""
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        pending += re.sub(r"(^|\s)#.*", "", line)
        try:
            if shlex.split(pending):
                yield re.sub(r"\s+", " ", pending).strip()
            pending = ""
        except ValueError:  # a quotation goes on in the next line
            pass
    assert not pending, f"{page.name} leaves a quotation open"

"""What the pages name must exist: links, scripts, commands and flags."""

import functools
import re

import pytest
from manual import PAGES, commands, prose
from support import ROOT, run, vecbench

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def links(page):
    return re.findall(r"\]\(([^)\s]+)\)", prose(page))


def anchors(page):
    """As GitHub names them."""
    titles = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@each_page
def test_links_lead_somewhere(page):
    for link in links(page):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link


def test_the_readme_leads_to_every_page():
    assert {ROOT / link for link in links(PAGES[0])} >= set(PAGES[1:])


def test_the_command_reference_is_the_help():
    written = (ROOT / "docs/commands.md").read_text()
    assert written == run(ROOT / "scripts/list-commands").stdout, "run scripts/list-commands"


@functools.cache
def offers(*words):
    return [line.split("\t")[0] for line in vecbench("complete", *words).stdout.splitlines()]


def check_call(words):
    name = []
    while words and offers(*name, "") and re.fullmatch(r"[a-z][a-z-]*", words[0]):
        assert words[0] in offers(*name, "")
        name.append(words.pop(0))
    flags = {word.split("=")[0] for word in words if re.match(r"--?[a-z]", word)}
    assert flags <= flags_of(*name)


@functools.cache
def flags_of(*name):
    text = vecbench(*name, "--help", status=None).stdout
    listed = re.findall(r"^  (?:(-\w), )?(-[\w-]+)", text, re.M)
    aliases = re.findall(r"--\w+", "".join(re.findall("also as flags: .*", text)))
    return {"--help", *aliases}.union(*listed)


@each_page
def test_commands_flags_and_scripts_exist(page):
    for text in [*commands(page), *re.findall(r"`([^`]+)`", prose(page))]:
        for call in re.findall(r'(?:^|[ /])vecbench"? ([^&|;)]+)', text):
            check_call([word.strip("[]") for word in call.split()])
        for path in re.findall(r"(?:^| )((?:scripts|bench|experiments)/[a-z][\w./-]*)", text):
            assert (ROOT / path).exists(), text


@pytest.mark.parametrize("call", ["trooth a b", "data infos a", "truth a b --metrics l2"])
def test_a_wrong_call_is_caught(call):
    with pytest.raises(AssertionError):
        check_call(call.split())

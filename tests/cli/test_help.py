"""--help, the man pages and completion, for every command that the first lists."""

import os
import pty
import re
import select
import shutil
import subprocess

import pytest
from support import BUILD, ROOT, VECBENCH, run, vecbench

PAGES = BUILD / "share/man/man1"


@pytest.fixture(scope="module")
def flags():
    """Each command's flags, as its --help gives them."""
    names = re.findall(r"^  (\S+(?: \S+)?)  ", vecbench("--help").stdout, re.MULTILINE)
    assert {"truth", "data info", "suite index"} <= set(names)
    helps = {name: vecbench(*name.split(), "--help", status=None).stdout for name in names}
    return {name: re.findall(r"^  (?:-\w, )?(-[\w-]+)", helps[name], re.M) for name in names}


def offers(*words):
    return [line.split("\t")[0] for line in vecbench("complete", *words).stdout.splitlines()]


@pytest.mark.parametrize("words", [["truth"], ["data"], ["data", "info"]])
def test_help_takes_a_command(words):
    assert vecbench("help", *words).stdout == vecbench(*words, "--help").stdout


def test_completion_offers_every_command_and_flag(flags):
    assert offers("") == list(dict.fromkeys(name.split()[0] for name in flags))
    for name, listed in flags.items():
        *group, last = name.split()
        assert last in offers(*group, last[:2])
        assert [flag for flag in offers(*name.split(), "-") if flag != "--help"] == listed


def test_completion_offers_values_and_leaves_files_to_the_shell():
    assert offers("truth", "a", "--metric", "l") == ["l2", "l1"]
    assert offers("bench", "--engine", "fl") == ["flat", "flat-int8"]
    for words in [("truth", ""), ("truth", "-o", "-"), ("nonsense", ""), ("bench", "--json", "")]:
        assert offers(*words) == []


@pytest.mark.peers
def test_man_shows_every_command_and_flag(flags):
    def show(page):
        result = run("man", "--warnings", "-l", PAGES / f"{page}.1", env={"MANWIDTH": "300"})
        assert result.stderr == ""
        return result.stdout

    overview = show("vecbench")
    for name, listed in flags.items():
        page = "vecbench-" + name.replace(" ", "-")
        assert f"{page}(1)" in overview
        assert re.findall(r"^ {7}(?:-\w, )?(-[\w-]+)", show(page), re.MULTILINE) == listed
    assert "usage: subset <src> <dst> <n>" in show("vecbench-suite-subset")


COMPLETION = ROOT / "packaging/completion"
SHELLS = {
    "bash": ("--norc", f"source {COMPLETION}/vecbench.bash"),
    "zsh": ("-f", f"fpath=({COMPLETION} $fpath); autoload compinit; compinit -uD; bindkey -e"),
}


@pytest.mark.peers
@pytest.mark.parametrize("shell", SHELLS)
def test_the_tab_key_in_a_real_shell(tmp_path, shell):
    (tmp_path / "base.fvecs").touch()
    no_startup_files, setup = SHELLS[shell]
    env = {"PATH": f"{VECBENCH.parent}:/usr/bin:/bin", "HOME": tmp_path, "TERM": "xterm"}
    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    command = ["setsid", "--ctty", shutil.which(shell), no_startup_files, "-i"]
    process = subprocess.Popen(command, env=env, cwd=tmp_path, **streams)

    def finished(keys):
        """Types the keys, and then has the shell print the line in place of running it."""
        os.write(keyboard, f"{keys}\x01echo $((1+1))@ \x05 @$((1+2))\n".encode())
        seen = ""
        while not (found := re.search(r"2@ (.*) @3", seen)):
            assert select.select([keyboard], [], [], 60)[0], seen
            seen += os.read(keyboard, 4096).decode(errors="replace")
        return found[1]

    try:
        os.write(keyboard, f"{setup}\n".encode())
        for keys, line in {
            "vecbench dat\tconv\t": "vecbench data convert",
            "vecbench truth ba\t--metr\tcos\t": "vecbench truth base.fvecs --metric cosine",
            "vecbench truth --metric=ham\t": "vecbench truth --metric=hamming",
        }.items():
            assert finished(keys) == line
    finally:
        process.kill()
        process.wait()
        os.close(keyboard)
        os.close(terminal)

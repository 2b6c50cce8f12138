import sqlite3

import pytest
from report.made_up import save
from support import vecbench


@pytest.fixture
def export(tmp_path):
    """Turns records into a report with the given suffix, and returns its path."""

    def write(records, suffix, *flags):
        output = tmp_path / f"report{suffix}"
        vecbench("report", save(tmp_path / "results.jsonl", records), "-o", output, *flags)
        return output

    return write


@pytest.fixture
def findings(export):
    """The findings under one topic, as rows with a headline, detail, context and caveats."""

    def find(records, topic):
        database = sqlite3.connect(export(records, ".sqlite"))
        database.row_factory = sqlite3.Row
        return database.execute(
            "SELECT * FROM findings WHERE topic LIKE ?", [topic + "%"]
        ).fetchall()

    return find

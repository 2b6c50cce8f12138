"""The pgvector engine, on a real PostgreSQL."""

import json
import os
import pwd
import signal
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from engine_cases import Data
from servers import (
    ALL,
    SYSTEMS,
    endless_case,
    free_port,
    is_tidy,
    processes_in,
    record_of,
    wait_for,
)
from support import run
from vectors import save

pytestmark = pytest.mark.peers
SERVICE = "--layer", "service"
PASSWORD = "hunter2-sesame"


class Server:
    """Someone else's server, with a table of theirs, and pgvector off the search path."""

    def __init__(self, programs, port):
        self.programs, self.port = programs, port
        self.address = f"postgresql://me:{PASSWORD}@127.0.0.1:{port}/postgres"
        self.setting = f"connection={self.address}"

    def ask(self, query):
        return run(self.programs / "psql", "-XAtc", query, self.address).stdout.split()

    def contents(self):
        mine = "SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace"
        return self.ask(mine), self.ask("TABLE vecbench_rows")

    def searcher(self):
        searching = "application_name LIKE 'vecbench%' AND query LIKE '%PREPARE nearest%'"
        return wait_for(lambda: self.ask(f"SELECT pid FROM pg_stat_activity WHERE {searching}"))[0]


@pytest.fixture(scope="module")
def running():
    installs = SYSTEMS / "postgres/bin", *sorted(Path("/usr/lib/postgresql").glob("*/bin"))[::-1]
    programs = next(folder for folder in installs if folder.exists()).resolve()
    server = Server(programs, free_port())
    with tempfile.TemporaryDirectory() as folder:
        who = {"cwd": folder}
        if os.geteuid() == 0:
            who["user"] = pwd.getpwnam("nobody").pw_uid
            os.chown(folder, who["user"], -1)
        Path(folder, "password").write_text(PASSWORD)
        flags = "-Ddata -Ume --pwfile=password --auth=scram-sha-256 --no-sync --no-locale"
        run(programs / "initdb", *flags.split(), **who)
        flags = f"-Ddata -F -h127.0.0.1 -p{server.port} --unix_socket_directories="
        with subprocess.Popen([programs / "postgres", *flags.split()], **who) as process:
            try:
                ready = programs / "pg_isready", "-d", server.address
                wait_for(lambda: run(*ready, status=None).returncode == 0)
                server.ask('CREATE SCHEMA "Add ons"; CREATE EXTENSION vector SCHEMA "Add ons"')
                server.ask("CREATE TABLE vecbench_rows AS SELECT 'precious'")
                server.ask("CREATE DATABASE plain")
                yield server
            finally:
                process.send_signal(signal.SIGINT)


@pytest.fixture
def server(running):
    yield running
    wait_for(lambda: running.contents() == (["vecbench_rows"], ["precious"]), 30)


@pytest.mark.parametrize("metric", ["l2", "ip", "cosine", "l1"])
def test_exact_search_is_exact(data, server, metric):
    settings = [server.setting, "index=exact"]
    record = data.bench("pgvector", *SERVICE, *data.filter_flags, metric=metric, settings=settings)
    assert record["exact"] and record["summary"]["recall"] >= ALL
    assert "bucket = 0" in record["engine_info"]["plan"]


@pytest.mark.parametrize(
    "index, metric, effort",
    [("hnsw", "ip", "ef_search"), ("hnsw", "l1", "ef_search"), ("ivfflat", "cosine", "probes")],
)
def test_an_index_is_used_and_tuned(data, server, index, metric, effort):
    settings = [server.setting, f"index={index}", "lists=20", "m=6"]
    flags = *SERVICE, "--recall", 0.9, "--threads", 3
    record = data.bench("pgvector", *flags, metric=metric, settings=settings)
    assert 0.9 <= record["summary"]["recall"] < 1
    assert record["params"][effort] == record["tuning"]["value"] > 1
    assert f"Index Scan using items_{index}" in record["engine_info"]["plan"]


def test_a_plan_without_the_index_fails_the_case(data, server):
    server.ask("""
        CREATE FUNCTION spoil() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
            UPDATE pg_index SET indisvalid = false WHERE indexrelid::regclass::text LIKE '%ivfflat';
        END $$;
        CREATE EVENT TRIGGER spoil ON ddl_command_end EXECUTE FUNCTION spoil()""")
    try:
        told = data.refusal("pgvector", [server.setting, "index=ivfflat"], *SERVICE)
    finally:
        server.ask("DROP FUNCTION spoil CASCADE")
    assert "the query plan does not use the index" in told and "Seq Scan" in told


def test_probing_every_list_finds_everything(data, server):
    settings = [server.setting, "index=ivfflat", "lists=20"]
    few, every = (
        data.bench("pgvector", *SERVICE, settings=[*settings, f"probes={probes}"])["summary"]
        for probes in (1, 20)
    )
    assert few["recall"] < 0.7 and every["recall"] >= ALL


def test_a_filtered_search_goes_on_until_it_has_k_rows(data, server):
    flags = *SERVICE, "--filter", "uniform:0.02"
    on, off = (
        data.bench("pgvector", *flags, settings=[server.setting, f"iterative_scan={switch}"])
        for switch in ("on", "off")
    )
    assert on["summary"]["recall"] > 0.9 and off["summary"]["recall"] < 0.2


def test_the_widest_rows(server, tmp_path):
    rows = np.random.default_rng(1).normal(size=(40, 2004)).astype(np.float32)
    for dim, index, status in (2000, "hnsw", "ok"), (2004, "exact", "ok"), (2004, "hnsw", "un"):
        save(tmp_path / "base.fbin", rows[:30, :dim])
        save(tmp_path / "query.fbin", rows[30:, :dim])
        data = Data(rows[:30], rows[30:], None, tmp_path)
        settings = [server.setting, f"index={index}"]
        record = data.bench("pgvector", *SERVICE, settings=settings, status=None)
        assert record["status"].startswith(status), record
    assert "at most 2000 dimensions, not 2004" in record["reason"]


@pytest.mark.parametrize("index, least", [("exact", ALL), ("hnsw", 0.9)])
def test_its_own_server_takes_writes_and_restarts(data, index, least):
    flags = *SERVICE, "--change", 100, "--write-rate", 20, "--restart", "--time", 1
    elsewhere = {"PGPORT": "1", "PGUSER": "other", "PGOPTIONS": "-c no_such_setting=1"}
    record = data.bench("pgvector", *flags, settings=[f"index={index}"], env=elsewhere)
    assert record["engine_info"]["version"].startswith("pgvector 0.")
    assert record["build"]["index_bytes"] > data.rows.nbytes
    assert record["lifecycle"]["recall_after_writes"] >= least
    assert record["lifecycle"]["recall_after_restart"] >= least


@pytest.mark.parametrize(
    "settings, complaint",
    [
        (
            ["connection=postgresql://me:{secret}x@127.0.0.1:{port}/postgres"],
            "authentication failed",
        ),
        (["connection=host=127.0.0.1 port={closed} password={secret}"], "Connection refused"),
        (["connection=postgresql://me:{secret}@127.0.0.1:{port}/plain"], "CREATE EXTENSION vector"),
        (["connection=host=127.0.0.1 pasword {port}"], "connection is neither"),
        (["connection=postgresql://me:{secret}%zz@127.0.0.1:{port}/"], "connection is neither"),
        (["postgres=/nowhere"], "there is no initdb in /nowhere"),
        (["m=40"], "ef_construction must be at least twice m"),
        (["index=hnws"], "hnsw"),
    ],
)
def test_refusals(data, server, settings, complaint):
    known = {"secret": PASSWORD, "port": server.port, "closed": free_port()}
    told = data.refusal("pgvector", [setting.format(**known) for setting in settings], *SERVICE)
    assert complaint in told and PASSWORD not in told


def test_the_password_stays_out_of_the_record(data, server):
    result = data.run("pgvector", *SERVICE, "--change", 5, settings=[server.setting, "index=exact"])
    assert json.loads(result.stdout)["lifecycle"]["recall_after_writes"] >= ALL
    assert PASSWORD not in result.stdout + result.stderr


def test_a_killed_run_leaves_no_table(data, server):
    with endless_case(data, "pgvector", "--set", server.setting):
        server.searcher()
        assert len(server.contents()[0]) > 1


def test_a_session_that_is_ended_fails_the_case(data, server):
    with endless_case(data, "pgvector", "--set", server.setting) as case:
        server.ask(f"SELECT pg_terminate_backend({server.searcher()})")
        record = record_of(case)
    assert record["status"] == "failed" and "connection" in record["reason"]


def own_server(scratch):
    """Its processes, the first one first, once a client has joined the building session."""

    def with_a_client():
        found = processes_in(scratch)
        return sum("vecbench postgres 127.0.0.1" in line for line in found.values()) > 1 and found

    found = wait_for(with_a_client)
    return sorted(found, key=lambda pid: "-Ddata" not in found[pid])


def test_a_server_that_dies_fails_the_case(data, scratch):
    with endless_case(data, "pgvector") as case:
        os.kill(own_server(scratch)[0], signal.SIGKILL)
        record = record_of(case)
    assert record["status"] == "failed" and "killed by signal 9" in record["reason"]


def test_a_server_that_stalls_fails_the_case(data, scratch):
    with endless_case(data, "pgvector", "--set", "request_timeout=1") as case:
        for pid in own_server(scratch):
            os.kill(pid, signal.SIGSTOP)
        record = record_of(case)
    assert record["status"] in ("failed", "timeout")
    assert "timeout expired" in record["reason"] or "no answer within" in record["reason"]


def test_a_killed_run_leaves_no_server(data, scratch):
    with endless_case(data, "pgvector"):
        own_server(scratch)
    wait_for(lambda: is_tidy(scratch), 30)

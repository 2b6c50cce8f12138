"""TAU-2's adapter and the import of its results. The files are made up, after its data model."""

import json
import math
import random
import sys
from pathlib import Path

import jsonschema
import pytest
from layers.servers import Server
from support import ROOT, VECBENCH, run, vecbench

SCHEMA = json.loads((ROOT / "docs/records.schema.json").read_text())


def simulation(task, reward, opening="Hello", ending="user_stop", cost=0.25):
    call = {"id": "c", "name": f"tool_{task}", "arguments": {"order": "#1"}}
    usage = {"prompt_tokens": 100, "completion_tokens": 7}
    return {
        "task_id": task,
        "duration": 2.5,
        "termination_reason": ending,
        "agent_cost": cost,
        "user_cost": 9,
        "reward_info": None if reward is None else {"reward": reward},
        "messages": [
            {
                "role": "assistant",
                "content": "Hi! How can I help?",
                "usage": None,
                "raw_data": None,
            },
            {"role": "user", "content": opening, "usage": usage},
            {"role": "assistant", "content": None, "tool_calls": [call], "usage": usage},
            {"role": "tool", "content": "another customer's address"},
        ],
    }


def save(path, simulations, trials=1, agent="llm_agent", llm="gpt-4.1", tasks=None, **info):
    info |= {
        "num_trials": trials,
        "agent_info": {"implementation": agent, "llm": llm, "llm_args": {"api_key": "sk-secret"}},
        "user_info": {"implementation": "user_simulator", "llm": "gpt-4.1"},
        "environment_info": {"domain_name": "retail"},
    }
    tasks = [{"id": task} for task in tasks or dict.fromkeys(run["task_id"] for run in simulations)]
    path.write_text(
        json.dumps({"info": info, "tasks": tasks, "simulations": simulations}, indent=2)
    )
    return path


def imported(folder, *files):
    vecbench("agent", *files, "-o", folder)
    text = (folder / "results.jsonl").read_text()
    assert "sk-secret" not in text
    records = [json.loads(line) for line in text.splitlines()]
    for record in records:
        jsonschema.validate(record, SCHEMA)
    return [record for record in records if record["record"] == "agent"]


def test_pass_k_and_the_pairing_follow_their_definitions(tmp_path):
    chance, wins, files = random.Random(4), {}, []
    for agent, share in (("other", 0.8), ("llm_agent", 0.5)):
        tries = [(f"t{task}", chance.random() < share) for task in range(12) for _ in range(4)]
        chance.shuffle(tries)
        wins[agent] = [sum(won for id, won in tries if id == f"t{task}") for task in range(12)]
        runs = [simulation(task, 0.9999995 if won else 0.99) for task, won in tries]
        files.append(save(tmp_path / f"{agent}.json", runs, trials=4, agent=agent))
    other, none = imported(tmp_path, *files)
    assert (other["label"], none["label"]) == ("other", "no memory")
    for record, won in zip((other, none), wins.values(), strict=True):
        expected = [sum(math.comb(n, k) for n in won) / math.comb(4, k) / 12 for k in (1, 2, 3, 4)]
        summary = record["summary"]
        assert summary["pass_k"] == pytest.approx(expected) and summary["success"] == pytest.approx(
            expected[0]
        )
        assert (summary["prompt_tokens"], summary["completion_tokens"]) == (4800, 336)
        assert (summary["cost"], summary["seconds"]) == (12, 120)
    gain = (sum(wins["other"]) - sum(wins["llm_agent"])) / 48
    assert other["against_no_memory"]["difference"] == pytest.approx(gain)
    assert other["against_no_memory"]["pairs"] == 12 and "against_no_memory" not in none


def test_runs_that_broke_or_never_ran_are_failures(tmp_path):
    runs = [
        simulation("a", 1, cost=0),
        simulation("a", 0, ending="infrastructure_error", cost=None),
    ]
    runs += [simulation("b", 0, ending="max_steps", cost=0), simulation("b", None, cost=0)]
    (record,) = imported(tmp_path, save(tmp_path / "r.json", runs, trials=2, tasks="abc"))
    summary = record["summary"]
    assert (summary["tasks"], summary["scored"], summary["failures"]) == (6, 2, 4)
    assert (summary["success"], summary["pass_k"], summary["cost"]) == (0.5, [0.5], None)


def test_only_runs_of_the_same_tasks_and_models_are_paired(tmp_path):
    one, two = [simulation("a", 1)], [simulation("b", 1)]
    files = [
        save(tmp_path / "0.json", one, retrieval_config="no_knowledge"),
        save(tmp_path / "1.json", one, retrieval_config="bm25"),
        save(tmp_path / "2.json", one, retrieval_config="bm25"),
        save(tmp_path / "3.json", one, retrieval_config="bm25", llm="another"),
        save(tmp_path / "4.json", two, retrieval_config="bm25"),
    ]
    records = imported(tmp_path, *files)
    assert ["against_no_memory" in record for record in records] == [
        False,
        True,
        True,
        False,
        False,
    ]
    assert len({record["id"] for record in records}) == 5


@pytest.mark.parametrize(
    "runs, cause",
    [
        ([], "no 'simulations'"),
        ([simulation("z", 1)], "not among the file's 'tasks'"),
        ([simulation("a", "high")], "'reward'"),
    ],
)
def test_a_bad_file_is_named(tmp_path, runs, cause):
    path = save(tmp_path / "r.json", runs, tasks="a")
    message = vecbench("agent", path, "-o", tmp_path / "out", status=1).stderr
    assert "r.json: line" in message and cause in message and not (tmp_path / "out").exists()


def test_joined_files_are_refused(tmp_path):
    path = save(tmp_path / "r.json", [simulation("a", 1)])
    path.write_text(path.read_text() * 2)
    assert "one run only" in vecbench("agent", path, "-o", tmp_path, status=1).stderr


def adapter(*arguments, **options):
    script = ROOT / "python/vecbench/tau2_agent.py"
    env = {"PYTHONPATH": str(Path(__file__).parent / "stand_in"), "VECBENCH_TOKEN": "a-token"}
    return run(sys.executable, script, "--vecbench", VECBENCH, *arguments, env=env, **options)


@pytest.fixture
def server(tmp_path):
    server = Server(tmp_path / "data", "--engine=graph", env={"VECBENCH_TOKEN": "a-token"})
    yield server
    server.stop()


def test_the_adapter_recalls_solved_conversations_but_never_a_task_s_own(tmp_path, server):
    openings = ["return my\nbroken kettle", "cancel my order", "change my address", "return a lamp"]
    train = [simulation(str(i), 1, opening) for i, opening in enumerate(openings)]
    train.append(simulation("4", 0, "cancel this order now"))
    test = [simulation("9", 1, "cancel this order now"), simulation("0", 0, openings[0])]
    flags = "--experience", save(tmp_path / "train.json", train), "--server", server.url, "-k", 1
    none, out = save(tmp_path / "none.json", test), tmp_path / "graph.json"
    adapter(*flags, "--", "--tasks", none, "--save-to", out)

    for played, lesson in zip(json.loads(out.read_text())["simulations"], (1, 3), strict=True):
        first, second = (message["content"] for message in played["messages"][-2:])
        assert first == second and first.startswith("Be kind.") and first.count("tool_") == 1
        assert f'user: {openings[lesson]}\nassistant: tool_{lesson}({{"order": "#1"}})' in first
        assert "address" not in first
    headers = {"Authorization": "Bearer a-token"}
    assert server.send("/ListVikingdbCollection", headers=headers)[1]["data"] == []

    _, record = imported(tmp_path, none, out)
    assert (record["label"], record["engine"]) == ("graph (lexical, k=1)", "graph")
    assert record["adapter"]["memories"] == 4 and record["summary"]["retrieval_us"]["p50"] > 0
    assert record["against_no_memory"]["pairs"] == 2


def test_the_adapter_names_what_is_wrong(tmp_path, server):
    path = save(tmp_path / "train.json", [simulation("0", 0)])
    flags = "--experience", path, "--server", server.url
    assert "no solved conversation" in adapter(*flags, status=1).stderr
    save(path, [simulation("0", 1)])
    assert "needs --endpoint" in adapter(*flags, "--embedder=m", status=1).stderr
    path.write_text("[]")
    assert "train.json: cannot be read" in adapter(*flags, status=1).stderr

"""Filler, the ways to keep haystacks apart, and the guardrail."""

import json
import random
from types import SimpleNamespace

import jsonschema
import numpy as np
import pytest
from memory import scorers
from memory.models import DIM, SAMPLES, embed, endpoint, flags, lines, memory, refusal, save_lines
from support import BUILD, ROOT, vecbench

PLAIN = SAMPLES / "plain.jsonl"


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """Three haystacks that share some texts, and filler with copies strewn through it."""
    folder, draw = tmp_path_factory.mktemp("world"), random.Random(1)
    words = [f"w{i}" for i in range(60)]
    bags = {frozenset(draw.sample(words, 5)): None for _ in range(520)}
    texts = [" ".join(sorted(bag)) for bag in bags]
    haystacks = {"a": texts[:50], "b": texts[30:100], "c": texts[90:120] + texts[95:97]}
    memories = [
        {"haystack": name, "id": f"{name}{i}", "text": text}
        for name, own in haystacks.items()
        for i, text in enumerate(own)
    ]
    questions = [
        {"haystack": m["haystack"], "id": f"q{m['id']}", "question": m["text"][:7], "answer": "x"}
        | {"evidence": [m["id"]]}
        for m in memories[::2]
    ]
    filler, given = texts[120:], []
    for i, text in enumerate(filler):
        same_vector = " ".join(reversed(text.split()))
        given += [text] + [[text, same_vector, texts[i % 120]][i % 3]] * (i % 10 == 0)
    (folder / "filler.txt").write_text("\n".join(given) + "\n")
    np.save(folder / "filler.npy", np.array([embed(text) for text in given], np.float16))
    with endpoint(lambda prompt: prompt.split("\n\n")[1]) as server:
        yield SimpleNamespace(
            dataset=save_lines(folder / "data.jsonl", questions + memories),
            texts=("--filler", folder / "filler.txt"),
            vectors=("--filler-vectors", folder / "filler.npy"),
            haystacks=haystacks,
            questions=questions,
            filler=filler,
            server=server,
            models=flags(server),
        )


def nearest(world, size):
    for question in world.questions:
        name = question["haystack"]
        ids = [f"{name}{i}" for i in range(len(world.haystacks[name]))]
        ids += [f"filler{i}_1" for i in range(size)]
        vectors = [embed(text) for text in world.haystacks[name] + world.filler[:size]]
        yield [ids[row] for row in scorers.rank(vectors, embed(question["question"]))[:10]]


def retrieved(folder, record):
    return [line["retrieved"] for line in lines(folder, record)]


@pytest.mark.parametrize("source", ["texts", "vectors", "texts vectors"])
def test_each_question_searches_its_haystack_and_distinct_filler(world, tmp_path, source):
    filler = [word for kind in source.split() for word in getattr(world, kind)]
    records = memory(world.dataset, tmp_path, *world.models, *filler, "--grow=400,55")
    for record, size in zip(records, (0, 55, 400), strict=True):
        assert retrieved(tmp_path, record) == list(nearest(world, size))
    assert records[2]["filler"]["copies_skipped"] == 40
    assert records[2]["memories"] - records[0]["memories"] == pytest.approx(400)
    assert records[0]["summary"]["recall_all"] > records[2]["summary"]["recall_all"] > 0
    told = refusal(world.dataset, tmp_path / "more", *world.models, *filler, "--grow=401")
    assert "runs out after 400 distinct passages (and 40 copies)" in told


def test_every_layer_and_isolation_finds_the_same(world, tmp_path):
    engines = {
        "flat isolation=rebuild": "rebuild",
        "flat layer=collection": "rebuild",
        "flat layer=collection isolation=writes": "writes",
        "flat layer=service": "rebuild",
    }
    chosen = *world.models, *world.vectors, "--grow=300", *(f"--engine={e}" for e in engines)
    records = memory(world.dataset, tmp_path, *chosen)[5:]
    assert {r["label"]: r["isolation"] for r in records} == {"flat": "filter", **engines}
    assert [r["build"]["count"] for r in records] == [1, 3, 3, 1, 3]
    expected = list(nearest(world, 300))
    for record in records:
        assert retrieved(tmp_path, record) == expected


def test_the_reader_sees_the_fillers_own_text(world, tmp_path):
    chosen = *flags(world.server, "reader"), *world.texts, *world.vectors, "--grow=400", "-k", 1
    record = memory(world.dataset, tmp_path, *chosen)[1]
    met = [line for line in lines(tmp_path, record) if line["retrieved"][0].startswith("filler")]
    assert len(met) > 20
    for line in met:
        assert line["answer"] == world.filler[int(line["retrieved"][0][6:-2])]


def test_conversations_as_filler(tmp_path):
    turns = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    (tmp_path / "sessions.json").write_text(json.dumps([{"session_id": "s", "session": turns}]))
    files = tmp_path / "sessions.json", SAMPLES / "longmemeval.json", SAMPLES / "filler.txt"
    told = refusal(PLAIN, tmp_path, *(f"--filler={file}" for file in files), "--grow=1M")
    assert "after 8 distinct passages" in told


def test_filler_from_a_pipe(tmp_path):
    chosen = "-o", tmp_path, "--filler=/dev/stdin", "--grow=2", "--json"
    printed = vecbench("memory", PLAIN, *chosen, input="one\r\n\r\n one \r\ntwo").stdout
    assert json.loads(printed.splitlines()[1])["filler"]["copies_skipped"] == 1


def test_vectors_of_another_model_are_refused(world, tmp_path):
    right = np.load(world.vectors[1])
    broken = np.where(np.arange(len(right))[:, None] == 7, np.nan, right)
    for vectors, message in [
        (right[:, :8], f"8 dimensions, and the embedder's {DIM}"),
        (right[:, ::-1], "row 0 has a cosine of"),
        (np.delete(right, 300, axis=0), "in another order"),
        (broken, "row 7"),
    ]:
        np.save(tmp_path / "other.npy", np.ascontiguousarray(vectors))
        chosen = *world.texts, "--filler-vectors", tmp_path / "other.npy", "--grow=350"
        assert message in refusal(world.dataset, tmp_path, *world.models, *chosen)


def test_the_guardrail_pairs_the_questions(world, tmp_path):
    chosen = *world.models, "--engine=null", "--engine=flat screen=off"
    exact, poor, equal = memory(world.dataset, tmp_path, *chosen, status=1)
    had, has = (
        np.array([line["scores"]["recall_all"] for line in lines(tmp_path, record)])
        for record in (exact, poor)
    )
    guardrail, n = poor["guardrail"], len(had)
    won, lost = ((has > had).sum() + 1) / (n + 2), ((has < had).sum() + 1) / (n + 2)
    half = 1.96 * np.sqrt((won + lost - (won - lost) ** 2) / (n + 2))
    paired = guardrail["differences"]["recall_all"]
    assert [paired["difference"], paired["low"], paired["high"]] == pytest.approx(
        [has.mean() - had.mean(), won - lost - half, won - lost + half], abs=1e-5
    )
    assert (guardrail["passed"], guardrail["fallen"]) == (False, ["recall_all"])
    changes = [(c["id"], c["lost"], c["gained"]) for c in lines(tmp_path, poor, "changes")]
    assert guardrail["evidence_changed"] == len(changes) > 10
    assert changes == [
        (q["id"], q["evidence"] * int(before), q["evidence"] * int(after))
        for q, before, after in zip(world.questions, had, has, strict=True)
        if before != after
    ]
    assert equal["guardrail"]["passed"] and equal["guardrail"]["overlap"] == 1
    assert lines(tmp_path, equal, "changes") == [] and exact["guardrail"] is None

    fall = had.mean() - has.mean()
    memory(world.dataset, tmp_path, *chosen, f"--margin={fall}")
    memory(world.dataset, tmp_path, *chosen, f"--margin={fall - 0.001}", status=1)


def test_worse_answers_fail_it_too(tmp_path):
    items = [{"id": n, "text": text} for n, text in enumerate(["rain", "my cat is Pixel"])]
    dataset = save_lines(tmp_path / "d.jsonl", [*items, {"question": "my cat", "answer": "Pixel"}])
    with endpoint(lambda prompt: "Pixel" if "Pixel" in prompt else "Not mentioned") as server:
        chosen = *flags(server, "reader"), "--engine=null", "-k", 1
        records = memory(dataset, tmp_path, *chosen, status=1)
    guardrail = records[1]["guardrail"]
    (change,) = guardrail["changes"]
    assert guardrail["fallen"] == ["f1"] and guardrail["answers_changed"] == 1
    assert (change["answer"], change["exact_answer"]) == ("Not mentioned", "Pixel")
    schema = json.loads((ROOT / "docs/records.schema.json").read_text())
    for line in (tmp_path / "results.jsonl").read_text().splitlines():
        jsonschema.validate(json.loads(line), schema)


@pytest.mark.parametrize(
    "fault, status, reason",
    [
        ("crash", "failed", "crashed while searching"),
        ("hang-in-build", "timeout", "still building the index"),
        ("ignore-filter", "wrong", "outside its haystack"),
        ("repeat", "wrong", "twice"),
    ],
)
def test_a_faulty_engine_gets_no_score_and_stops_no_other(world, tmp_path, fault, status, reason):
    engines = f"--engine='{BUILD}/tests/plugins/mock.so' fault={fault}", "--engine=flat screen=off"
    limit = "--metric=l2", "--engine-timeout=" + ("1s" if status == "timeout" else "1h")
    grown = [*world.vectors, "--grow=9"] if fault == "ignore-filter" else []
    records = memory(world.dataset, tmp_path, *world.models, *engines, *grown, *limit, status=1)
    faulty, sound = records[-2:]
    assert (faulty["status"], faulty["summary"]) == (status, None) and reason in faulty["reason"]
    assert sound["status"] == "ok" or status == "timeout"


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--grow=1K"], "--grow N goes with --filler"),
        (["--grow=100,000", "--filler=f"], "not a list of sizes"),
        (["--engine=grahp"], "graph"),
        (["--engine=graph layer=top"], "graph: "),
        (["--granularity=session"], "is for LongMemEval"),
        (["--judge=j"], "--reader MODEL is needed"),
    ],
)
def test_bad_usage(tmp_path, arguments, message):
    assert message in refusal(PLAIN, tmp_path, *arguments, status=2)

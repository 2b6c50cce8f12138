"""The model client, through `vecbench data embed`."""

import email.utils
import json
import random
import shutil
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fake_endpoint import Fault, embeddings, fake_endpoint, vector_of
from support import ROOT, vecbench

TEXTS = [f'text {i} says "é\\{"so " * (i % 5)}😀"' for i in range(50)]


@pytest.fixture
def embed(tmp_path):
    """Gives the vectors and the account of the requests, or the message if `status` is set."""

    def embed(url, texts=TEXTS, *flags, status=0, name="out", env=None, model="m"):
        source, output = tmp_path / f"{name}.txt", tmp_path / f"{name}.npy"
        source.write_text("\n".join(texts) + "\n")
        output.unlink(missing_ok=True)
        chosen = ["--endpoint", url, "--embedder", model] if url else []
        fixed = "--json", "--cache", tmp_path / "cache"
        env = {"OPENAI_API_KEY": "", **(env or {})}
        result = vecbench(
            "data", "embed", source, output, *chosen, *fixed, *flags, status=status, env=env
        )
        assert output.exists() == (status == 0)
        return result.stderr if status else (np.load(output), json.loads(result.stdout))

    return embed


def right(texts):
    return np.array([vector_of(text) for text in texts])


def sent(server):
    return [text for request in server.requests for text in request.body["input"]]


def failing_first(*faults):
    left = list(faults)
    return lambda body: left.pop(0) if left else embeddings(body["input"])


def test_only_a_loopback_host_passes_the_proxy_by(embed):
    with fake_endpoint() as server, fake_endpoint() as proxy:
        env = {"http_proxy": proxy.url.removesuffix("/v1"), "no_proxy": "", "NO_PROXY": ""}
        embed(server.url, TEXTS[:1], env=env)
        embed("http://localhost.invalid/v1", TEXTS[1:2], env=env)
    assert (sent(server), sent(proxy)) == (TEXTS[:1], TEXTS[1:2])


def test_batches_tokens_cost_and_a_free_rerun(embed):
    with fake_endpoint() as server:
        vectors, cold = embed(server.url, TEXTS, "--embedder-batch=16", "--embedder-price=2")
        again, warm = embed(server.url, TEXTS[::-1], "--embedder-price=2")
    assert np.array_equal(vectors, right(TEXTS)) and np.array_equal(again, vectors[::-1])
    assert sorted(len(request.body["input"]) for request in server.requests) == [2, 16, 16, 16]
    words = len(" ".join(TEXTS).split())
    assert cold["input_tokens"] == warm["input_tokens"] == words
    assert cold["cost"] == warm["cost"] == pytest.approx(words * 2e-6)
    assert (cold["cache_hits"], warm["cache_hits"], warm["requests"]) == (0, 50, 0)


def test_what_the_endpoint_does_not_count_is_null(embed):
    with fake_endpoint(lambda body: {"data": embeddings(body["input"])["data"]}) as server:
        for _ in ("cold", "warm"):
            account = embed(server.url, TEXTS, "--embedder-price=2")[1]
            assert account["input_tokens"] is None and account["cost"] is None


def test_each_text_is_sent_once_whatever_the_order_and_repeats(embed):
    chance, asked = random.Random(1), set()
    with fake_endpoint() as server:
        for _ in range(6):
            texts = chance.choices(TEXTS, k=20)
            vectors, _ = embed(server.url, texts, f"--embedder-batch={chance.randint(1, 9)}")
            assert np.array_equal(vectors, right(texts))
            asked.update(texts)
        assert sorted(sent(server)) == sorted(asked)
        assert embed(server.url, texts, model="other")[1]["cache_hits"] == 0


def test_long_texts_make_short_batches(embed):
    with fake_endpoint() as server:
        embed(server.url, [str(i) * 100_000 for i in range(5)])
    assert sorted(len(request.body["input"]) for request in server.requests) == [1, 2, 2]


def test_connections_are_used_and_bounded(embed):
    three_at_once, slots = threading.Barrier(3, timeout=60), threading.Semaphore(3)

    def answer(body):
        if not slots.acquire(blocking=False):
            return Fault(400, "too many")
        three_at_once.wait()
        slots.release()
        return embeddings(body["input"])

    with fake_endpoint(answer) as server:
        embed(server.url, TEXTS[:12], "--embedder-batch=1", "--connections=3")


def test_an_interrupted_run_resumes(embed):
    def answer(body):
        return Fault(400, "too long") if TEXTS[30] in body["input"] else embeddings(body["input"])

    flags = "--embedder-batch=10", "--connections=1"
    with fake_endpoint(answer) as server:
        assert "HTTP 400: too long" in embed(server.url, TEXTS, *flags, status=1)
    assert len(server.requests) == 4
    with fake_endpoint() as server:
        assert np.array_equal(embed(server.url, TEXTS, *flags)[0], right(TEXTS))
    assert sent(server) == TEXTS[30:]


def test_passing_faults_are_retried(embed):
    at_once = {"Retry-After": "0"}
    faults = [Fault(0), *(Fault(status, headers=at_once) for status in (408, 409, 429, 503))]
    with fake_endpoint(failing_first(*faults)) as server:
        vectors, account = embed(server.url)
    assert np.array_equal(vectors, right(TEXTS)) and account["retries"] == 5
    with fake_endpoint(lambda _: faults[-1]) as server:
        assert "HTTP 503" in embed(server.url, ["new"], "--retries=2", status=1)
    assert len(server.requests) == 3


def test_retry_after_is_obeyed_in_each_form(embed):
    date = int(time.time()) + 2
    forms = [
        ({"Retry-After": "1"}, lambda asked: asked + 1),
        ({"retry-after": "0.9"}, lambda asked: asked + 0.9),
        ({"retry-after-ms": "900", "Retry-After": "9999"}, lambda asked: asked + 0.9),
        ({"Retry-After": email.utils.formatdate(date, usegmt=True)}, lambda _: date),
    ]

    def check(number):
        headers, earliest = forms[number]
        with fake_endpoint(failing_first(Fault(429, headers=headers))) as server:
            embed(server.url, [f"text {number}"], name=number)
        first, second = server.requests
        assert second.time >= earliest(first.time) - 0.02

    with ThreadPoolExecutor(len(forms)) as pool:
        list(pool.map(check, range(len(forms))))


def test_a_wait_of_a_day_ends_the_run(embed):
    with fake_endpoint(lambda _: Fault(429, headers={"Retry-After": "86400"})) as server:
        assert "a wait of 86400 s" in embed(server.url, status=1)
    assert len(server.requests) == 1


def test_an_endpoint_that_is_not_up_is_not_waited_for(embed):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        assert f"{url}/embeddings: Failed to connect" in embed(
            url, TEXTS, "--retries=100", status=1
        )


def test_a_silent_endpoint_times_out(embed):
    done = threading.Event()
    with fake_endpoint(lambda _: done.wait(60) and Fault(0)) as server:
        message = embed(server.url, TEXTS, "--model-timeout=50ms", "--retries=0", status=1)
        done.set()
    assert "timed out" in message.lower() or "timeout" in message.lower()


def test_the_key_goes_to_the_endpoint_and_nowhere_else(embed, tmp_path):
    env = {"OPENAI_API_KEY": "sk-very-secret\r"}
    with fake_endpoint() as other:
        moved = Fault(307, "sk-very-secret has moved", {"Location": f"{other.url}/embeddings"})
        with fake_endpoint(failing_first(moved)) as server:
            assert "HTTP 307: *** has moved" in embed(server.url, status=1, env=env)
            assert "secret" not in str(embed(server.url, env=env)[1])
    assert not other.requests
    assert [request.key for request in server.requests] == ["Bearer sk-very-secret"] * 2
    assert not any(b"secret" in path.read_bytes() for path in tmp_path.rglob("*.*"))
    message = embed(server.url.replace("//", "//user:secret@"), status=2)
    assert "no user, password" in message and "secret" not in message


@pytest.mark.parametrize(
    "data, cause",
    [
        ([[1, 2], [1, 2, 3]], "3 dimensions, expected 2"),
        ([[1, 2]], "1 embeddings for 2 texts"),
        ([[1, 2], [1e39, 1]], "beyond float32"),
        (["AACAPw==", "AACAPw=="], "not a list of numbers"),
        ([[], []], "not a list of numbers"),
    ],
)
def test_a_wrong_reply_is_an_error_and_is_not_cached(embed, tmp_path, data, cause):
    reply = {"data": [{"index": i, "embedding": row} for i, row in enumerate(data)]}
    with fake_endpoint(lambda _: reply) as server:
        assert cause in embed(server.url, TEXTS[:2], status=1)
    assert not (tmp_path / "cache").exists()


def test_a_repeated_index_is_an_error(embed):
    with fake_endpoint(lambda _: {"data": [{"index": 1, "embedding": [1]}] * 2}) as server:
        assert "index 1 is repeated" in embed(server.url, TEXTS[:2], status=1)


def test_another_dimension_than_the_cache_has_is_an_error(embed):
    with fake_endpoint() as server:
        embed(server.url, TEXTS[:5])
        server.answer = lambda body: embeddings(body["input"], dim=9)
        assert "9 dimensions, expected 8" in embed(server.url, status=1)
        embed(server.url, TEXTS[5:])
        assert "9 dimensions, and another has 8" in embed(server.url, status=1)


def test_a_damaged_cache_costs_requests_and_never_a_wrong_vector(embed, tmp_path):
    chance = random.Random(2)
    with fake_endpoint() as server:
        embed(server.url)
        for path in sorted((tmp_path / "cache").rglob("*.*")) * 4:
            stored = bytearray(path.read_bytes())
            for _ in range(8):
                stored[chance.randrange(len(stored))] ^= 1 << chance.randrange(8)
            path.write_bytes(stored[: -chance.randint(1, 70)])
            vectors, account = embed(server.url)
            assert np.array_equal(vectors, right(TEXTS)) and 0 < account["cache_hits"] < 50
            assert embed(server.url)[1]["requests"] == 0


def test_processes_share_a_cache(embed):
    with fake_endpoint() as server, ThreadPoolExecutor(4) as pool:
        parts = [
            pool.submit(embed, server.url, TEXTS[i::4], "--embedder-batch=1", name=i)
            for i in range(4)
        ]
        assert all(part.result() for part in parts)
        vectors, account = embed(server.url)
    assert np.array_equal(vectors, right(TEXTS)) and account["requests"] == 0


def test_a_cache_of_format_1_opens(embed, tmp_path):
    shutil.copytree(ROOT / "tests/stored/model-cache-1", tmp_path / "cache")
    with fake_endpoint() as server:
        vectors, account = embed(server.url, ["second", "first"])
    assert vectors.tolist() == [[3, 4], [0.5, -2]] and account["input_tokens"] == 7


def test_half_a_choice_of_model_is_refused(embed):
    with fake_endpoint() as server:
        assert "add --embedder" in embed(None, TEXTS, "--endpoint", server.url, status=2)
    assert "needs --endpoint" in embed(None, TEXTS, "--embedder=m", status=2)
    assert "line 2 is empty" in embed(None, ["a", " ", "b"], status=2)


def test_the_lexical_embedder_goes_by_shared_words(embed):
    texts = ["red painted boats", "Boat, PAINTER: red!", "red boat sinks", "green cold soup"]
    texts += ["what is the red painted boat", "?!", "我喜欢猫", "猫很可爱", "café", "ｃafe\u0301"]
    vectors, account = embed(None, texts, "--lexical-dim=65536")
    assert account["lexical"] and account["cost"] == 0
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1)
    assert np.allclose(vectors[1:6] @ vectors[0], [1, 2 / 3, 0, (3 / 3.03) ** 0.5, 0], atol=1e-6)
    assert vectors[6] @ vectors[7] == pytest.approx(1 / 4)
    assert np.array_equal(vectors[8], vectors[9])


@pytest.mark.peers
def test_real_minilm_gives_the_similarities_of_its_manual(embed, local_endpoint):
    """The figures are those in the quick start of sentence-transformers."""
    texts = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]
    vectors, account = embed(local_endpoint, texts, model="all-MiniLM-L6-v2")
    assert np.allclose(
        (vectors @ vectors.T)[np.triu_indices(3, 1)], [0.6660, 0.1046, 0.1411], atol=2e-4
    )
    assert (account["dim"], account["input_tokens"]) == (384, 25)
    assert "the only model" in embed(local_endpoint, texts, status=1)

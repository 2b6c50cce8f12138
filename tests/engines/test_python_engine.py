"""The python engine, on classes written here and on the shipped adapters."""

import sys
import textwrap
import venv

import pytest
from engine_cases import Data, make_data
from support import SANITIZED

pytestmark = pytest.mark.skipif(SANITIZED, reason="the interpreter has no sanitizer runtime")
PYTHON = f"interpreter={sys.executable}"

EXACT = """
import numpy as np

class Exact:
    def fit(self, rows):
        self.rows = rows.astype(float)

    def nearest(self, vector, k):
        return np.argsort(((self.rows - vector) ** 2).sum(1))[:k]

    query = nearest

class Mine(Exact):
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory) -> Data:
    return make_data(tmp_path_factory.mktemp("python"))


@pytest.fixture
def mine(tmp_path):
    """Writes a subclass of an exact search, and returns the settings that select it."""

    def write(body):
        path = tmp_path / "mine.py"
        path.write_text(EXACT + textwrap.indent(textwrap.dedent(body), "    "))
        return [PYTHON, f"class={path}:Mine"]

    return write


@pytest.mark.parametrize(
    "answer, recall",
    [
        ("ids.tolist()", 1),
        ("(i for i in ids)", 1),
        ("ids.astype(np.uint32)[None]", 1),
        ("ids.astype('>i8')", 1),
        ("ids.repeat(2)[::2]", 1),
        ("np.append(ids, 0)", 1),
        ("np.append(ids[:6], [-1] * 4).astype(np.int32)", 0.6),
        ("ids[:3]", 0.3),
        ("[]", 0),
    ],
)
def test_any_sequence_of_ids_is_an_answer(data, mine, answer, recall):
    settings = mine(f"def query(self, v, k): ids = self.nearest(v, k); return {answer}")
    record = data.bench("python", "--threads", 2, settings=settings)
    assert record["summary"]["recall"] == pytest.approx(recall)


@pytest.mark.parametrize(
    "body",
    [
        "pass",
        """
        def query(self, v, k): return []
        def batch_query(self, rows, k): return np.array([self.nearest(v, k + 2) for v in rows])
        """,
        """
        def query(self, v, k): return []
        def batch_query(self, queries, k): self.found = [self.nearest(v, k) for v in queries]
        def get_batch_results(self): __import__("time").sleep(1e-4); return self.found
        """,
    ],
)
def test_batches(data, mine, body):
    record = data.bench("python", "--batch", 8, "--threads", 2, settings=mine(body))
    assert record["summary"]["recall"] == 1


def test_settings_reach_the_constructor_and_the_query_arguments(data, mine):
    settings = mine("""
        def __init__(self, metric, dimension, method_param, name):
            assert (metric, dimension, method_param, name) == ("euclidean", 16, {"M": 4}, "a,b")
        def set_query_arguments(self, keep, word, less=0):
            assert word == "fast"
            self.keep = keep - less
        def query(self, v, k):
            print("chatter")
            return self.nearest(v, self.keep)
    """)
    settings += ['method_param={"M": 4}', "name=a,b", "query_args=7, fast", "less=3"]
    assert data.bench("python", settings=settings)["summary"]["recall"] == pytest.approx(0.4)


def test_the_first_query_argument_is_tuned(data, mine):
    settings = mine("""
        def set_query_arguments(self, keep): self.keep = keep
        def query(self, v, k): return self.nearest(v, min(k, self.keep))
    """)
    record = data.bench("python", "--recall", 0.75, settings=settings)
    assert record["params"]["keep"] == 8


def test_a_class_cannot_spoil_the_vectors_that_score_it(data, mine):
    settings = mine("""
        def fit(self, rows): rows[:] = 0
        def query(self, v, k): v[:] = 0; return range(k)
    """)
    expected = data.recall([range(10)] * len(data.queries))
    assert data.bench("python", settings=settings)["summary"]["recall"] == pytest.approx(expected)


@pytest.mark.parametrize(
    "body, flags, cause",
    [
        ("def fit(self, rows): 1 / 0", [], "ZeroDivisionError: division by zero ("),
        ("def query(self, v, k): raise KeyError('lost')", [], "mine.py:14, in query)"),
        ("def query(self, v, k): raise SystemExit(0)", [], "SystemExit"),
        ("def query(self, v, k): pass", [], "sequence of whole numbers"),
        ("def query(self, v, k): return np.ones(k)", [], "sequence of whole numbers"),
        ("def batch_query(self, q, k): return [[1]]", ["--batch", 4], "1 answers to 4 queries"),
        ("def prepare_thread(self): raise OSError('busy')", [], "OSError: busy"),
        ("def describe(self): return {'bytes': 'many'}", [], "describe"),
        ("import absent_library", [], "pip install absent_library"),
        ("def broken(:", [], "SyntaxError"),
        ("pass", ["--set", "M=4"], "unexpected keyword argument 'M'"),
        ("pass", ["--search", "ef=4"], "unexpected keyword argument 'ef'"),
    ],
)
def test_a_fault_in_the_class_is_a_clear_error(data, mine, body, flags, cause):
    message = data.refusal("python", mine(body), *flags)
    assert cause in message and "Traceback" not in message and "signal" not in message


@pytest.mark.parametrize(
    "settings, cause",
    [
        ([PYTHON], "needs the parameter class"),
        ([PYTHON, "class=fais"], "one of: faiss, usearch, scann"),
        ([PYTHON, "class=absent.py:A"], "absent.py: no such file"),
        ([PYTHON, "class=json:Absent"], "no class 'Absent'"),
        ([PYTHON, "class=json:JSONDecoder"], "no method 'fit'"),
        (["interpreter=absent-python", "class=faiss"], "'absent-python' is not a program"),
    ],
)
def test_bad_settings(data, settings, cause):
    assert cause in data.refusal("python", settings)


def test_an_interpreter_without_numpy(data, tmp_path):
    venv.create(tmp_path, symlinks=True)
    message = data.refusal("python", [f"interpreter={tmp_path}/bin/python", "class=faiss"])
    assert f"{tmp_path}/bin/python -m pip install numpy" in message


ADAPTERS = {
    "faiss": (["key=IVF32,Flat"], "nprobe", 32),
    "usearch": ([], "expansion_search", 400),
    "scann": (["leaves=16", "reorder=400"], "leaves_to_search", 16),
}


@pytest.mark.peers
@pytest.mark.parametrize("metric, batch", [("l2", 1), ("ip", 16), ("cosine", 1), ("cosine", 16)])
@pytest.mark.parametrize("name", ADAPTERS)
def test_an_adapter_finds_the_neighbours(data, name, metric, batch):
    settings, effort, ample = ADAPTERS[name]
    settings = [PYTHON, f"class={name}", *settings, f"{effort}={ample}"]
    record = data.bench(
        "python", "--batch", batch, "--threads", 2, metric=metric, settings=settings
    )
    assert record["summary"]["recall"] > 0.98
    assert record["engine_info"]["version"].startswith(name)


@pytest.mark.peers
@pytest.mark.parametrize("name", ADAPTERS)
def test_an_adapter_is_tuned(data, name):
    settings, effort, ample = ADAPTERS[name]
    settings = [PYTHON, f"class={name}", *settings]
    record = data.bench("python", "--recall", 0.9, settings=settings, status=None)
    assert record["params"][effort] < ample and 0.85 < record["summary"]["recall"] < 1


@pytest.mark.peers
@pytest.mark.parametrize("batch", [1, 8])
def test_scann_with_too_few_candidates_repeats_no_id(data, batch):
    settings = [PYTHON, "class=scann", "leaves=100", "leaves_to_search=1"]
    record = data.bench("python", "-k", 100, "--batch", batch, settings=settings)
    assert record["queries"]["repeated_ids"] == record["queries"]["invalid_ids"] == 0
    assert 0 < record["summary"]["recall"] < 0.6


@pytest.mark.peers
def test_scann_keeps_its_progress_to_itself(data):
    told = data.run("python", settings=[PYTHON, "class=scann"]).stderr
    assert "PartitionerFactory" not in told and "InitializeLog" not in told


@pytest.mark.peers
def test_faiss_gives_one_recall_through_python_and_through_the_plugin(data):
    settings = ["key=IVF32,SQ8", "nprobe=3"]
    plugin = data.bench("faiss", settings=settings)
    python = data.bench("python", settings=[PYTHON, "class=faiss", *settings])
    assert python["summary"]["recall"] == plugin["summary"]["recall"] < 1
    assert python["build"]["index_bytes"] == plugin["build"]["index_bytes"]
    assert python["engine_info"]["instructions"] == plugin["engine_info"]["instructions"]


@pytest.mark.peers
@pytest.mark.parametrize("metric, batch", [("l2", 1), ("cosine", 16)])
def test_rabitqlib_finds_the_neighbours(tmp_path, metric, batch):
    data = make_data(tmp_path, dim=64)  # the fewest that it takes
    settings = [PYTHON, "class=rabitqlib", "ef_search=400"]
    record = data.bench("python", "--batch", batch, metric=metric, settings=settings)
    assert record["summary"]["recall"] > 0.95

import json

import numpy as np
import pytest
import vectors
from support import real_data, vecbench


def recall(folder, answers, truth, k, base=None, status=0):
    """With `base`, a list of one-dimensional rows, every query is 0."""
    files = [vectors.save(folder / n, x) for n, x in (("a.ivecs", answers), ("t.ivecs", truth))]
    if base:
        files += ["--base", vectors.save(folder / "b.fvecs", np.array(base)[:, None])]
        files += ["--query", vectors.save(folder / "q.fvecs", np.zeros((len(answers), 1)))]
        files += ["--metric", "l2"]
    result = vecbench("recall", *files, "-k", k, "--json", status=status)
    return result.stderr if status else json.loads(result.stdout)


def test_p01_a_tie_at_rank_k_is_a_hit(tmp_path):
    base = [1, 2, -2, 9]
    score = recall(tmp_path, [[0, 2]], [[0, 1]], 2, base)
    assert (score["recall"], score["recall_by_id"]) == (1, 0.5)
    assert recall(tmp_path, [[0, 3]], [[0, 1]], 2, base)["recall"] == 0.5


def test_ties_do_not_stand_in_for_a_nearer_neighbour(tmp_path):
    assert recall(tmp_path, [[1, 2]], [[0, 1]], 2, [1, 2, -2, 9])["recall"] == 0.5


@pytest.mark.parametrize("base", [None, [1, 2, 3, 4]])
def test_p02_a_repeated_id_counts_once(tmp_path, base):
    score = recall(tmp_path, [[0, 0, 0]], [[0, 1, 2]], 3, base)
    assert (score["recall"], score["repeated_ids"]) == (pytest.approx(1 / 3), 2)


def test_p03_padding_is_never_scored(tmp_path):
    truth = [[2, 5, -1, -1]]
    assert recall(tmp_path, [[2, 5]], truth, 4)["recall"] == 1
    assert recall(tmp_path, truth, truth, 4)["recall"] == 1
    assert recall(tmp_path, [[2, -1, -1, -1]], truth, 4)["recall"] == 0.5
    both = [*truth, [-1] * 4]
    score = recall(tmp_path, both, both, 4)
    assert (score["recall"], score["empty_queries"]) == (1, 1)
    assert recall(tmp_path, both[1:], both[1:], 4)["recall"] is None


def test_p07_truth_of_another_base_is_refused(tmp_path):
    message = recall(tmp_path, [[2, 1]], [[2, 3]], 2, [4, 3, 1], status=1)
    assert "t.ivecs" in message and "row 0 of the truth names id 3" in message


def test_a_short_truth_is_refused(tmp_path):
    assert "fewer than k = 3" in recall(tmp_path, [[0, 1, 2]], [[0, 1]], 3, status=1)
    assert "covers 1 queries" in recall(tmp_path, [[0], [1]], [[0]], 1, status=1)


def test_recall_by_id_is_the_overlap_of_sets(tmp_path):
    random = np.random.default_rng(5)
    truth = np.array([random.permutation(60)[:30] for _ in range(200)])
    answers = random.integers(-1, 60, (200, 25))
    overlap = [len(set(a[:20]) & set(t[:20])) / 20 for a, t in zip(answers, truth, strict=True)]
    assert recall(tmp_path, answers, truth, 20)["recall"] == pytest.approx(np.mean(overlap))


def test_two_real_truths_agree_only_by_distance():
    folder = real_data("vectors/mnist50")
    flags = [
        "--base",
        folder / "base.u8bin",
        "--query",
        folder / "query_ip.u8bin",
        "--metric",
        "ip",
    ]
    files = [folder / "gt_ip_a.bin", folder / "gt_ip_b.bin"]
    score = json.loads(vecbench("recall", *files, "-k", 10, *flags, "--json").stdout)
    assert (score["recall"], score["recall_by_id"]) == (1, pytest.approx(0.9814))

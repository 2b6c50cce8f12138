"""A one-letter flag takes its value in the next word, or in its own."""

import numpy as np
import pytest
from support import vecbench


def truth(folder, flags, status=0):
    np.save(folder / "a.npy", np.arange(12, dtype="f4").reshape(12, 1))
    words = f"truth a.npy a.npy --metric l2 {flags}".split()
    return vecbench(*words, cwd=folder, status=status).stderr


@pytest.mark.parametrize("flags", ["-k11 -o-k1.npy", "-k=11 -o -k1.npy", "--output -k1.npy -k11"])
def test_a_value_may_follow_its_letter(tmp_path, flags):
    truth(tmp_path, flags)
    assert np.load(tmp_path / "-k1.npy")[0].tolist() == list(range(11))


def test_a_long_flag_with_one_dash_is_no_letter_and_value(tmp_path):
    assert "--output" in truth(tmp_path, "-k 3 -output=b.npy", status=2)

"""The measuring process of the `python` engine, run as a script by the user's interpreter.

libvecbench runs the measuring loop, and calls back into `create` and `explain`. This file needs
only the standard library, so that it can explain a missing NumPy.
"""

import ctypes
import os
import signal
import sys
import traceback
from typing import Any

FAILED, UNSUPPORTED = 1, 3  # enum vb_error_kind


def create(*arguments: Any) -> object:
    from vecbench._engine import Engine

    return Engine(*arguments)


def explain(error: BaseException) -> tuple[int, bytes]:
    """An exception as an error's kind and a message of one line."""
    kind = getattr(error, "vecbench_kind", None)
    if kind:
        message = str(error)
    elif isinstance(error, ModuleNotFoundError):
        module = (error.name or "").partition(".")[0]
        package = "faiss-cpu" if module == "faiss" else module
        kind, message = UNSUPPORTED, f"{error}; try '{sys.executable} -m pip install {package}'"
    else:
        kind = UNSUPPORTED if isinstance(error, NotImplementedError) else FAILED
        message = f"{type(error).__name__}: {str(error)[:1200]}"
        for frame in traceback.extract_tb(error.__traceback__)[-1:]:
            message += f" ({frame.filename}:{frame.lineno}, in {frame.name})"
    return kind, " ".join(message.split()).encode(errors="replace")


def main() -> int:
    # Python would only note Ctrl-C, and act on it once the loop had returned.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # This copy of the package comes first. The user's folder comes last, so it hides no library.
    package = os.path.dirname(os.path.realpath(__file__))
    others = [folder for folder in sys.path if folder != package]
    sys.path[:] = [os.path.dirname(package), *others, os.getcwd()]
    return int(ctypes.CDLL(os.environ["VECBENCH_LIBRARY"]).vb_child_main(None))


if __name__ == "__main__":
    sys.exit(main())

"""Running a module with other frameworks hidden: `python -m benchmarks.isolation NAME,... MODULE [ARGUMENT ...]`."""

import runpy
import sys
from importlib.machinery import PathFinder
from typing import Any


def hide_modules(*names: str) -> None:
    """Make the modules `names` unimportable. `transformers` and TensorFlow import any installed framework, slowly."""

    class Finder(PathFinder):
        @classmethod
        def find_spec(cls, fullname: str, path: Any = None, target: Any = None) -> Any:
            return None if fullname in names else super().find_spec(fullname, path, target)

    sys.meta_path[sys.meta_path.index(PathFinder)] = Finder


if __name__ == "__main__":
    hide_modules(*sys.argv[1].split(","))
    sys.argv = sys.argv[2:]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)

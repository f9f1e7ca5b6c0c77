import json
import os
import shutil
import subprocess
import sys
from pkgutil import resolve_name

import pytest

import offlang
from offlang.methods.registry import METHODS
from tests.support import ROOT, create_toy_task, read_examples, write_csv


def test_every_factory_is_importable():
    assert all(callable(resolve_name(spec.factory)) for spec in METHODS.values())


def test_only_self_ensembles_raise_min_examples_per_class():
    counts = {name: METHODS[name].min_examples_per_class for name in ("ngram", "best", "xlmr+lm", "mbert+mse")}
    assert counts == {"ngram": 5, "best": 5, "xlmr+lm": 5, "mbert+mse": 15}


@pytest.mark.parametrize(("option", "method"), [("vectors", "bert"), ("checkpoint", "cnn-2d")])
def test_method_rejects_unsupported_option(option, method):
    with pytest.raises(offlang.InputError, match=f"--{option} is for methods such as .*, and not for {method}"):
        offlang.Model(method, **{option: "any"}).build_estimator(["NOT", "OFF"])


@pytest.mark.slow
def test_documented_example_method_is_listed_trained_saved_and_loaded(tmp_path):
    estimator_source, method_spec, serialized_name, command = read_examples("Adding a method")
    package = shutil.copytree(ROOT / "offlang", tmp_path / "offlang")
    (package / "methods" / "character_bayes.py").write_text(estimator_source)
    for path, table_start, entry in [
        (package / "methods" / "registry.py", "_SPECS = [\n", method_spec),
        (package / "model" / "serialized_names.py", "COMPONENTS = {\n", serialized_name),
    ]:
        path.write_text(path.read_text().replace(table_start, table_start + entry))
    write_csv(tmp_path / "comments.csv", [("text", "label"), *zip(*create_toy_task(100), strict=True)])

    def run_offlang(*arguments):
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])}
        command_line = [sys.executable, "-m", "offlang", *arguments]
        return subprocess.check_output(command_line, cwd=tmp_path, env=environment, text=True)

    assert "character-bayes" in run_offlang("methods")
    assert json.loads(run_offlang(*command.split()[1:], "--json"))["held_out"]["macro_f1"] > 0.9
    assert json.loads(run_offlang("explain", "model", "the idiot clown", "--json"))["label"] == "rude"

"""The manual's links, paths and API reference match the project, and its examples run as printed."""

import ast
import inspect
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pkgutil import resolve_name

import pandas as pd
import pytest

import offlang
from experiments.data import load_sample
from experiments.reporting.results import read_rows
from tests.support import ROOT, read_examples

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PACKAGES = ("common", "brums", "wlvrit", "offlang", "experiments")
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.S | re.M)
API_REFERENCE = (ROOT / "docs" / "api.md").read_text("utf-8")
# "Adding a method" tells the reader to create this file.
EXAMPLE_PATHS = {"offlang/methods/character_bayes.py"}


def extract_code_blocks(markdown, language):
    return [source for block_language, source in CODE_BLOCK.findall(markdown) if block_language == language]


def read_prose(page):
    """Return the Markdown of `page` without its fenced code blocks."""
    return CODE_BLOCK.sub("", page.read_text("utf-8"))


def collect_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"^#+ (.+)$", read_prose(page), re.M)
    slug_counts = Counter(re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{slug}-{index}" if index else slug for slug, count in slug_counts.items() for index in range(count)}


def find_broken_links(page):
    """Return the relative link targets of `page` whose file or anchor does not exist."""
    broken_links = []
    for target in re.findall(r"\]\((?!https?://)([^)]+)\)", read_prose(page)):
        relative_path, _, anchor = target.partition("#")
        path = page.parent / relative_path if relative_path else page
        if not path.exists() or (anchor and anchor not in collect_anchors(path)):
            broken_links.append(target)
    return broken_links


# In the API reference, `text` blocks hold signatures, and inline code holds the names that have no signature.
SIGNATURES = {
    name: parameter_list
    for block in extract_code_blocks(API_REFERENCE, "text")
    for name, parameter_list in re.findall(r"^([\w.]+)(\(.*?\))$", block, re.S | re.M)
}
API_NAMES = sorted({*SIGNATURES, *re.findall(rf"`((?:{'|'.join(PACKAGES)})(?:\.\w+)+)`", API_REFERENCE)})


def test_broken_files_and_anchors_are_detected(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `best` method?\n\n```sh\n# comment\n```\n\n"
        "[a](#the-best-method) [b](page.md#comment) [c](missing.md) [d](https://example.com) [e](page.md)\n"
    )
    assert find_broken_links(page) == ["page.md#comment", "missing.md"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_and_anchors_resolve(page):
    assert find_broken_links(page) == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_source_paths_exist(page):
    paths = re.findall(rf"`((?:{'|'.join(PACKAGES)}|benchmarks|tests|docs)/[\w./-]*)`", read_prose(page))
    assert [path for path in paths if path not in EXAMPLE_PATHS and not (ROOT / path).exists()] == []


def test_readme_links_to_every_page():
    readme = read_prose(ROOT / "README.md")
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name}) |" not in readme] == []


@pytest.mark.parametrize("name", API_NAMES)
def test_api_name_imports(name):
    assert resolve_name(name) is not None


@pytest.mark.parametrize("name", SIGNATURES)
def test_api_signature_matches_source(name):
    """Compare parameter names, order, kinds and defaults. Defaults are evaluated in the defining module."""
    implementation = resolve_name(name)
    namespace = dict(vars(inspect.getmodule(implementation)))
    exec(f"def documented{SIGNATURES[name]}: ...", namespace)

    def describe_parameters(function):
        parameters = inspect.signature(function).parameters.values()
        return [
            (parameter.name, parameter.kind, parameter.default) for parameter in parameters if parameter.name != "self"
        ]

    assert describe_parameters(namespace["documented"]) == describe_parameters(implementation)


def test_api_reference_covers_exported_names_and_example_imports():
    expected_names = {f"offlang.{name}" for name in offlang.__all__}
    for page in PAGES:
        for source in extract_code_blocks(page.read_text("utf-8"), "python"):
            for node in ast.walk(ast.parse(source)):
                if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] in PACKAGES:
                    expected_names |= {f"{node.module}.{alias.name}" for alias in node.names}
    # A class is also covered by the signature of one of its methods.
    documented_names = {*API_NAMES, *(name.rpartition(".")[0] for name in SIGNATURES)}
    assert expected_names - documented_names == set()


@pytest.mark.slow
def test_classifiers_example_runs(capsys):
    exec(read_examples("Classifiers", "api.md")[0], {})
    assert re.fullmatch(r"\['(NOT|HOF)' '(NOT|HOF)'\]\n", capsys.readouterr().out)


@pytest.mark.slow
@pytest.mark.real_checkpoint
def test_transfer_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(read_examples("Transfer, language modelling and self-ensembles", "api.md")[0], {})
    assert re.fullmatch(r"\['(Not_o|O)ffensive'\]\n", capsys.readouterr().out)


@pytest.mark.slow
@pytest.mark.real_checkpoint
def test_multitask_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(read_examples("Multi-task fine-tuning", "api.md")[0], {})
    assert re.fullmatch(r"\[0\.\d+\]\n", capsys.readouterr().out)


@pytest.mark.slow
def test_documented_network_trains_in_the_demo(tmp_path):
    builder, entry, command = read_examples("Adding a network")
    for package in PACKAGES:
        shutil.copytree(ROOT / package, tmp_path / package)
    with (tmp_path / "brums" / "networks.py").open("a") as file:
        file.write(builder)
    catalogue = tmp_path / "brums" / "catalogue.py"
    catalogue.write_text(catalogue.read_text().replace("NETWORKS = {\n", f"NETWORKS = {{\n{entry}"))
    arguments = [sys.executable, *command.split()[1:], "--out", "out"]
    subprocess.run(arguments, cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(tmp_path)}, check=True)
    assert {row["model"] for row in read_rows(tmp_path / "out")} == {"word-attention"}


@pytest.mark.slow
def test_guide_examples_run_and_dask_predictions_match(tmp_path, monkeypatch):
    import distributed

    monkeypatch.chdir(tmp_path)
    sample = load_sample("en")
    frame = pd.DataFrame({"text": sample.texts, "label": sample.labels})
    frame.to_csv("comments.csv")
    exec(read_examples("From Python", "guide.md")[0], {})
    (tmp_path / "comments").mkdir()
    for index in range(3):
        frame[40 * index :][:40].to_parquet(f"comments/{index}.parquet")
    with distributed.Client(n_workers=2, threads_per_worker=1, dashboard_address=None):
        exec(read_examples("Distributed inference", "guide.md")[0], {})
    assert list(pd.read_parquet("scored")["prediction"]) == offlang.load("model").predict(sample.texts).tolist()

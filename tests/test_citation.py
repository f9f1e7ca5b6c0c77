"""CITATION.cff and the README's references agree with each other and with the package's version."""

import re

import pytest
import yaml

import offlang
from tests.support import ROOT

CITATION = yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))
README = (ROOT / "README.md").read_text("utf-8")


def test_cited_version_matches_package_version():
    assert CITATION["version"] == offlang.__version__
    assert f"{{Version {offlang.__version__}}}" in README


@pytest.mark.parametrize("reference", CITATION["references"], ids=lambda reference: reference["title"][:25])
def test_readme_contains_all_fields_of_reference(reference):
    (line,) = [line for line in README.splitlines() if f"*{reference['title']}*" in line]
    expected = [author.get("family-names") or author["name"] for author in reference["authors"]]
    keys = ("year", "collection-title", "volume", "start", "end", "url")
    expected += [str(reference[key]) for key in keys if key in reference]
    assert [value for value in expected if value not in line] == []


@pytest.mark.parametrize("index", [0, 1])
def test_bibtex_matches_title_and_authors(index):
    reference, entry = CITATION["references"][index], re.findall(r"@inproceedings\{.*?\n\}", README, re.S)[index]
    entry = " ".join(re.sub("[{}]", "", entry).split())
    authors = " and ".join(f"{author['family-names']}, {author['given-names']}" for author in reference["authors"])
    assert f"author = {authors}, title = {reference['title']}," in entry

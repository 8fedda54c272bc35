"""The docs' links, and the source files and folders that they name, exist."""

import re
from pathlib import Path

import pytest

PAGES = sorted([*Path().glob("*.md"), *Path("docs").glob("*.md")])
SOURCE_ROOTS = "client|deploy|examples|formats|graph|kernels|proto|server|tensor|tests|tools"


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links_and_paths_exist(page):
    text = prose(page)
    links = re.findall(r"\]\((?!https?:)([^) ]+)\)", text)
    assert [link for link in links if not leads_somewhere(page, link)] == []
    paths = re.findall(rf"`((?:{SOURCE_ROOTS})/[\w./-]*)`", text)
    assert [path for path in paths if not Path(path).exists()] == []

"""Every relative link and anchor in the README and in docs/ resolves."""

import re
from collections import Counter
from urllib.parse import unquote, urlsplit

import pytest

from helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    """The page without its fenced code blocks."""
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def links(page):
    return re.findall(r"\]\(([^)\s]+)[^)]*\)", re.sub(r"`[^`\n]*`", "", prose(page)))


def anchors(page):
    """As GitHub makes them: lower case, no punctuation, hyphens for spaces, repeats numbered."""
    headings = re.findall(r"^#+ +(.+)$", prose(page), re.MULTILINE)
    names = Counter(re.sub(r"[^\w\- ]", "", h.strip().lower()).replace(" ", "-") for h in headings)
    return {f"{name}-{n}" if n else name for name, count in names.items() for n in range(count)}


def broken_links(page):
    broken = []
    for link in links(page):
        url = urlsplit(link)
        if url.scheme or url.netloc:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        has_anchor = target.suffix == ".md" and url.fragment
        if not target.exists() or (has_anchor and unquote(url.fragment) not in anchors(target)):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_resolves(page):
    assert broken_links(page) == []


def test_the_readme_links_to_every_page():
    linked = {ROOT / urlsplit(link).path for link in links(PAGES[0])}
    assert set(PAGES[1:]) <= linked


def test_a_missing_file_and_a_missing_anchor_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "## What `--out` holds\n"
        "```sh\n# Comment\n[code](gone.md)\n```\n"
        "[a](#what---out-holds) [b](page.md) [c](https://example.com/gone.md)\n"
        "[d](gone.md) [e](page.md#comment) ![f](gone.png)\n"
    )
    assert broken_links(page) == ["gone.md", "page.md#comment", "gone.png"]

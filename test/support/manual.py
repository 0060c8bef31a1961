"""The README and the docs, read as a program would: blocks, commands, links and anchors."""

import functools
import re
import shlex

from markdown_it import MarkdownIt

from support.needs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def name(page):
    return page.relative_to(ROOT).as_posix()


@functools.cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def inline(page, *kinds):
    return [each for token in tokens(page) for each in token.children or () if each.type in kinds]


def blocks(page, *languages):
    return [
        token.content for token in tokens(page) if token.type == "fence" and token.info in languages
    ]


def lines(block):
    return [line for line in block.replace("\\\n", " ").splitlines() if line.strip()]


def commands(line):
    """The words of each program that a shell line starts, without variables and redirections."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars="&|;>")
    lexer.whitespace_split = True
    found = [[]]
    for word in lexer:
        if word in ("&&", "||", "|", ";", "&"):
            found.append([])
        elif word in (">", ">>"):
            lexer.get_token()
        elif found[-1] or not re.match(r"\w+=", word):
            found[-1].append(word)
    return [words for words in found if words]


def links(page):
    found = inline(page, "link_open", "image")
    return [each.attrs.get("href") or each.attrs["src"] for each in found]


def anchors(page):
    """As GitHub makes them from the headings."""
    seen = []
    found = set()
    for opening, token in zip(tokens(page), tokens(page)[1:], strict=False):
        if opening.type == "heading_open":
            text = "".join(each.content for each in token.children)
            slug = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            found.add(f"{slug}-{seen.count(slug)}" if slug in seen else slug)
            seen.append(slug)
    return found

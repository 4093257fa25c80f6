"""The code blocks of the README and the manual, and a reader who types them.

A block is one of these, and tests/packaging/test_manual.py fails for any other:

- Output, marked `text`.
- Only make's targets. Those are the suites themselves, so they get a dry run.
- A fragment of YAML, which the suite `examples` runs by itself.
- Commands, or a YAML file whose first line is a comment with its name. A test takes those on with
  `@pytest.mark.manual("PAGE.md", "PAGE.md#heading")`, and its fixture `reader` fails unless it has used them all.
"""

import json
import os
import re
from typing import NamedTuple

import yaml

from tests.support import distribution
from tests.support.paths import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_PART = re.compile(r"^ *(?P<fence>```+|~~~+)(?P<language>.*)\n(?P<text>(?s:.*?))^ *(?P=fence)$|^#+ (?P<title>.*)", re.M)


class Block(NamedTuple):
    page: str
    heading: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def file(self):
        named = re.match(r"# (\S+\.yml)\n", self.text)
        return named[1] if named and self.language == "yaml" else None

    @property
    def kind(self):
        if self.language == "sh" and all(re.match("(sudo )?make ", line) for line in self.text.splitlines()):
            return "make"
        return {"text": "output", "yaml": "typed" if self.file else "fragment"}.get(self.language, "typed")


def anchor(title):
    """As GitHub makes it."""
    return re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


def anchors(text):
    return {anchor(part["title"]) for part in _PART.finditer(text) if part["title"]}


def blocks_of(page, text):
    heading = ""
    for part in _PART.finditer(text):
        if part["title"]:
            heading = anchor(part["title"])
        else:
            yield Block(page, heading, text.count("\n", 0, part.start()) + 1, part["language"], part["text"])


BLOCKS = [block for page in PAGES for block in blocks_of(page.name, page.read_text())]


def of_kind(kind):
    return [block for block in BLOCKS if block.kind == kind]


def typed_at(place):
    return [block for block in of_kind("typed") if place in (block.page, f"{block.page}#{block.heading}")]


class Reader:
    """Works in one folder and one shell, from the top of a page down."""

    def __init__(self, folder, places):
        self.folder, self._exported = folder / "work", folder / "exported"
        self.folder.mkdir()
        self._exported.touch()
        self.collections = os.environ["ANSIBLE_COLLECTIONS_PATH"]
        self.left = list(dict.fromkeys(block for place in places for block in typed_at(place)))

    def has_servers(self, *hosts, **variables):
        """Writes the lab's inventory, with these hosts as the manual's group."""
        inventory = yaml.safe_load((ROOT / "tests/lab/inventory.yml").read_text())
        inventory["api_servers"] = {"hosts": dict.fromkeys(map(str, hosts)), "vars": variables}
        (self.folder / "inventory").write_text(json.dumps(inventory))

    def take(self, place):
        """The next block there. A test runs it itself if it is meant for a host."""
        block = next(block for block in self.left if block in typed_at(place))
        self.left.remove(block)
        return block

    def take_all(self, place):
        while set(self.left) & set(typed_at(place)):
            yield self.take(place)

    def type(self, block, inside=()):
        """Saves a file, or runs commands on the controller, which must succeed."""
        if block.file:
            (self.folder / block.file).parent.mkdir(exist_ok=True)
            (self.folder / block.file).write_text(block.text)
            return None
        assert block.language == "sh", f"{block} is neither commands nor a file"
        script = f". {self._exported}\n{block.text}export -p >{self._exported}"
        argv = [*inside, "bash", "-ec", script]
        done = distribution.run(*argv, cwd=self.folder, ANSIBLE_COLLECTIONS_PATH=self.collections)
        print(f"{block}\n{block.text}{done.stdout}")
        assert done.returncode == 0, done.stdout[-5000:]
        return done

    def follow(self, place, inside=()):
        """Returns all that was printed."""
        return "".join(done.stdout for block in self.take_all(place) if (done := self.type(block, inside)))

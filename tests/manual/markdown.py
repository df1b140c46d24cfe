"""Follows a page of the manual as its reader would, and compares each screen with the one that it shows.

- A fenced block right below a paragraph that ends in a path in backticks and a colon is that file's content.
- In a `console` block, a line that starts with `$ ` is a command. It goes on while a quotation mark is open.
  It must exit with 0, or with 1 if it ends in `# exits with 1`.
- The lines below a command are all of its screen, in which `...` stands for any text. Spacing and the rules
  of tables are ignored. If the page shows no lines, the screen is not checked.
"""

import re
from dataclasses import dataclass

_BLOCK = re.compile(
    r"(?:`(?P<path>[^`\n]+\.\w+)`:\n\n)?^```(?P<language>\w*)\n(?P<text>.*?)^```$", re.M | re.S
)
_COMMAND = re.compile(r'^\$ (?P<line>(?:[^"\n]|"[^"]*")*)\n(?P<screen>(?:(?!\$ ).*\n)*)', re.M)


@dataclass(frozen=True)
class File:
    path: str
    content: str


@dataclass(frozen=True)
class Command:
    line: str
    screen: str

    @property
    def code(self):
        return int(self.line.endswith("# exits with 1"))


def sections(page):
    """The text below each `##` heading, by that heading. The text above the first is under ``""``."""
    top, *rest = re.split(r"^## (.*)\n", page.read_text(), flags=re.M)
    return {"": top} | dict(zip(rest[::2], rest[1::2], strict=True))


def steps(text):
    for block in _BLOCK.finditer(text):
        if block["language"] == "console":
            assert not _COMMAND.sub("", block["text"]), f"Not a command or its screen:\n{block['text']}"
            yield from (Command(**found.groupdict()) for found in _COMMAND.finditer(block["text"]))
        elif block["path"]:
            yield File(block["path"], block["text"])


def shows(screen, expected):
    parts = (re.escape(_words(part)) for part in expected.split("..."))
    return re.fullmatch(".*".join(parts), _words(screen)) is not None


def follow(text, terminal):
    """Returns how many screens it has compared."""
    compared = 0
    for step in steps(text):
        if isinstance(step, File):
            terminal.write(step.path, step.content)
            continue
        outcome = terminal.run(step.line)
        transcript = f"$ {step.line}\n{outcome.screen}"
        assert outcome.code == step.code, transcript
        if step.screen.strip():
            assert shows(outcome.screen, step.screen), f"{transcript}\nThe page shows:\n{step.screen}"
            compared += 1
    return compared


def _words(text):
    return " ".join(text.replace("─", " ").split())

"""Rewrites the results in ../resources/cases.txt with what jinja2 gives when it is set up as in transformers."""

import datetime
import json
import pathlib

import jinja2.ext
import jinja2.sandbox

CASES = pathlib.Path(__file__).parent.parent / "resources" / "cases.txt"
NOW = datetime.datetime(2031, 3, 4, 0, 5, 6)
MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": " Is 2 < 3? \U0001f642\n"},
    {"role": "assistant", "content": "<think>\nHm.\n</think>\n\nYes."},
]


class Generation(jinja2.ext.Extension):
    tags = frozenset({"generation"})

    def parse(self, parser):
        next(parser.stream)
        body = parser.parse_statements(["name:endgeneration"], drop_needle=True)
        return jinja2.nodes.CallBlock(self.call_method("text"), [], [], body)

    def text(self, caller):
        return caller()


def tojson(value, ensure_ascii=False, indent=None, separators=None, sort_keys=False):
    return json.dumps(
        value,
        ensure_ascii=ensure_ascii,
        indent=indent,
        separators=separators,
        sort_keys=sort_keys,
    )


def result(source):
    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=[Generation, jinja2.ext.loopcontrols],
    )
    environment.filters["tojson"] = tojson
    environment.globals["strftime_now"] = NOW.strftime
    try:
        text = environment.from_string(source.replace("⏎", "\n")).render(
            messages=MESSAGES
        )
    except Exception:  # noqa: BLE001 - A template may fail in any way.
        return "  fails"
    return "  «" + text.replace("\n", "⏎") + "»"


lines = []
for line in CASES.read_text("utf-8").split("\n")[:-1]:
    if not line or line.startswith("#"):
        lines.append(line)
    elif not line.startswith("  "):
        lines += [line, result(line)]
CASES.write_text("\n".join(lines) + "\n", "utf-8")

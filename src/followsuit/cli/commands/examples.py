"""`followsuit examples`."""

from followsuit.cli.common import AsJson
from followsuit.cli.terminal import terminal
from followsuit.examples import paths, summary


def examples(as_json: AsJson = False) -> None:
    """List the bundled scenarios."""
    with terminal(as_json) as term:
        term.data["examples"] = {name: summary(path) for name, path in paths().items()}
        term.facts(term.data["examples"])
        term.say()
        term.say("Run one with `followsuit run NAME`, or copy it to edit with `followsuit new NAME FILE`.")

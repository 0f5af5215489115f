"""Runs benchmarks, and writes the tables that they print into the manual.

    python benchmarks/record.py                  # lists the commands that each page asks for
    python benchmarks/record.py performance.md   # runs those of one page
    python benchmarks/record.py sweep            # those of sweep.py
    python benchmarks/record.py sweep.py         # that command alone, as the list gives it
    python benchmarks/record.py --all

A page asks for a table with two comments, which readers do not see:

    <!-- measured: sweep.py tune -->
    <!-- end -->

The first Markdown table that the command prints goes between them. `sweep.py tune #2` takes the second.
A command runs once, however many tables it serves.
"""

import argparse
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

from followsuit.files import write_text

HERE = Path(__file__).parent
PLACE = re.compile(r"^(<!-- measured: (.+?)(?: #(\d+))? -->)\n(?s:.*?)^(<!-- end -->)$", re.MULTILINE)
RULE = r"\|[-:| ]+\|\n"
TABLE = re.compile(rf"^\|.*\n{RULE}(?:\|.*\n(?!{RULE}))+", re.MULTILINE)


def pages():
    return [HERE.parent / "README.md", *sorted((HERE.parent / "docs").glob("*.md"))]


def commands():
    """Each command that a page asks for, with the names that select it."""
    names = {}
    for page in pages():
        for _, command, _, _ in PLACE.findall(page.read_text(encoding="utf-8")):
            own = {page.name, command, command.partition(".py")[0], command.replace(".py", "", 1)}
            names[command] = names.get(command, set()) | own
    return names


def filled(text, command, printed):
    """The page's text, with the tables in what `command` printed in their places."""
    tables = TABLE.findall(printed)

    def fill(place):
        if place[2] != command:
            return place[0]
        number = int(place[3] or 1)
        if number > len(tables):
            raise LookupError(f"{command} printed {len(tables)} tables, but a page asks for table {number}.")
        return f"{place[1]}\n\n{tables[number - 1]}\n{place[4]}"

    return PLACE.sub(fill, text)


def record(command):
    script, *words = shlex.split(command)
    printed = subprocess.check_output([sys.executable, HERE / script, *words], encoding="utf-8")
    print(printed, flush=True)
    for page in pages():
        text = page.read_text(encoding="utf-8")
        if (new := filled(text, command, printed)) != text:
            write_text(page, new)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--minutes", type=float, default=float("inf"), help="start nothing after this long")
    options, names = parser.parse_args(), commands()
    if unknown := set(options.names).difference(*names.values()):
        sys.exit(f"No page asks for {', '.join(sorted(unknown))}. With no argument, this lists the names.")
    if not (options.names or options.all):
        for command, own in names.items():
            print(f"{command:30}", *(name for name in own if name.endswith(".md")))
    began, left = time.monotonic(), []
    for command in (command for command in names if options.all or names[command] & set(options.names)):
        if (minutes := (time.monotonic() - began) / 60) > options.minutes:
            left.append(command)
            continue
        print(f"At {minutes:.1f} min: python benchmarks/{command}", flush=True)
        try:
            record(command)
        except (subprocess.CalledProcessError, LookupError) as error:
            print(error, flush=True)
            left.append(command)
    if left:
        sys.exit(f"These failed or were not started, so their tables are unchanged: {', '.join(left)}")


if __name__ == "__main__":
    main()

"""Runs benchmarks, and writes the tables that they print into the manual.

    python benchmarks/record.py --list       # every command that a page asks for
    python benchmarks/record.py sweep        # those of sweep.py
    python benchmarks/record.py "sweep tune" # that one alone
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
from pathlib import Path

from followsuit.files import write_text

HERE = Path(__file__).parent
PLACE = re.compile(r"^(<!-- measured: (.+?)(?: #(\d+))? -->)\n(?s:.*?)^(<!-- end -->)$", re.MULTILINE)
RULE = r"\|[-:| ]+\|\n"
TABLE = re.compile(rf"^\|.*\n{RULE}(?:\|.*\n(?!{RULE}))+", re.MULTILINE)


def pages():
    return [HERE.parent / "README.md", *sorted((HERE.parent / "docs").glob("*.md"))]


def commands():
    texts = (page.read_text(encoding="utf-8") for page in pages())
    return list(dict.fromkeys(place[2] for text in texts for place in PLACE.finditer(text)))


def filled(text, command, printed):
    """The page's text, with the tables in what `command` printed in their places."""
    tables = TABLE.findall(printed)

    def fill(place):
        if place[2] != command:
            return place[0]
        number = int(place[3] or 1)
        if number > len(tables):
            sys.exit(f"{command} printed {len(tables)} tables, but a page asks for table {number}.")
        return f"{place[1]}\n\n{tables[number - 1]}\n{place[4]}"

    return PLACE.sub(fill, text)


def record(command):
    """Returns whether the benchmark succeeded. If not, the pages stay as they are."""
    script, *words = shlex.split(command)
    print(f"python benchmarks/{command}", flush=True)
    done = subprocess.run([sys.executable, HERE / script, *words], stdout=subprocess.PIPE, encoding="utf-8")
    print(done.stdout, flush=True)
    for page in pages() if done.returncode == 0 else ():
        text = page.read_text(encoding="utf-8")
        if (new := filled(text, command, done.stdout)) != text:
            write_text(page, new)
    return done.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--list", action="store_true")
    options = parser.parse_args()
    names = {command: {command.partition(".py")[0], command.replace(".py", "", 1)} for command in commands()}
    if unknown := set(options.names).difference(*names.values()):
        sys.exit(f"No page asks for {', '.join(sorted(unknown))}. --list shows what they ask for.")
    if options.list or not (options.names or options.all):
        print(*names, sep="\n")
        return
    chosen = [command for command in names if options.all or names[command] & set(options.names)]
    if failed := [command for command in chosen if not record(command)]:
        sys.exit(f"These failed, so their tables are unchanged: {', '.join(failed)}")


if __name__ == "__main__":
    main()

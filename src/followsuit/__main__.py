"""`python -m followsuit` is the `followsuit` command."""

from followsuit.cli import main

main()

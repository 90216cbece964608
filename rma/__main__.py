"""`python -m rma` is the `rma` command."""

from rma.cli import main

main()

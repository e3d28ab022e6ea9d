"""`python -m fogline.flows` is the `fogline` command."""

from .cli import main

main()

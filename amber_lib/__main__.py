"""`python -m amber_lib` is the `amber` command."""

from amber_lib.cli import main

main(prog_name="amber")

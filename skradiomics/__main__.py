"""Runs the command as ``python -m skradiomics``."""

from .cli import main

if __name__ == "__main__":
    raise SystemExit(main())

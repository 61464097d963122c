"""``python -m posteriordb_runner``."""

from posteriordb_runner.cli import main

if __name__ == "__main__":
    main()

"""`python -m pyxmc`."""

from pyxmc.cli import main

if __name__ == "__main__":
    main()

"""The container's entry point: the GitHub Action with no arguments, the command line with them."""

import sys

from promptci.cli.container import start

if __name__ == "__main__":
    start(sys.argv[1:])

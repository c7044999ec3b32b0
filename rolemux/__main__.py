"""The `rolemux` command."""

import gc
from typing import NoReturn


def main() -> NoReturn:
    # Importing only allocates, so collecting garbage during it is wasted.
    gc.set_threshold(200_000)
    from rolemux.cli.main import run_and_exit

    run_and_exit()


if __name__ == "__main__":
    main()

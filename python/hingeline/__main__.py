"""The `hingeline` command."""

import signal
import sys

from hingeline import _core


def main() -> int:
    # Python's handler would only note a Ctrl-C until the command had finished.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _core.run(sys.argv)


if __name__ == "__main__":
    sys.argv[0] = "hingeline"
    sys.exit(main())

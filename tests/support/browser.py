"""How to run the scenarios in tests/browser."""

import os
import shutil

from support import paths

_FOLDER = paths.SOURCE / "tests/browser"
_NODE = shutil.which("node", path=f"{paths.SOURCE}/.deps/node/bin:{os.environ['PATH']}")
_CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
_INSTALLED = _NODE and _CHROMIUM and (_FOLDER / "node_modules").exists()

MISSING = None if _INSTALLED else "Chromium, Node.js or playwright-core is missing; ./setup test installs them"


def command(scenario, *files):
    return [_NODE, _FOLDER / f"{scenario}.mjs", _CHROMIUM, *files]

"""A folder includes only folders below it, so none is in a cycle."""

import re
import unittest
from pathlib import Path

from support import paths

# From the bottom up. A sub-folder that is not named here counts as its parent.
FLOORS = {
    "shim": "guards containers protocol api loader settings transport driver stacks progress retention record tracer "
    "pools cupti intercept process",
    "collector": "debug_log names report ingest symbols dump state evidence checks analysis follow launch",
    "viewer": "terminal input gate wording timeline render render/log render/text render/json render/ci render/perfetto "
    "render/html format doctor command .",
}
ORDER = [Path(top, folder) for top, folders in FLOORS.items() for folder in folders.split()]


def folder_of(file):
    return next(folder for folder in file.parents if folder in ORDER or folder.parent.name in FLOORS)


def includes():
    for top in FLOORS:
        for file in (paths.SOURCE / top).rglob("*"):
            if file.suffix in (".h", ".cc", ".proto") and "node_modules" not in file.parts:
                pattern = r'^(?:#include|import) "((?:shim|collector|viewer|tests)/[^"]*)"'
                for name in re.findall(pattern, file.read_text(), re.MULTILINE):
                    yield file.relative_to(paths.SOURCE), Path(name)


class LayoutTest(unittest.TestCase):
    def test_folders_include_only_those_below(self):
        found = list(includes())
        self.assertGreater(len(found), 100)
        for file, included in found:
            with self.subTest(f"{file} includes {included}"):
                self.assertNotEqual(included.parts[0], "tests")
                self.assertLessEqual(ORDER.index(folder_of(included)), ORDER.index(folder_of(file)))
                if file.parts[0] != "shim" and included.parts[0] == "shim":
                    self.assertEqual(included.parts[1], "protocol")

    def test_every_folder_that_is_named_exists(self):
        self.assertEqual([folder for folder in ORDER if not (paths.SOURCE / folder).is_dir()], [])

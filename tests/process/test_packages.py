"""Each package, made from this build and unpacked elsewhere, traces a program."""

import re
import shutil
import sys
import unittest

from support import paths
from support.case import Case

LEAK = """
    import ctypes
    from support.cuda import runtime
    runtime.cudaStreamCreate(ctypes.byref(ctypes.c_void_p()))  # leaked
"""


class PackageTest(Case):
    def make(self, target, pattern):
        cmake = re.search(r"^CMAKE_COMMAND:INTERNAL=(.*)$", (paths.BUILD / "CMakeCache.txt").read_text(), re.M)[1]
        shutil.rmtree(paths.BUILD / "packages", ignore_errors=True)
        self.execute(cmake, "--build", paths.BUILD, "--target", target, timeout=600)
        (package,) = (paths.BUILD / "packages").glob(pattern)
        return package

    def assert_works(self, prefix):
        command = prefix / "bin/culprit"
        script = self.write("leak.py", LEAK)
        self.execute(command, "run", "-o", self.trace, "--fail-on", "leak", "--", sys.executable, script, status=86)
        self.assertEqual(self.report()["findings"][0]["site"]["line"], self.line_of(script, "# leaked"))
        preloaded = self.execute(command, "run", "--", "printenv", "LD_PRELOAD").stdout
        self.assertEqual(preloaded, f"{prefix}/lib/libculprit.so\n")
        self.assertEqual((prefix / "share/doc/culprit/LICENSE").read_text(), (paths.SOURCE / "LICENSE").read_text())

    def test_tarball(self):
        self.execute("tar", "xf", self.make("tarball", "*.tar.gz"))
        (tree,) = self.folder.glob("culprit-*")
        self.assert_works(tree.rename(self.folder / "moved"))

    @unittest.skipUnless(shutil.which("dpkg-deb"), "this is not Debian or Ubuntu")
    def test_deb(self):
        self.execute("dpkg-deb", "--extract", self.make("deb", "*.deb"), "root")
        self.assert_works(self.folder / "root/usr")

    def test_wheel(self):
        if self.execute(sys.executable, "-m", "venv", "env", status=None).returncode != 0:
            self.skipTest("this Python cannot make a virtual environment with pip")
        pip = ("env/bin/pip", "--isolated", "--disable-pip-version-check")
        self.execute(*pip, "install", "--no-index", self.make("wheel", "*.whl"))
        self.assert_works(self.folder / "env")
        self.execute(*pip, "uninstall", "--yes", "culprit")
        self.assertEqual([file for file in (self.folder / "env").rglob("*culprit*") if file.is_file()], [])

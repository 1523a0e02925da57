"""The commands that the manual shows work, and its links lead somewhere."""

import re
import shlex

from support import paths
from support.case import Case

PAGES = [paths.SOURCE / "README.md", *sorted((paths.SOURCE / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


class DocsTest(Case):
    def test_the_commands_for_getting_started(self):
        self.compile("int main() { cudaStream_t stream; OK(cudaStreamCreate(&stream)); }", name="app")
        env = {"PATH": f"{paths.CULPRIT.parent}:/usr/bin:/bin", "PREFIX": paths.SHIM.parents[1]}
        blocks = re.findall(r"```sh\n(.*?)```", (paths.SOURCE / "docs/getting-started.md").read_text(), re.DOTALL)
        for command in "".join(blocks).splitlines():
            self.execute("sh", "-c", command, env=env, status=86 if "--fail-on" in command else 0)
        self.assertTrue((self.folder / "report.html").exists())
        self.assertEqual([finding["kind"] for finding in self.report("preloaded")["findings"]], ["leak"])

    def test_every_option_in_a_shown_command_exists(self):
        shown = [
            found
            for page in PAGES
            for found in re.findall(r"\bculprit (run|report|log|memory|diff|doctor) ([^`\n]*)", page.read_text())
        ]
        helps = {command: self.culprit(command, "--help").stdout for command, _ in set(shown)}
        for command, rest in shown:
            for option in re.findall(r"(?<![\w-])--[a-z][a-z-]+", rest.split(" -- ")[0]):
                self.assertIn(option, helps[command], f"culprit {command} {shlex.quote(rest)}")

    def test_the_readme_shows_real_reports(self):
        blocks = re.findall(r"```text\n(.*?)```", PAGES[0].read_text(), re.DOTALL)
        for shown, name in zip(blocks, ("prefetch", "write_past_end"), strict=True):
            result = self.culprit("report", paths.SOURCE / "tests/recorded" / name, env={"COLUMNS": 200})
            report = re.sub(r"(?<=--> )/\S*/", "", result.stdout)  # the README leaves out folders, and some lines
            for line in shown.splitlines():
                self.assertIn(line, report.splitlines())

    def test_every_kind_has_a_section(self):
        header = (paths.SOURCE / "collector/report/kinds.h").read_text()
        kinds = set(re.findall(r'ROW\(k\w+, "([a-z-]+)"', header))
        general = {"findings", "what-orders-work", "which-pointers-count", "limits-that-make-a-caveat"}
        self.assertEqual(kinds, anchors(paths.SOURCE / "docs/findings.md") - general)

    def test_links(self):
        for page in PAGES:
            for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
                destination = page.parent / target if target else page
                self.assertTrue(
                    destination.exists() and (not anchor or anchor in anchors(destination)),
                    f"{page.name}: {target}#{anchor}",
                )

"""A trace that is cut or has flipped bits gives what can be saved and says so, and never a false clean verdict."""

import json
import random
import shutil

from support.case import Case, repetitions

BUGGY = """
    int main() {
      void* data;
      cudaStream_t stream;
      OK(cudaMalloc(&data, 64) || cudaStreamCreate(&stream));
      for (int i = 0; i < 1200; ++i) OK(LAUNCH(kStore, stream, &data));
      pthread_t thread;
      pthread_create(&thread, nullptr, [](void*) { cudaSetDevice(9); return (void*)cudaGetLastError(); }, nullptr);
      pthread_join(thread, nullptr);
    }"""


def essence(report):
    findings = [(finding["kind"], finding["severity"], finding["count"]) for finding in report["findings"]]
    return findings, [process["calls"] for process in report["processes"]]


def damage(data, chance):
    used = max(len(data.rstrip(b"\0")), 1)
    at = chance.randrange(min(used, chance.choice((32, used, used))))
    how = chance.choice(("cut", "flip", "flip", "zeros"))
    if how == "cut":
        return data[:at]
    if how == "zeros":
        return data[:at] + bytes(len(data) - at)
    return data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :]


class DamageTest(Case):
    def check_honest(self, whole):
        result = self.culprit("report", self.trace, "--format", "json", status=None, timeout=30)
        self.assertIn(result.returncode, (0, 125), result.stderr)
        if result.returncode == 125:
            self.assertIn(str(self.trace), result.stderr)
        elif (report := json.loads(result.stdout))["complete"]:
            self.assertEqual(essence(report), whole)
        else:
            self.assertNotEqual(report["caveats"], [])

    def check_each_damage(self):
        whole = essence(self.report())
        self.assertGreater(len(whole[0]), 1)
        files = sorted(path for path in self.trace.rglob("*") if path.is_file())
        chance = random.Random(1)
        for index in range(len(files) + repetitions(100, 2500)):
            path = files[index] if index < len(files) else chance.choice(files)
            data = path.read_bytes()
            path.unlink()
            if index >= len(files):
                path.write_bytes(damage(data, chance))
            with self.subTest(index=index, file=path.name):
                self.check_honest(whole)
            path.write_bytes(data)

    def test_raw_chunks(self):
        self.run_preloaded(self.compile(BUGGY))
        self.check_each_damage()

    def test_compacted_chunks(self):
        self.run_traced(self.compile(BUGGY))
        self.check_each_damage()

    def test_wiped_header_is_no_empty_chunk(self):
        self.run_preloaded(self.compile(BUGGY))
        for chunk in self.trace.glob("*/[012].[01]"):
            data = chunk.read_bytes()
            for kept in (0, 8):
                chunk.write_bytes(data[:kept] + bytes(len(data) - kept))
                self.assertFalse(self.report()["complete"], (chunk.name, kept))
            chunk.write_bytes(data)

    def test_what_precedes_a_cut_is_saved(self):
        self.run_preloaded(self.compile(BUGGY))
        (chunk,) = self.trace.glob("*/1.1")
        chunk.write_bytes(chunk.read_bytes()[:5000])
        report = self.report()
        self.assertFalse(report["complete"])
        self.assertGreater(report["processes"][0]["calls"], 300)
        self.assertIn("stream", [finding.get("resource") for finding in report["findings"]])

    def test_links_in_a_trace_lead_no_write_outside(self):
        self.run_preloaded(self.compile(BUGGY))
        outside = self.folder / "outside"
        shutil.move(self.trace, outside)
        shutil.copytree(outside, self.trace, copy_function=lambda source, link: self.execute("ln", "-s", source, link))
        (process,) = [path for path in self.trace.iterdir() if path.is_dir()]
        (process / "notes").symlink_to(self.write("outside/precious", "precious"))
        (process / "1.1").unlink()
        self.execute("mkfifo", process / "1.1")
        before = {path: path.read_bytes() for path in outside.rglob("*") if path.is_file()}
        self.assertFalse(self.report()["complete"])
        self.assertEqual({path: path.read_bytes() for path in outside.rglob("*") if path.is_file()}, before)

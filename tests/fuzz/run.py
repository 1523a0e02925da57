"""Fuzzes the trace and dump readers with libFuzzer, ASan and UBSan. Run `./setup lint` first: it brings clang."""

import argparse
import struct
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import paths
from support.case import Case

TOOLS = paths.SOURCE / ".deps/lint/bin"
SEPARATOR = b"\n=NEXT=\n"
FLAGS = "-O0 -g1 -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS"

SETTING = "void* data; void* pinned; char host[64]; cudaStream_t a, b; cudaEvent_t event; cudaGraph_t graph;"
SETTING += "cudaGraphExec_t executable; cudaMalloc(&data, 64); cudaStreamCreate(&a); cudaStreamCreate(&b);"
SCENES = (
    "LAUNCH(kSpin, a); cudaMemcpyAsync(host, data, 64, cudaMemcpyDeviceToHost, a); LAUNCH(kSpin, b); cudaFree(data);",
    "LAUNCH(kStore, a, &data); LAUNCH(kSpin, b); LAUNCH(kAssert, a); cudaDeviceSynchronize(); cudaDeviceReset();",
    "cudaMemset(data, 0, 65); cudaFree(data); cudaFree(data); LAUNCH(kStore, a, &data); cudaGetLastError();",
    "cudaEventCreate(&event); cudaMallocHost(&pinned, 64); LAUNCH(kSpin, a); cudaMemsetAsync(data, 0, 8, a);"
    "cudaMemcpyAsync(pinned, data, 64, cudaMemcpyDeviceToHost, b); cudaEventRecord(event, a);"
    "cudaStreamWaitEvent(b, event); cudaEventSynchronize(event); cudaLaunchKernel(&kEmpty, 1, 1025, nullptr, 0, a);",
    "cudaStreamBeginCapture(a, cudaStreamCaptureModeGlobal); LAUNCH(kStore, a, &data); LAUNCH(kFault, a);"
    "cudaStreamEndCapture(a, &graph); cudaGraphInstantiate(&executable, graph, 0); cudaFree(data);"
    "cudaGraphLaunch(executable, b); cudaStreamSynchronize(b);",
    "cudaStreamBeginCapture(a, cudaStreamCaptureModeGlobal); cudaFree(data); cudaStreamEndCapture(a, &graph);",
    "LAUNCH(kStuck, a); alarm(1); cudaStreamSynchronize(a);",
)


def payload(chunk):
    data = chunk.read_bytes()
    return data[16 : 16 + struct.unpack_from("I", data, 8)[0]]


def write_trace_seeds(corpus):
    case = Case()
    case.setUp()
    commands = [[case.compile(f"int main() {{ {SETTING} {scene} }}", f"scene{i}")] for i, scene in enumerate(SCENES)]
    commands += [[paths.BUILD / "tests/process/crowd", "corners"]]
    commands += [[sys.executable, "-c", "from support.cuda import *; launch(FAULT); runtime.cudaDeviceSynchronize()"]]
    for index, command in enumerate(commands):
        case.run_preloaded(*command, env={"CULPRIT_OUTPUT": f"{index}", "CULPRIT_GRAPH_MARKERS": 1}, status=None)
        lanes = [payload(chunk) for chunk in sorted(case.folder.glob(f"{index}/*/*.0"))]
        # Reading the system's libraries would take nearly all the time, so the seeds name none that exists.
        seed = SEPARATOR.join([b"", b"", *lanes]).replace(b"/lib", b"/LIB").replace(b"/bin", b"/BIN")
        (corpus / f"seed{index}").write_bytes(seed)
    case.doCleanups()


def write_dump_seeds(corpus):
    for image in paths.BUILD.glob("tests/dumps/*.cubin"):
        (corpus / image.name).write_bytes(image.read_bytes())
    for dump in paths.SOURCE.glob("tests/dumps/*.zst"):
        subprocess.run([TOOLS / "zstd", "-qdf", dump, "-o", corpus / dump.stem], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reader", choices=("trace", "dump"))
    parser.add_argument("--seconds", type=int, default=600)
    args = parser.parse_args()
    build, target = paths.SOURCE / "build-fuzz", f"{args.reader}_fuzzer"
    compiler = f"{TOOLS}/clang-22;--driver-mode=g++"
    options = [f"-DCMAKE_CXX_COMPILER={compiler}", f"-DCMAKE_CXX_FLAGS={FLAGS}", "-DCMAKE_BUILD_TYPE=Fuzz"]
    if not (build / "build.ninja").exists():
        subprocess.run(["cmake", "-S", paths.SOURCE, "-B", build, "-G", "Ninja", *options], check=True)
    subprocess.run(["cmake", "--build", build, "--target", target, "--parallel", "2"], check=True)

    corpus = build / f"{args.reader}-corpus"
    corpus.mkdir(exist_ok=True)
    (write_trace_seeds if args.reader == "trace" else write_dump_seeds)(corpus)
    limits = [f"-max_total_time={args.seconds}", "-timeout=10", "-rss_limit_mb=2048", "-print_final_stats=1"]
    return subprocess.run([build / "tests/fuzz" / target, corpus, *limits], cwd=build, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())

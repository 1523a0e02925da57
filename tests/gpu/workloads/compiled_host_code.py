"""A correct program whose kernels are loaded and launched by native code that was generated, in unusual folders.

The argument names that code: AOTInductor's "package" or named "library", or torch.compile's C++ "wrapper".
"""

import os
import sys
import tempfile

way = sys.argv[1]
scratch = tempfile.TemporaryDirectory()
os.environ |= {
    "TORCHINDUCTOR_CACHE_DIR": f"{scratch.name}/a",
    "TRITON_CACHE_DIR": f"{scratch.name}/b",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "TORCHINDUCTOR_VEC_ISA_OK": "1",
}

import torch  # noqa: E402 - it reads the variables

model = torch.nn.Sequential(torch.nn.Embedding(1000, 256), torch.nn.ReLU()).cuda().requires_grad_(False)
ids = torch.zeros(4096, dtype=torch.long, device="cuda")
if way == "wrapper":
    run = torch.compile(model, options={"cpp_wrapper": True})
elif way == "package":
    path = f"{scratch.name}/model.pt2"
    torch._inductor.aoti_compile_and_package(torch.export.export(model, (ids,)), package_path=path)
    run = torch._inductor.aoti_load_package(path)
else:
    options = {"aot_inductor.output_path": f"{scratch.name}/model.so", "aot_inductor.debug_compile": True}
    path = torch._inductor.aot_compile(torch.export.export(model, (ids,)).module(), (ids,), options=options)
    runner = torch._C._aoti.AOTIModelContainerRunnerCuda(path, 1, "cuda")

    def run(ids):
        return runner.run([ids])[0]  # runs


for _ in range(3):
    out = run(ids)  # runs
print(out.sum().item())

"""Where the sources and the build's products are. CULPRIT_BUILD names a build folder other than ./build."""

import json
import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CULPRIT_BUILD", SOURCE / "build")).resolve()
_configured = json.loads((BUILD / "tests/paths.json").read_text())

CULPRIT = Path(_configured["culprit"])
SHIM = Path(_configured["shim"])
COMPILER = Path(_configured["compiler"])
PROTOC = Path(_configured["protoc"])
CUDA_INCLUDE = Path(_configured["cuda_include"])
CUPTI_INCLUDE = Path(_configured["cupti_include"])
CUDA_MAJOR = int(_configured["cuda_major"])
REAL_RUNTIME = Path(_configured["real_runtime"])

# The stand-ins for libcuda, libcudart and libcupti.
STANDIN = BUILD / "tests/standin/lib"
PRINT_RECORDS = BUILD / "tests/print_records"

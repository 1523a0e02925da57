#pragma once

#include <cuda.h>

#include "require.h"

struct GreenContext {
  CUgreenCtx green;
  CUcontext context;
};

inline GreenContext MakeGreenContext() {
  CUdevResource all, part;
  CUdevResourceDesc description;
  GreenContext made;
  unsigned groups = 1;
  OK(cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
  OK(cuDevSmResourceSplitByCount(&part, &groups, &all, nullptr, 0, 16));
  OK(cuDevResourceGenerateDesc(&description, &part, 1));
  OK(cuGreenCtxCreate(&made.green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
  OK(cuCtxFromGreenCtx(&made.context, made.green));
  return made;
}

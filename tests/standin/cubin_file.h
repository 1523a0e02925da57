// Loads real device code into the stand-in driver. Link the program with -lcuda.
#pragma once

#include <cuda.h>

#include <fstream>
#include <sstream>
#include <string>

#include "tests/standin/standin.h"

// What cuModuleGetGlobal answers for this name, in any module that has it.
extern "C" void StandinPlaceVariable(const char* name, uint64_t address, size_t bytes);

inline CUmodule LoadCubin(const char* path) {
  std::stringstream file;
  file << std::ifstream(path).rdbuf();
  CUmodule module = nullptr;
  OK(cuModuleLoadData(&module, (new std::string(file.str()))->data()));
  return module;
}

inline Kernel& KernelIn(CUmodule module, const char* name) {
  CUfunction function = nullptr;
  OK(cuModuleGetFunction(&function, module, name));
  return *reinterpret_cast<Kernel*>(function);
}

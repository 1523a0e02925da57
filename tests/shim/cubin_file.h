#pragma once

#include <fstream>
#include <iterator>
#include <string>

// An image that the build has made. Empty without nvcc.
inline std::string CubinFile(const std::string& name, unsigned architecture) {
  std::ifstream file(name + "_" + std::to_string(architecture) + ".cubin", std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

// Numba's kernels. Such a name lists the types of the Python arguments, but a launch passes an array as five words with
// its shape and strides behind them, and a tuple as its members.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace culprit::numba {

// These take demangled names.
bool IsItsName(std::string_view function);

// Without the long "[abi:...]" tags that Numba appends, or the escaped "<locals>" of a kernel inside a function. Any
// other name stays as it is.
std::string ReadableName(std::string_view function);

// The kernel as if it were written in C++, with a pointer for each array and a struct for each tuple.
struct Signature {
  std::vector<std::string> types;
  std::vector<std::optional<uint64_t>> keys;  // for each word of a launch; none for a size, a stride or the like

  // From and to a key of pb::Call::arguments.
  [[nodiscard]] std::optional<uint64_t> KeyOf(uint64_t word) const;
};

// Nothing if the name is not Numba's, or has a type whose words are not known.
std::optional<Signature> SignatureOf(const std::string& function);

}  // namespace culprit::numba

// Tells from a function's device code whether it follows a pointer that its kernel's arguments do not show.
#pragma once

#include <string_view>

namespace culprit::shim {

// Of one function, or of a kernel with all the functions that it calls.
struct PointerFlow {
  // It uses a texture, a surface, a tensor map that is no argument, or an address that it has loaded from global,
  // shared or `__constant__` memory.
  bool follows = false;
  // Between functions with code of their own (-G, -rdc): a loaded value may be an argument or a result, and one of
  // those is used as an address. Which register goes to which function is not told apart.
  bool hands_on = false;
  bool takes = false;

  bool operator==(const PointerFlow&) const = default;
  PointerFlow& operator|=(const PointerFlow& other) {
    return *this = {follows || other.follows, hands_on || other.hands_on, takes || other.takes};
  }

  // A "no" proves nothing. A pointer is lost where it is spilled before its first use, or is first used in a loop's
  // third round, or where a 64-bit argument is added to it unscaled.
  [[nodiscard]] bool MayFollowKeptPointer() const { return follows || (hands_on && takes); }
};

PointerFlow FlowOf(std::string_view code, unsigned architecture);

}  // namespace culprit::shim

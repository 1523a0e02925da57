#pragma once

#include <functional>

namespace culprit::shim {

// Points a loaded object's references to other objects' functions elsewhere. `object` is any address in it, and
// `replacement` gives the new address for a name, or null to leave it. Other objects are not affected.
void RebindImports(const void* object, const std::function<void*(const char* name)>& replacement);

}  // namespace culprit::shim

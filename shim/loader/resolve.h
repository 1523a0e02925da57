#pragma once

#include <string>
#include <vector>

namespace culprit::shim {

// The paths of all loaded objects, in the order of loading.
std::vector<std::string> LoadedObjects();

// The path of the loaded object that holds the address; empty for the program itself, or if none does.
const char* PathOfObjectAt(const void* address);
bool InSameObject(const void* first, const void* second);

// The definition of `name` in the library at `caller` or in one that it depends on, or null.
void* FindAmongDependencies(const void* caller, const char* name);

// The definition of `name@version` to which the code at `caller` would have been bound without the shim, or null.
// A process can hold several runtimes, and Python loads them where RTLD_NEXT does not look. The library is kept
// loaded, so the address stays good. Takes the loader's lock.
void* ResolveFor(const void* caller, const char* name, const char* version);

}  // namespace culprit::shim

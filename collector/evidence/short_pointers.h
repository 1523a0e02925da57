// Arguments that fit in 32 bits, and are followed as pointers all the same.
#pragma once

#include "collector/evidence/nearness.h"
#include "collector/evidence/pointers.h"

namespace culprit {

// For an argument that is neither null nor an address: a null pointer with an offset, one into the heap or data of a
// program that is not position-independent, or one that has lost its upper half in a foreign function call.
Nearness NearnessOfShortPointer(const ProcessModel& model, const Work& work, uint64_t enqueued, const Pointer& pointer,
                                const fact::BadAccess& access, bool on_host);

// Without a signature, a null pointer looks like a zero, and nothing keeps a number from a pointer's place. Adds the
// arguments that would explain a page which nothing else does. They rank no suspect: most kernels take such numbers.
// Of a kernel that has equals, only zeros are added.
void AddUntypedArguments(const ProcessModel& model, const Work& work, bool has_equals, fact::BadAccess& access);

}  // namespace culprit

// Clients that find CUPTI with dlopen and dlsym, as Triton's Proton and JAX's profiler do.
//
// They get the shim's answers in place of the functions that deal with the subscription. The first CUPTI file that
// subscribes shuts out all others for the life of the process, even after cuptiFinalize (seen with driver 580 and
// CUPTI 12.8, 13.0 and 13.2). So a client that opened another file than the shim's gets all other functions from the
// shim's.
#pragma once

namespace culprit::shim {

// What the code at `caller` is to get for dlsym(handle, name), where the name starts with "cupti". Null leaves the
// answer, and any error, to the loader, which is to look in `handle` as this function leaves it.
void* LookUpCupti(void*& handle, const char* name, const void* caller);

}  // namespace culprit::shim

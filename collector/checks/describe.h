// Puts calls, work and streams into a finding's words.
#pragma once

#include <string>
#include <string_view>

#include "collector/checks/check.h"
#include "collector/state/suspects.h"

namespace culprit {

// A finding at the call's site, still without its message.
Finding Blame(const Scene& scene, Kind kind, Severity severity, const CallRef& call);
Finding Blame(const Scene& scene, Kind kind, Severity severity, const Work& work);

Related Relate(const Scene& scene, std::string_view role, const CallRef& call, uint32_t kernel = 0);
void AddTest(const Site& site, std::vector<std::string>& tests);

std::string KernelName(const Scene& scene, uint32_t kernel);  // demangled, in full
std::string WorkName(const Scene& scene, const Work& work);   // the kernel, shortened, or else the API
std::string StreamName(const Scene& scene, uint32_t stream);  // "stream 2 (created at solver.cu:18)"
std::string At(const Scene& scene, const CallRef& call);      // "solver.cu:41"
std::string CallAt(const Scene& scene, const CallRef& call);  // "cudaMemcpy at solver.cu:58"
std::string ErrorName(uint32_t code, bool driver);
std::string ObjectName(const Object& object);  // "4 MiB of device memory", "a stream"

StreamStatus Status(const Scene& scene, const Frontier& frontier);

// Whether the user's own code asked for the wait that this call makes.
bool IsAskedFor(const Site& site);

}  // namespace culprit

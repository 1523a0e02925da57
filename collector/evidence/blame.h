// Turns calls, work, streams and objects into the parts of a finding, which outlast the state.
#pragma once

#include <string>

#include "collector/evidence/model.h"
#include "collector/report/report.h"

namespace culprit {

// A finding at the call's site, still without the facts of its kind.
Finding Blame(const ProcessModel& model, Kind kind, Severity severity, const CallRef& call);
Finding Blame(const ProcessModel& model, Kind kind, Severity severity, const Work& work);

Related Relate(const ProcessModel& model, Role role, const CallRef& call, uint32_t kernel = 0);

fact::Mention Mention(const ProcessModel& model, const CallRef& call);
fact::Mention Mention(const ProcessModel& model, const Work& work);
fact::Stream StreamFact(const ProcessModel& model, uint32_t stream);
fact::Object ObjectFact(const ProcessModel& model, const Object& object);
fact::Object ObjectFact(const ProcessModel& model, const Released& object);
StreamStatus Status(const ProcessModel& model, const Frontier& frontier);

std::string KernelName(const ProcessModel& model, uint32_t kernel);  // demangled, in full
// By the numbers of Work::arguments. Nothing if its name does not tell.
std::optional<std::vector<std::string>> ParametersOf(const ProcessModel& model, uint32_t kernel);
void NameKernel(const std::string& symbol, Finding& finding);
void NameKernel(const ProcessModel& model, uint32_t kernel, Finding& finding);
bool RunsKernel(const ProcessModel& model, const Work& work, std::string_view mangled);
bool MayLaunch(const ProcessModel& model, const Work& work);  // from the GPU
uint64_t EpochNs(const ProcessModel& model, uint64_t monotonic_ns);
std::string ErrorName(uint32_t code, bool driver);

// Whether the user wrote the kernel.
bool IsOwnKernel(const ProcessModel& model, const Work& work);
bool IsOwnTritonLaunch(const ProcessModel& model, const Work& work);

// Whether the kernel came with an installed library, so that the user cannot build it anew.
bool IsPrebuilt(const ProcessModel& model, const Work& work);

// Whether installed code wrote its source while the program ran, even if around a piece of the user's.
bool IsGenerated(const ProcessModel& model, const Work& work);

// Whether the user's own code asked for the wait that this call makes.
bool IsAskedFor(const Site& site);

// Says whose call it was, so that the cure fits: a Python framework's, or a native library function's.
template <typename Facts>
void DescribeCaller(const Site& site, Facts& facts) {
  const bool foreign = site.caller != Owner::kUser;
  facts.set_python(foreign && site.python);
  if (foreign && !site.python) facts.set_library_function(site.entry.empty() ? site.entry_module : site.entry);
}

// Of a call at this site that has waited.
bool WaitedOnlyForItself(const ProcessModel& model, const Wait& wait, const Site& site);

// For findings and timelines alike, so that both give the same time.
bool CountsAsWait(const ProcessModel& model, const Wait& wait, const Site& site);

}  // namespace culprit

// The one table of the kinds of finding.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// ROW(enumerator, name, its highest severity, the check that finds it, meaning), in the order in which findings of one
// severity are best fixed. A check may find more than one kind.
#define CULPRIT_KINDS(ROW)                                                                                 \
  ROW(kUseAfterRelease, "use-after-release", kError, CheckUseAfterRelease,                                 \
      "Something was used after it had been freed or destroyed.")                                          \
  ROW(kOutOfBounds, "out-of-bounds", kError, CheckOutOfBounds, "A copy or memset leaves its allocation.")  \
  ROW(kDeviceFault, "device-fault", kError, CheckDeviceFaults, "GPU work faulted and killed the context.") \
  ROW(kHang, "hang", kError, CheckHangs,                                                                   \
      "The GPU does not finish work for which a host thread has long been waiting.")                       \
  ROW(kCaptureInvalidated, "capture-invalidated", kError, CheckCaptures, "A call broke a stream capture.") \
  ROW(kStaleError, "stale-error", kError, CheckFailedCalls,                                                \
      "A call's error stayed in the last-error slot, and a later check picked it up.")                     \
  ROW(kFailedCall, "failed-call", kError, CheckFailedCalls, "A CUDA call failed.")                         \
  ROW(kLeak, "leak", kError, CheckLeaks, "Something was created and never released.")                      \
  ROW(kCaptureEscape, "capture-escape", kWarning, CheckCaptureEscapes,                                     \
      "Work ran at once during a capture, and is missing from every replay.")                              \
  ROW(kStreamRace, "stream-race", kWarning, CheckStreamRaces,                                              \
      "Nothing orders two pieces of work on the same memory, one of which writes.")                        \
  ROW(kHostRace, "host-race", kWarning, CheckHostRaces,                                                    \
      "The host changed an upload's pinned source before the copy had read it.")                           \
  ROW(kForbiddenSync, "forbidden-sync", kError, CheckForbiddenSyncs,                                       \
      "A call waited, or can wait, inside a range that is to have no sync.")                               \
  ROW(kHiddenSync, "hidden-sync", kWarning, CheckHiddenSyncs,                                              \
      "A call made the host wait for the GPU although the code asked for no wait.")                        \
  ROW(kSlowCopy, "slow-copy", kWarning, CheckSlowCopies,                                                   \
      "Repeated copies with pageable memory held the host for a real share of the run.")                   \
  ROW(kGrowth, "growth", kWarning, CheckGrowth, "The live objects or bytes from one site kept rising.")    \
  ROW(kUnawaitedDownload, "unawaited-download", kNote, CheckUnawaitedDownloads,                            \
      "The program never waited for a copy to the host to finish.")                                        \
  ROW(kAllocationChurn, "allocation-churn", kNote, CheckAllocationChurn,                                   \
      "A loop allocates and frees the same memory again and again.")

namespace culprit {

enum class Severity : uint8_t { kNote, kWarning, kError };

#define CULPRIT_ROW(enumerator, name, worst, check, meaning) enumerator,
enum class Kind : uint8_t { CULPRIT_KINDS(CULPRIT_ROW) };
#undef CULPRIT_ROW

#define CULPRIT_ROW(enumerator, name, worst, check, meaning) std::string_view(name),
inline constexpr std::array kKindNames = {CULPRIT_KINDS(CULPRIT_ROW)};
#undef CULPRIT_ROW

#define CULPRIT_ROW(enumerator, name, worst, check, meaning) std::string_view(meaning),
inline constexpr std::array kKindMeanings = {CULPRIT_KINDS(CULPRIT_ROW)};
#undef CULPRIT_ROW

#define CULPRIT_ROW(enumerator, name, worst, check, meaning) Severity::worst,
inline constexpr std::array kHighestSeverities = {CULPRIT_KINDS(CULPRIT_ROW)};
#undef CULPRIT_ROW

inline Severity HighestSeverity(Kind kind) { return kHighestSeverities[static_cast<size_t>(kind)]; }
inline std::string_view Name(Kind kind) { return kKindNames[static_cast<size_t>(kind)]; }
inline std::string_view Meaning(Kind kind) { return kKindMeanings[static_cast<size_t>(kind)]; }

}  // namespace culprit

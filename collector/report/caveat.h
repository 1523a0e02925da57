// What a report says about its own reach.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "collector/report/kinds.h"

namespace culprit {

// A reason why the report cannot vouch for the run.
struct Caveat {
  // Traces store these numbers, so new types go at the end.
  enum class Type : uint8_t {
    kQuoted,  // `detail` is a sentence from an earlier report
    kNoCuda,
    kUntraceable,  // `detail` is the obstacle
    kCuptiOff,
    kCuptiMissing,  // in these three, `detail` is the shim's reason
    kCuptiTaken,
    kCuptiDetached,
    kCuptiLate,
    kCuptiOld,     // `detail` is its path
    kLostRecords,  // `count` of them, for the system's reason in `detail`
    kDamaged,      // `detail` says where
    kRotated,
    kDroppedAfterFault,
    kAnalysisFailed,  // `detail` is the error
    kStillRunning,
    kUntracedProcess,  // `detail` is the reason, and `count` more are missing too
    kFellBehind,       // the size limit dropped calls before they had been read
    kStoredWithOtherOptions,
    kUnprovenWaits,  // in these three, markers that were left out would have told; `count` says for how many calls
    kUnprovenFrees,
    kUnprovenHang,
    kForgottenReleases,  // `count` of them
    kDroppedRanges,
    kCutRangeName,
    kTooManyBusyStreams,
    kWordsWithdrawn,  // `detail` is the disagreement
    kUnreadDump,      // `detail` is its name
  };

  Type type = Type::kQuoted;
  std::string subject;  // the process or its folder; empty for the whole run
  std::string detail;
  uint64_t count = 0;
  std::string text;  // filled in last, by the viewer's wording

  // If set, every record is there and only this kind may have been missed. A gate that ignores the kind can still pass.
  std::optional<Kind> blinds;

  bool operator==(const Caveat&) const = default;
};

// Something that limits the detail, though nothing was missed.
struct Remark {
  // Traces store these numbers, so new types go at the end.
  enum class Type : uint8_t {
    kMarkersFailed,  // `detail` is the shim's reason
    kMarkersOff,
    kGpuTimesRefused,
    kUnreadablePython,  // `detail` is its version
    kModuleGone,        // in these two, `detail` is the module's file name
    kModuleWithoutLines,
    kStoredFindings,
    kUnknownWork,  // `detail` is the function
    kDeepStacks,
    kCutNames,
    kFewChannels,
    kTensorsOff,
    kTensorsNotUnderstood,
    kBlocksDisagree,
    kUncheckedUploads,
  };

  Type type = Type::kMarkersOff;
  std::string detail;
  std::string text;  // filled in last, by the viewer's wording

  bool operator==(const Remark&) const = default;
};

}  // namespace culprit

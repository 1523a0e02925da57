// Notices when the host changes the pinned source of an upload that is still queued.
//
// The source is read when the upload's call returns, and once more: at this thread's next upload from the same bytes,
// or before its next wait. A difference counts only if the work ahead of the upload is still unfinished after that.
// Neither the contents nor their checksum leave the process.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "shim/record/open_call.h"
#include "shim/record/recording.h"

namespace culprit::shim {

class SourceWatch {
 public:
  SourceWatch(Recording& recording, Lane& lane) : recording_(recording), lane_(lane) {}

  // Before the call is given its time.
  void Enter(const OpenCall& call) {
    if (!uploads_.empty() && call.can_block) [[unlikely]]
      ReadAgain(call);
  }

  // After a copy has succeeded, and before its own marker.
  void Add(const OpenCall& call);

 private:
  struct Upload {
    const Stream* stream;
    uint32_t stream_id;
    uint64_t ticket;
    uint64_t ahead;  // the ticket of the last marker or word before it
    uint64_t source;
    uint64_t bytes;
    uint32_t checksum;
  };

  [[nodiscard]] bool IsQueued(const Upload& upload) const;
  std::optional<uint32_t> Checksum(const Upload& upload);
  [[gnu::cold]] void ReadAgain(const OpenCall& call);

  Recording& recording_;
  Lane& lane_;
  std::vector<Upload> uploads_;
  std::vector<char> buffer_;
};

}  // namespace culprit::shim

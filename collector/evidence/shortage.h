// Who was in the way when memory ran out.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "collector/evidence/model.h"
#include "collector/report/report.h"

namespace culprit {

struct Shortage {
  // The blocks of one line, which keep a pool from giving back the segments around them.
  struct Pin {
    Holding blocks;
    uint64_t unusable = 0;  // the rest of those segments
  };

  std::vector<Holder> holders;
  std::vector<Pin> pins;
  std::optional<pb::Block> refusal;

  // As things stand, for a call that has just failed or a pool that has just refused.
  static Shortage OfCall(const ProcessModel& model, const Call& call);
  static Shortage OfPool(const ProcessModel& model, const pb::Block& refusal);

  void AddTo(const ProcessModel& model, Finding& finding) const;
};

}  // namespace culprit

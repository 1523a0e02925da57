// Builds a timeline during a pass over the trace.
#pragma once

#include <cstdint>
#include <memory>

#include "collector/report/report.h"
#include "viewer/timeline/timeline.h"

namespace culprit {

class Observer;

class TimelineRecorder {
 public:
  // `first_look` is the report of an earlier pass over the same traces. About `budget` calls are kept one by one.
  TimelineRecorder(const Report& first_look, uint64_t budget);
  ~TimelineRecorder();

  Observer* observer();
  [[nodiscard]] const Timeline& timeline() const { return timeline_; }

 private:
  Timeline timeline_;
  std::unique_ptr<Observer> observer_;
};

}  // namespace culprit

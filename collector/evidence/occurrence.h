// Which of a line's many launches this one was.
#pragma once

#include "collector/evidence/model.h"
#include "collector/report/facts.pb.h"

namespace culprit {

// `enqueued` is the work itself, or the replay that ran it.
void DescribeOccurrence(const ProcessModel& model, const Work& work, const Work& enqueued, fact::Suspects& facts);

}  // namespace culprit

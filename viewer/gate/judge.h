#pragma once

#include "viewer/gate/fail_on.h"
#include "viewer/gate/verdict.h"

namespace culprit {

Verdict Judge(Report report, const FailOn& fail_on);

}  // namespace culprit

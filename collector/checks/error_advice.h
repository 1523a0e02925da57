// Cause and cure for the errors that people meet, with this run's values.
#pragma once

#include "collector/checks/check.h"

namespace culprit {

// For a call that failed by itself.
void ExplainFailure(const Scene& scene, const pb::Call& fields, Finding& finding);

// What the work did, for an error that killed the context: "accessed an illegal address".
std::string_view FaultWords(uint32_t code);
std::string FaultAdvice(const Scene& scene, uint32_t code, const std::string& kernel);
bool BlamesHardware(uint32_t code);

void ExplainHealth(const pb::Health& health, Finding& finding);

}  // namespace culprit

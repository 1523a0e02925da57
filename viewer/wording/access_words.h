// The access that faulted, in words. Each is empty where the driver's report adds nothing.
#pragma once

#include <string>

#include "viewer/wording/draft.h"

namespace culprit {

// "wrote just past the end of a buffer"
std::string AccessDeed(const fact::BadAccess& access);

// "the buffer is argument 1: 66 MiB of device memory, allocated at solver.cu:18". `whose` is empty for a sole suspect.
std::string AccessEvidence(const fact::BadAccess& access, const std::string& whose, Draft& draft);

// The other explanation of an address in freed memory that no argument leads to.
std::string StalePointerEvidence(const fact::BadAccess& access, Draft& draft);

std::string AccessAdvice(const fact::BadAccess& access);

}  // namespace culprit

// What culprit says about itself: one line each, on standard error, from any thread.
#pragma once

#include <string_view>

namespace culprit {

void LogError(std::string_view message);
void LogNotice(std::string_view message);

}  // namespace culprit

// A timeline as the page reads it. page/model/data.ts has the types.
#pragma once

#include <string>

#include "viewer/timeline/timeline.h"

namespace culprit {

std::string TimelineJson(const Timeline& timeline);

}  // namespace culprit

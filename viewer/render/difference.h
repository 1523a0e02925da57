// The two forms of `culprit diff`.
#pragma once

#include <ostream>

#include "viewer/gate/difference.h"
#include "viewer/terminal/page.h"

namespace culprit {

void WriteDifferenceText(const Difference& difference, Page& page);
void WriteDifferenceJson(const Difference& difference, std::ostream& out);

}  // namespace culprit

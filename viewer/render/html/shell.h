// The page without its data, as embed.py puts it together when culprit is built.
#pragma once

#include <string_view>

namespace culprit {

extern const std::string_view kPageBeforeText;
extern const std::string_view kPageBeforeData;
extern const std::string_view kPageAfterData;

}  // namespace culprit

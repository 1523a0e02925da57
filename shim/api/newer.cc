#include "shim/api/newer.h"

#include <fnmatch.h>

#include <algorithm>
#include <atomic>
#include <string>
#include <string_view>

namespace culprit::shim {
namespace {

std::array<std::atomic<const Api*>, size_t{2} * kCallbackIds> newer_apis;

std::string PublicName(std::string_view name) {
  name.remove_prefix(std::min(name.find_first_not_of('_'), name.size()));
  for (const char* suffix : {"_ptsz", "_ptds", "_v"}) name = name.substr(0, name.find(suffix));
  return std::string(name);
}

// A new variant of a function with a row goes by that row, whatever patterns its name also fits.
bool IsHarmless(const std::string& name) {
  const auto matters = [&](const Api& api) { return api.op != Op::kOther && api.name.data() == name; };
  const auto is_other = [&](const Api& api) { return api.name.data() == name; };
  const auto lists = [&](const char* pattern) { return fnmatch(pattern, name.c_str(), 0) == 0; };
  return std::ranges::none_of(AllApis(), matters) &&
         (std::ranges::any_of(AllApis(), is_other) || std::ranges::any_of(FunctionsWithoutRow(), lists));
}

}  // namespace

const Api& DescribeNewer(uint32_t slot, const char* variant) {
  if (const Api* known = newer_apis[slot]) return *known;
  const std::string name = PublicName(variant != nullptr ? variant : "unknown");
  auto* api = new Api{};
  name.copy(api->name.data(), api->name.size() - 1);
  api->slot = static_cast<uint16_t>(slot);
  api->plain = IsHarmless(name);
  api->op = api->plain ? Op::kOther : Op::kUnknown;
  api->driver = slot >= kCallbackIds;
  const Api* first = nullptr;
  return newer_apis[slot].compare_exchange_strong(first, api) ? *api : *first;
}

}  // namespace culprit::shim

// Searches objects that are laid out as the driver's are.
#include "shim/driver/code_address.h"

#include <gtest/gtest.h>

#include <array>
#include <set>
#include <string>
#include <vector>

namespace culprit::shim {
namespace {

uint64_t AddressOf(const void* object) { return reinterpret_cast<uintptr_t>(object); }

TEST(CodeAddress, FindsEveryFunctionOfALongTableAndNoneOfAnotherModule) {
  constexpr size_t kFunctions = 3000;
  constexpr size_t kEntryWords = 5;
  constexpr size_t kStranger = 7;
  std::vector<uint64_t> module(128);
  std::vector<uint64_t> table(kFunctions * kEntryWords + 256);
  std::vector<std::array<uint64_t, 64>> objects(kFunctions);
  std::vector<std::string> names(kFunctions);
  std::vector<uint64_t> index(128);
  module[74] = AddressOf(index.data());
  index[2] = AddressOf(table.data());
  for (size_t i = 0; i < kFunctions; ++i) {
    names[i] = "function" + std::to_string(i);
    names[i].resize(std::max(names[i].size(), i % 1000 == 0 ? 4096 + 3 * i : 0), '_');  // as long as a template's
    objects[i][1] = table[i * kEntryWords] = AddressOf(names[i].c_str());
    objects[i][4] = i == kStranger ? 8 : AddressOf(module.data());
    table[i * kEntryWords + 2] = AddressOf(&objects[i]);
  }
  std::multiset<std::string> found;
  for (const NamedFunction& function :
       FindFunctions(Mappings(), AddressOf(module.data()), {AddressOf(objects.data()), names[0]}))
    found.insert(function.name);
  std::multiset<std::string> expected(names.begin(), names.end());
  expected.erase(names[kStranger]);
  EXPECT_EQ(found, expected);
}

}  // namespace
}  // namespace culprit::shim

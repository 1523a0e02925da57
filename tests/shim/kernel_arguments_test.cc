#include "shim/record/kernel_arguments.h"

#include <gtest/gtest.h>

#include <cstring>
#include <vector>

#include "shim/protocol/addresses.h"
#include "shim/protocol/argument_key.h"

namespace culprit::shim {
namespace {

using protocol::kAddressLimit;
using protocol::kLowestAddress;
using Numbers = std::vector<uint64_t>;

// Of a launch whose one parameter holds these words, at an odd address and with nothing behind it.
Numbers Read(const Numbers& words) {
  const auto bytes = static_cast<uint32_t>(words.size() * sizeof(uint64_t));
  std::vector<char> memory(1 + bytes);
  const char* const parameter = static_cast<char*>(std::memcpy(&memory[1], words.data(), bytes));
  const Kernel kernel{.parameters = {{0, bytes}}};
  KernelArguments arguments(&kernel, {.parameters = reinterpret_cast<uintptr_t>(&parameter)});
  Numbers all;
  while (!arguments.AtEnd()) {
    std::vector<char> room(2 * KernelArguments::kMostBytes);
    Encoder out(room.data());
    arguments.WriteSome(out);
    EXPECT_LE(out.cursor() - room.data(), KernelArguments::kMostBytes);
    for (const char* at = room.data(); at != out.cursor();) all.push_back(protozero::decode_varint(&at, out.cursor()));
  }
  return all;
}

TEST(KernelArguments, FindsAnAddressAtEachPlaceOfAStruct) {
  for (size_t size = 2; size <= 70; ++size) {
    for (size_t place = 0; place < size; ++place) {
      Numbers words(size, 0x100);
      words[place] = 0x7f12'3456'7800;
      ASSERT_EQ(Read(words), (Numbers{protocol::KeyInStruct(0, 8 * place), 0x7f12'3456'7800})) << size << ' ' << place;
    }
  }
}

TEST(KernelArguments, KeepsOfAStructOnlyWhatMayBeAnAddress) {
  const Numbers words = {kLowestAddress - 1, kLowestAddress,    kAddressLimit - 1, kAddressLimit, 0,
                         ~uint64_t{0},       uint64_t{1} << 63, ~kLowestAddress};
  EXPECT_EQ(Read(words),
            (Numbers{protocol::KeyInStruct(0, 8), kLowestAddress, protocol::KeyInStruct(0, 16), kAddressLimit - 1}));
}

TEST(KernelArguments, ReadsAStructOfManyAddressesInParts) {
  Numbers words;
  Numbers expected;
  for (uint64_t place = 0; place < 499; ++place) {
    words.push_back(kLowestAddress + place);
    expected.insert(expected.end(), {protocol::KeyInStruct(0, 8 * place), words.back()});
  }
  EXPECT_EQ(Read(words), expected);
}

}  // namespace
}  // namespace culprit::shim

// Holds the reading of instructions against what the toolkit's assembler emits for unread_arguments.cu.
#include "shim/record/unread_arguments.h"

#include <gtest/gtest.h>

#include <map>
#include <string>

#include "shim/record/device_code.h"
#include "tests/shim/cubin_file.h"

namespace culprit::shim {
namespace {

std::string Letters(const UnreadArguments& unread, uint32_t bytes) {
  std::string letters;
  for (uint32_t offset = 0; offset < bytes; offset += 8) letters += unread.SplitsWord(offset, bytes) ? 'u' : 'r';
  return letters;
}

std::map<std::string, std::string> LettersByKernel(const std::string& image) {
  const Cubin cubin(image);
  std::map<std::string, std::string> all;
  for (const auto& [name, unread] : InspectDeviceCode(cubin, true).unread_arguments)
    all.emplace(name, Letters(unread, cubin.ParametersByKernel().at(name).bytes));
  return all;
}

class UnreadArgumentsTest : public testing::Test {
 protected:
  void SetUp() override {
    if (image_.empty()) GTEST_SKIP() << "needs nvcc";
  }

  [[nodiscard]] UnreadArguments Of(std::string_view kernel) const {
    return InspectDeviceCode(Cubin(image_), true).unread_arguments.at(kernel);
  }

 private:
  const std::string image_ = CubinFile("unread", 90);
};

TEST_F(UnreadArgumentsTest, FindsTheWordsThatAKernelCannotUseAsAddresses) {
  for (const unsigned architecture : {75, 80, 90, 100, 120}) {
    const auto kernels = LettersByKernel(CubinFile("unread", architecture));
    EXPECT_EQ(kernels.size(), 15);
    for (const auto& [name, letters] : kernels) {
      const std::string expected = name == "large"          ? "r" + std::string(1024, 'u') + "ru"
                                   : name.ends_with("_all") ? std::string(letters.size(), 'r')
                                                            : name.substr(name.rfind('_') + 1);
      EXPECT_FALSE(letters.empty());
      EXPECT_EQ(letters, expected) << name << " for sm_" << architecture;
    }
  }
}

TEST_F(UnreadArgumentsTest, FindsNoneInCodeForTheDebugger) {
  const auto kernels = LettersByKernel(CubinFile("unread_debug", 90));
  EXPECT_EQ(kernels.at("members_rur"), "rrr");
  for (const auto& [name, letters] : kernels) EXPECT_EQ(letters.find('u'), std::string::npos) << name;
}

TEST_F(UnreadArgumentsTest, FindsNoneInCodeThatReadsTheBanksAddressOrAnUnknownSlot) {
  const std::string image = CubinFile("unread", 90);
  const auto with = [&](uint64_t slot) {
    return Letters({CodeWithSlot(image, "by_address_all", slot), 90, {0x210, 32}}, 32);
  };
  EXPECT_EQ(with(0xc0), "rrrr");
  EXPECT_EQ(with(0x100), "rrrr");
  EXPECT_EQ(with(0x20), "uuur");  // the window of local memory
}

TEST_F(UnreadArgumentsTest, FindsNoneForGpusThatWereNotChecked) {
  const Cubin::Parameters place{0x210, 16};
  EXPECT_EQ(Letters({"", 90, place}, 16), "uu");
  EXPECT_EQ(Letters({"", 70, place}, 16), "rr");
  EXPECT_EQ(Letters({"", 130, place}, 16), "rr");
}

TEST_F(UnreadArgumentsTest, FindsNoneWhereTheDriverGivesAnotherSize) {
  EXPECT_EQ(Letters(Of("members_rur"), 32), "rrrr");
}

TEST_F(UnreadArgumentsTest, KeepsWhatNoNamesakeReads) {
  UnreadArguments unread = Of("members_rur");
  EXPECT_FALSE(unread.Intersect(Of("plain_rur")));
  EXPECT_EQ(Letters(unread, 24), "rur");
  for (const std::string_view other : {"optional_rru", "empty_uu", "by_address_all"}) {
    unread = Of("members_rur");
    EXPECT_TRUE(unread.Intersect(Of(other))) << other;
    EXPECT_EQ(Letters(unread, 24), "rrr") << other;
  }
}

}  // namespace
}  // namespace culprit::shim

#include "collector/state/address_space.h"

#include <gtest/gtest.h>

namespace culprit {
namespace {

class AddressSpaceTest : public testing::Test {
 protected:
  static constexpr uint64_t kBase = uint64_t{1} << 40;

  void Add(Level level, uint64_t offset, uint64_t bytes) {
    space_.Add(level, {.resource = pb::RESOURCE_DEVICE_MEMORY, .handle = kBase + offset, .bytes = bytes}, changes_);
  }

  void Release(Level level, uint64_t offset) {
    std::vector<Object> taken;
    space_.level(level).Take(kBase + offset, kBase + offset + 1, taken);
    ASSERT_EQ(taken.size(), 1U);
    changes_.clear();
    space_.Release(level, {taken.front(), {.number = ++calls_}}, changes_);
  }

  // The size of what holds the address tells the ranges apart; zero for none.
  static uint64_t Size(const Object* object) { return object != nullptr ? object->bytes : 0; }
  [[nodiscard]] uint64_t Live(uint64_t offset) const { return Size(space_.At(kBase + offset)); }
  [[nodiscard]] uint64_t Gone(uint64_t offset) const { return Size(space_.ReleasedAt(kBase + offset)); }

  AddressSpace space_;
  std::vector<Change> changes_;
  uint64_t calls_ = 0;
};

TEST_F(AddressSpaceTest, AnAddressBelongsToTheInnermostUsableRange) {
  Add(Level::kReservation, 0, 8192);
  Add(Level::kAllocation, 0, 4096);
  Add(Level::kBlock, 512, 256);
  EXPECT_EQ(Live(511), 4096U);
  EXPECT_EQ(Live(512), 256U);
  EXPECT_EQ(Live(767), 256U);
  EXPECT_EQ(Live(768), 4096U);
  EXPECT_EQ(Live(4096), 0U);
  EXPECT_EQ(Size(space_.level(Level::kReservation).LiveAt(kBase + 4096)), 8192U);
}

TEST_F(AddressSpaceTest, AReleasedBlockIsRememberedInsideItsSegmentUntilItsBytesAreReused) {
  Add(Level::kAllocation, 0, 4096);
  Add(Level::kBlock, 512, 256);
  Release(Level::kBlock, 512);
  EXPECT_EQ(Live(600), 4096U);
  EXPECT_EQ(Gone(600), 256U);
  Add(Level::kBlock, 640, 512);
  EXPECT_EQ(Gone(600), 0U);
  EXPECT_EQ(Live(700), 512U);
}

TEST_F(AddressSpaceTest, ASegmentTakesOnlyItsOwnBlocksAlong) {
  Add(Level::kAllocation, 0, 4096);
  Add(Level::kAllocation, 4096, 2048);
  Add(Level::kBlock, 512, 256);
  Add(Level::kBlock, 4096, 128);
  Release(Level::kAllocation, 0);
  ASSERT_EQ(changes_.size(), 1U);
  EXPECT_EQ(changes_.front().object.bytes, 256U);
  EXPECT_EQ(Live(512), 0U);
  EXPECT_EQ(Gone(512), 256U);
  EXPECT_EQ(Gone(0), 4096U);
  EXPECT_EQ(Live(4096), 128U);
}

TEST_F(AddressSpaceTest, TheOldestReleasesAreForgottenAndCounted) {
  for (uint64_t i = 0; i <= Lifetimes::kMaxReleased; ++i) {
    Add(Level::kAllocation, 16 * i, 16);
    Release(Level::kAllocation, 16 * i);
  }
  EXPECT_EQ(space_.level(Level::kAllocation).forgotten(), Lifetimes::kMaxReleased / 2);
  EXPECT_EQ(Gone(0), 0U);
  EXPECT_EQ(Gone(16 * Lifetimes::kMaxReleased), 16U);
}

}  // namespace
}  // namespace culprit

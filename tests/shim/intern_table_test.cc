#include "shim/containers/intern_table.h"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <thread>

namespace culprit::shim {
namespace {

TEST(InternTable, AgreesWithAMapThroughGrowthRemovalAndClearing) {
  static InternTable table;  // it never frees its memory
  std::map<uint64_t, uint64_t> model;
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int step = 1; step <= 30000; ++step) {
    const uint64_t key = (random() % 5000 + 1) << 12;  // aligned, as handles are
    const uint64_t value = random() % 4;
    ASSERT_EQ(table.Find(key), model[key]);
    table.Set(key, model[key] = value);
    if (step % 20000 != 0) continue;
    table.Clear();
    model.clear();
  }
  for (const auto& [key, value] : model) ASSERT_EQ(table.Find(key), value);
}

TEST(InternTable, AReaderBesideAWriterSeesAKeysOwnValueOrNone) {
  constexpr uint64_t kKeys = 50000;
  static InternTable table;
  std::atomic<uint64_t> written = 0;
  const std::jthread writer([&] {
    for (uint64_t key = 1; key <= kKeys; written = key++) table.Set(key, 3 * key);
  });
  for (uint64_t known = 0; known < kKeys;) {
    known = written;
    ASSERT_EQ(table.Find(known), 3 * known);
    ASSERT_EQ(table.Find(known / 2), 3 * (known / 2));
    const uint64_t next = table.Find(known + 1);
    ASSERT_TRUE(next == 0 || next == 3 * (known + 1));
    ASSERT_EQ(table.Find(kKeys + known + 1), 0);
  }
}

}  // namespace
}  // namespace culprit::shim

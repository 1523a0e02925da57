#include "shim/progress/turnstile.h"

#include <gtest/gtest.h>

#include <thread>
#include <vector>

namespace culprit::shim {
namespace {

TEST(Turnstile, TheLastToLeaveMarksForAll) {
  Turnstile turnstile;
  EXPECT_EQ(turnstile.TakeTicket(), 1);
  EXPECT_EQ(turnstile.TakeTicket(), 2);
  EXPECT_EQ(turnstile.LeaveUnlessAlone(), 0);
  EXPECT_EQ(turnstile.LeaveUnlessAlone(), 2);
  EXPECT_TRUE(turnstile.Occupied());
  turnstile.Leave();
  EXPECT_FALSE(turnstile.Occupied());
  EXPECT_EQ(turnstile.Tickets(), 2);
}

TEST(Turnstile, AVisitorToAnUnusedStreamHasNothingToMark) {
  Turnstile turnstile;
  turnstile.Enter();
  EXPECT_EQ(turnstile.LeaveUnlessAlone(), 0);
  EXPECT_FALSE(turnstile.Occupied());
}

TEST(Turnstile, AMarkerNeverPassesWorkThatIsNotYetEnqueued) {
  constexpr uint64_t kThreads = 4;
  constexpr uint64_t kRounds = 2000;
  Turnstile turnstile;
  std::vector<std::atomic<bool>> enqueued(kThreads * kRounds + 1);
  std::atomic<uint64_t> marked = 0;
  const auto work = [&] {
    for (uint64_t round = 0; round < kRounds; ++round) {
      const uint64_t ticket = turnstile.TakeTicket();
      if (ticket % 97 == 0) std::this_thread::yield();
      EXPECT_FALSE(enqueued[ticket].exchange(true));
      if (const uint64_t value = turnstile.LeaveUnlessAlone()) {
        const uint64_t previous = marked.exchange(value);
        EXPECT_LT(previous, value);
        for (uint64_t earlier = previous + 1; earlier <= value; ++earlier) EXPECT_TRUE(enqueued[earlier]);
        turnstile.Leave();
      }
    }
  };
  {
    std::vector<std::jthread> threads(kThreads);
    for (std::jthread& thread : threads) thread = std::jthread(work);
  }
  EXPECT_EQ(turnstile.Tickets(), kThreads * kRounds);
  EXPECT_GT(marked, 0);
  EXPECT_FALSE(turnstile.Occupied());
}

}  // namespace
}  // namespace culprit::shim

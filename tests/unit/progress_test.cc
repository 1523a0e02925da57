#include "viewer/terminal/progress.h"

#include <gtest/gtest.h>
#include <pty.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

namespace culprit {
namespace {

class ProgressTest : public testing::Test {
 protected:
  void SetUp() override {
    int theirs = -1;
    ASSERT_EQ(openpty(&terminal_, &theirs, nullptr, nullptr, nullptr), 0);
    dup2(theirs, STDERR_FILENO);
    close(theirs);
    setenv("TERM", "xterm", 1);
  }

  void TearDown() override {
    dup2(saved_, STDERR_FILENO);
    close(saved_);
    close(terminal_);
  }

  [[nodiscard]] std::string ReadThrough(const std::string& end) const {
    std::string shown;
    for (char c = 0; !shown.ends_with(end) && read(terminal_, &c, 1) == 1;) shown += c;
    return shown;
  }

 private:
  int terminal_ = -1;
  int saved_ = dup(STDERR_FILENO);
};

TEST_F(ProgressTest, ShowsTheActivityAndThenClearsItsLine) {
  {
    const Progress progress("reading \x1b[2J");
    EXPECT_TRUE(ReadThrough("reading \\x1b[2J").starts_with("\r"));
  }
  ASSERT_EQ(write(STDERR_FILENO, "!", 1), 1);
  EXPECT_TRUE(ReadThrough("!").ends_with("\r\x1b[K!"));
}

}  // namespace
}  // namespace culprit

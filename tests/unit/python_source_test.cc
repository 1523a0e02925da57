#include "collector/symbols/python_source.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

#include "collector/report/text.h"

namespace culprit {
namespace {

const std::string kKernel = "def gather(\n    data,\n):\n\n    at = place(data)\n    read(at)\n";

class CopiedFunction : public testing::Test {
 protected:
  void SetUp() override {
    fs::create_directories(folder_);
    std::ofstream(copy_) << "import triton\n@triton.jit\n" << kKernel << "def place(data):\n    return data\n";
  }
  void TearDown() override { fs::remove_all(folder_); }

  // Zero if it is not found.
  uint32_t LineIn(const std::string& text, uint32_t line_of_copy = 8) {
    std::ofstream(original_) << text;
    SymbolStore symbols;
    return FindOriginal({.file = copy_, .line = line_of_copy}, original_, symbols).value_or(Frame()).line;
  }

  const fs::path folder_ = fs::temp_directory_path() / Format("culprit-copied-{}", getpid());
  const std::string copy_ = folder_ / "copy.py";
  const std::string original_ = folder_ / "original.py";
};

TEST_F(CopiedFunction, IsFoundWhereverItLies) {
  EXPECT_EQ(LineIn(kKernel), 6);
  EXPECT_EQ(LineIn("\n\n" + kKernel + "    more()\n"), 8);
  EXPECT_EQ(LineIn("if x:\r\n\tdef gather(\r\n\t\tdata,\r\n\t):\r\n\t\r\n\t\tat = place(data)\r\n\t\tread(at)"), 7);
  EXPECT_EQ(LineIn("def place(data):\n    return data\n" + kKernel, 10), 2);
}

TEST_F(CopiedFunction, IsToldFromANamesakeOnlyByItsText) {
  EXPECT_EQ(LineIn("def gather(\n    data,\n):\n\n    at = 0\n    read(at)\n" + kKernel), 12);
  EXPECT_EQ(LineIn(kKernel + kKernel), 0);
}

TEST_F(CopiedFunction, IsNotFoundOnceItWasEditedOrMoved) {
  EXPECT_EQ(LineIn("def gather(\n    data,\n):\n\n    at = place(data)\n    read(at + 1)\n"), 0);
  EXPECT_EQ(LineIn("def gather(\n    data,\n):\n\n    at = place(data)\n"), 0);
  EXPECT_EQ(LineIn("# " + kKernel), 0);
  EXPECT_EQ(LineIn("from helpers import place\n" + kKernel, 10), 0);
  EXPECT_EQ(LineIn(kKernel, 1), 0);
}

TEST_F(CopiedFunction, StaysAsTheTraceKeptIt) {
  std::ofstream(original_) << kKernel;
  SymbolStore first;
  ASSERT_TRUE(FindOriginal({.file = copy_, .line = 8}, original_, first));
  first.Save(folder_);
  fs::remove(copy_);
  std::ofstream(original_) << std::string(20, '\n') << kKernel;
  SymbolStore later;
  later.Load(folder_);
  const Frame found = FindOriginal({.file = copy_, .line = 8}, original_, later).value_or(Frame());
  EXPECT_EQ(found.line, 6);
  EXPECT_EQ(found.function, "gather");
  EXPECT_EQ(found.source, "    read(at)");
}

}  // namespace
}  // namespace culprit

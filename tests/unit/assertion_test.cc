// The functions are spelt as nvcc 13.0 puts them into an assertion, and the kernels as they demangle.
#include "collector/evidence/assertion.h"

#include <gtest/gtest.h>

#include <initializer_list>
#include <utility>
#include <vector>

namespace culprit {
namespace {

using Pairs = std::initializer_list<std::pair<const char*, const char*>>;

std::string SourceLine(const std::string& file, uint32_t line) {
  const std::vector<std::string> lines = {"def first(p):", "    default = 1", "    def second (",
                                          "p):", "        pass"};
  return file == "k.py" && line <= lines.size() ? lines.at(line - 1) : "";
}

Assertion In(const std::string& function, const std::string& place = "a.cu:3") {
  return {place + ": " + function + ": block: [0,0,0], thread: [0,0,0] Assertion `x` failed.", SourceLine};
}

TEST(Assertion, AKernelIsKnownInEverySpelling) {
  for (const auto& [function, kernel] : Pairs{
           {"void st()", "st()"},
           {"void <unnamed>::anon(const float *, unsigned long, int)",
            "(anonymous namespace)::anon(float const*, unsigned long, int)"},
           {"void ns::<unnamed>::k(ns::<unnamed>::P *)", "ns::(anonymous namespace)::k(ns::(anonymous namespace)::P*)"},
           {"void ns::v1::inl(signed long, __half *, unsigned char, signed char, __nv_bool)",
            "ns::v1::inl(long, __half*, unsigned char, signed char, bool)"},
           {"void c(int *const *, void (*)(int, int), int (*)[4])", "c(int* const*, void (*)(int, int), int (*) [4])"},
           {"void c(int *const *)", "c"},
           {"void t(T *, std::make_unsigned<T>::type, std::array<T, N>) [with T = int; int N = 3]",
            "void t<int, 3>(int*, std::make_unsigned<int>::type, std::array<int, 3>)"},
           {"void t(const T *) [with T = Pair<int, float>]", "void t<Pair<int, float> >(Pair<int, float> const*)"},
           {"void v(int, A...) [with A = float; A = char]", "void v<float, char>(int, float, char)"},
           {"void v(int, A...)]", "void v<>(int)"},
           {"void lam(F, T) [with F = lambda [](int)->void; T = float]",
            "void lam<main::{lambda(int)#1}, float>(main::{lambda(int)#1}, float)"},
           {"std::enable_if<<expression>, void>::type en(T) [with T = int]",
            "std::enable_if<((sizeof (int))>(1)), void>::type en<int>(int)"}})
    EXPECT_TRUE(In(function).LiesIn(kernel)) << function;
}

TEST(Assertion, ADeviceFunctionIsNotTheKernelOfItsName) {
  for (const auto& [function, kernel] : Pairs{{"float scale(float)", "scale(float*, int)"},
                                              {"float scale(float)", "scale"},
                                              {"void add(float &, int)", "add(float*, int)"},
                                              {"void add(float *, int, int)", "add(float*, int)"},
                                              {"void add(T *, T) [with T = float]", "void add<float>(float*, int)"},
                                              {"void add(char, A...) [with A = float]", "void add<float>(int, float)"},
                                              {"void S::st(int) const", "st(int)"},
                                              {"lambda [](int)->auto::operator()(int)->auto", "lambda(int)"},
                                              {"scale", "scale(float*, int)"},
                                              {"", ""}})
    EXPECT_FALSE(In(function).LiesIn(kernel)) << function;
}

TEST(Assertion, ABareNameFitsAKernelInAnyScope) {
  EXPECT_TRUE(In("gather").HasNameOf("void at::native::(anonymous namespace)::gather<16, long>(char*, long)"));
  EXPECT_FALSE(In("gather").HasNameOf("void at::native::vectorized_gather<16, long>(char*, long)"));
  EXPECT_FALSE(In("float gather(float)").HasNameOf("gather(float*)"));
  EXPECT_FALSE(In("").HasNameOf(""));
}

TEST(Assertion, TritonsFunctionIsReadFromTheSource) {
  EXPECT_TRUE(In("unknown", "k.py:2").HasNameOf("first"));
  EXPECT_TRUE(In("unknown", "k.py:5").HasNameOf("second"));
  EXPECT_FALSE(In("unknown", "k.py:5").LiesIn("second"));
  for (const char* place : {"gone.py:5", "k.py", "k.py:0", "k.py:x", "k.py:4000000000"})
    EXPECT_FALSE(In("unknown", place).HasNameOf("second")) << place;
}

}  // namespace
}  // namespace culprit

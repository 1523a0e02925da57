#include "collector/names/numba.h"

#include <gtest/gtest.h>

#include "collector/report/text.h"
#include "shim/protocol/argument_key.h"

namespace culprit::numba {
namespace {

constexpr const char* kVector = "Array<float, 1, C, mutable, aligned>";

std::string Kernel(const std::string& parameters) { return "app::step[abi:v12][abi:cw51cXTL](" + parameters + ")"; }

// The counts are those of the PTX that numba-cuda 0.30 made for these types.
TEST(Numba, ATypeTakesAsManyWordsAsItsKernelHasParameters) {
  const std::vector<std::pair<std::string, size_t>> measured = {{"Array<float, 2, A, mutable, aligned>", 9},
                                                                {"Array<unsigned char, 3, F, readonly, aligned>", 11},
                                                                {"Array<half, 0, C, mutable, aligned>", 5},
                                                                {"Array<Record<457>, 1, C, mutable, unaligned>", 7},
                                                                {"signed char", 1},
                                                                {"unsigned long long", 1},
                                                                {"complex64", 2},
                                                                {"datetime64_5bs_5d", 1},
                                                                {"Record<457>", 1},
                                                                {"UniTuple<long long, 3>", 3},
                                                                {Format("UniTuple<{}, 2>", kVector), 14},
                                                                {Format("Tuple<int, {} >", kVector), 8},
                                                                {"Tuple", 0},
                                                                {"IntEnum_3cint64_3e_28E_29", 1},
                                                                {"float32_2a", 1},
                                                                {"void", 1}};
  for (const auto& [type, words] : measured) {
    const Signature signature = SignatureOf(Kernel(type + ", int")).value();
    EXPECT_EQ(signature.keys.size(), words + 1) << type;
    EXPECT_EQ(signature.keys.back(), protocol::KeyOfArgument(1)) << type;
  }
}

TEST(Numba, AnArrayIsAPointerAndATupleAStruct) {
  const std::string pair = Format("UniTuple<{}, 2>", kVector);
  const Signature signature = SignatureOf(Kernel("Array<int, 0, C, readonly, aligned>, " + pair)).value();
  EXPECT_EQ(signature.types, (std::vector<std::string>{"int const*", pair}));
  std::vector<std::optional<uint64_t>> keys(19);
  keys[4] = protocol::KeyOfArgument(0);
  keys[9] = protocol::KeyInStruct(1, 0);
  keys[16] = protocol::KeyInStruct(1, 8);
  EXPECT_EQ(signature.keys, keys);
}

TEST(Numba, AnUnknownOrEndlessTypeGivesNoSignature) {
  for (const std::string& type :
       {std::string("P_28int64_20x_202_29"), std::string("Array<"), std::string("UniTuple<UniTuple<int, 4000>, 4000>"),
        std::string("Array<int, -1, C, mutable, aligned>"),
        std::string("Tuple<Tuple<Tuple<Tuple<Tuple<Tuple<Tuple<Tuple<Tuple<int> > > > > > > > >")}) {
    EXPECT_FALSE(SignatureOf(Kernel(type))) << type;
  }
}

TEST(Numba, AKernelInsideFunctionsIsNamedByThem) {
  EXPECT_EQ(ShortName("app::outer::_3clocals_3e::make::_3clocals_3e::step[abi:v1][abi:cw51](int)"),
            "app::outer::make::step(int)");
}

TEST(Numba, OnlyItsOwnTagsLeaveAShortName) {
  EXPECT_EQ(ShortName(Kernel("int")), "app::step(int)");
  EXPECT_EQ(LastName(Kernel("int")), "step");
  for (const char* other : {"name[abi:cxx11](int)", "step[abi:v2](int)", "f(T[abi:v1][abi:x])"}) {
    EXPECT_EQ(ShortName(other), other);
    EXPECT_FALSE(SignatureOf(other));
  }
}

}  // namespace
}  // namespace culprit::numba

// All dumps here but one are made up, around a code image that nvcc has built.
#include "collector/dump/gpu_dump.h"

#include <elf.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <random>
#include <set>
#include <span>

#include "collector/dump/cubin.h"
#include "collector/dump/dump_file.h"

namespace culprit {
namespace {

constexpr const char* kSource = CULPRIT_SOURCE_DIR "/tests/dumps/kernels.cu";
constexpr uint64_t kInstructionBytes = 16;
constexpr uint32_t kIllegalAddress = 14;
constexpr uint32_t kMisalignedAddress = 6;

uint32_t LineOf(const std::string& mark) {
  const std::string source = ReadFile(kSource, 1 << 20).value();
  return 1 + static_cast<uint32_t>(std::ranges::count(source.substr(0, source.find('[' + mark + ']')), '\n'));
}

template <typename Value>
std::string BytesOf(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

class MadeUpDump {
 public:
  uint32_t Add(dump::Table table, const std::string& bytes, size_t entry_size = 0, dump::Place parent = {}) {
    sections_.push_back({0, SHT_LOUSER + static_cast<uint32_t>(table), 0, 0, sizeof(Elf64_Ehdr) + body_.size(),
                         bytes.size(), parent.section, parent.index, 1, entry_size});
    body_ += bytes;
    return static_cast<uint32_t>(sections_.size() - 1);
  }

  // With fields at each entry's end that the reader does not know, as a newer driver would write them.
  template <typename Fields>
  uint32_t Add(const std::vector<Fields>& entries, dump::Place parent = {}) {
    const std::string newer(8, '\xff');
    std::string bytes;
    for (const Fields& entry : entries) bytes += BytesOf(entry) + newer;
    return Add(Fields::kTable, bytes, sizeof(Fields) + newer.size(), parent);
  }

  [[nodiscard]] std::string Bytes() const {
    Elf64_Ehdr header{{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT}, ET_CORE, EM_CUDA, 1};
    header.e_shoff = sizeof header + body_.size();
    header.e_ehsize = sizeof header;
    header.e_shentsize = sizeof(Elf64_Shdr);
    header.e_shnum = static_cast<uint16_t>(sections_.size());
    std::string bytes = BytesOf(header) + body_;
    for (const Elf64_Shdr& section : sections_) bytes += BytesOf(section);
    return bytes;
  }

 private:
  std::vector<Elf64_Shdr> sections_{1};
  std::string body_;
};

class GpuDump : public testing::Test {
 protected:
  void SetUp() override {
    const auto built = ReadFile(CULPRIT_BUILD_DIR "/tests/dumps/kernels.cubin", 1 << 20);
    if (!built) GTEST_SKIP() << "nvcc is missing";
    image_ = *built;
    Relocate();
  }

  void TearDown() override { fs::remove(path_); }

  template <typename Value>
  Value* InImage(uint64_t offset) {
    return reinterpret_cast<Value*>(&image_[offset]);
  }

  // As the driver does when it loads the image; here the functions land in the opposite of the file's order.
  void Relocate() {
    const auto* header = InImage<Elf64_Ehdr>(0);
    const std::span sections(InImage<Elf64_Shdr>(header->e_shoff), header->e_shnum);
    const Elf64_Shdr& table = *std::ranges::find(sections, uint32_t{SHT_SYMTAB}, &Elf64_Shdr::sh_type);
    const std::span symbols(InImage<Elf64_Sym>(table.sh_offset), table.sh_size / sizeof(Elf64_Sym));
    for (Elf64_Sym& symbol : symbols) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
      symbol.st_value += 0x7f0000100000 - uint64_t{symbol.st_shndx} * 0x1000;
      functions_[InImage<char>(sections[table.sh_link].sh_offset + symbol.st_name)] = symbol;
    }
    for (const Elf64_Shdr& section : sections) {
      if (section.sh_type != SHT_RELA) continue;
      for (const Elf64_Rela& fix :
           std::span(InImage<Elf64_Rela>(section.sh_offset), section.sh_size / sizeof(Elf64_Rela))) {
        const uint64_t address = symbols[ELF64_R_SYM(fix.r_info)].st_value + static_cast<uint64_t>(fix.r_addend);
        std::memcpy(&image_[sections[section.sh_info].sh_offset + fix.r_offset], &address, sizeof address);
      }
    }
  }

  // The first instruction of the kernel that belongs to the marked line.
  uint64_t Instruction(const std::string& kernel, const std::string& mark) {
    const Cubin cubin(image_);
    const Elf64_Sym& code = functions_.at(kernel);
    for (uint64_t at = code.st_value; at < code.st_value + code.st_size; at += kInstructionBytes) {
      if (cubin.Locate(at).value().line == LineOf(mark)) return at;
    }
    ADD_FAILURE() << kernel << " has no instruction of line " << mark;
    return 0;
  }

  // Two grids are running. The second warp of a block of the second one, Store, has faulted at this address.
  MadeUpDump WithFaultingWarp(uint64_t error_pc, uint64_t return_pc = 0) {
    MadeUpDump made;
    made.Add(dump::Table::kCubin, image_);
    const uint32_t grids =
        made.Add<dump::Grid>({{7, 0, 0, functions_.at("_Z3AddPii").st_value, {}, {1, 1, 1}, {8, 1, 1}},
                              {8, 0, 0, functions_.at("_Z5StorePi").st_value, {}, {4, 3, 2}, {64, 2, 1}}});
    made.Add(dump::Table::kParameters, "other", 0, {grids, 0});
    made.Add(dump::Table::kParameters, "arguments", 0, {grids, 1});
    const uint32_t sms = made.Add<dump::Sm>({{0}, {1}});
    const uint32_t blocks = made.Add<dump::Block>({{7, {0, 0, 0}}, {8, {3, 2, 1}}}, {sms, 1});
    const uint32_t warps = made.Add<dump::Warp>({{0, 0}, {error_pc, 1, 3, 3, 0, 1}}, {blocks, 1});
    made.Add<dump::Thread>({{0, 0, 0, {0, 0, 0}, 0}}, {warps, 0});
    const uint32_t threads =
        made.Add<dump::Thread>({{0, 0, 0, {32, 1, 0}, 0}, {0, 0, 1, {33, 1, 0}, kIllegalAddress}}, {warps, 1});
    if (return_pc != 0) made.Add<dump::Caller>({{0, return_pc, 0}}, {threads, 1});
    return made;
  }

  std::optional<DumpedFault> Read(const std::string& bytes) {
    EXPECT_TRUE(ReplaceFile(path_, bytes));
    return ReadGpuDump(path_);
  }

  std::string image_;
  std::map<std::string, Elf64_Sym> functions_;
  fs::path path_ = fs::path(testing::TempDir()) / ("culprit-dump-" + std::to_string(getpid()));
};

TEST_F(GpuDump, CodeInlinedFromTheToolkitBelongsToTheLineThatCalledIt) {
  const Cubin cubin(image_);
  for (const auto& [kernel, mark] : {std::pair("_Z3AddPii", "add"), std::pair("_Z4SwapPii", "swap")}) {
    const Elf64_Sym& code = functions_.at(kernel);
    const uint32_t end = LineOf(mark) + 1;
    const uint32_t start = end - (std::string(mark) == "add" ? 3 : 4);
    for (uint64_t at = code.st_value; at < code.st_value + code.st_size; at += kInstructionBytes) {
      const Frame frame = cubin.Locate(at).value();
      EXPECT_EQ(frame.file, kSource);
      EXPECT_TRUE(frame.line >= start && frame.line <= end) << kernel << " at line " << frame.line;
    }
    EXPECT_NE(Instruction(kernel, mark), 0U);
    EXPECT_FALSE(cubin.Locate(code.st_value + code.st_size));
  }
}

TEST_F(GpuDump, ALivingWarpGivesItsLaunchBlockAndThread) {
  const DumpedFault fault = Read(WithFaultingWarp(Instruction("_Z5StorePi", "put")).Bytes()).value();
  EXPECT_EQ(fault.kernel, "_Z5StorePi");
  EXPECT_EQ(fault.exception, "illegal address");
  EXPECT_EQ(fault.where.site.line, LineOf("put"));
  EXPECT_EQ(fault.where.site.function, "Put(int*, int)");
  EXPECT_EQ(fault.where.block, (dump::Triple{3, 2, 1}));
  EXPECT_EQ(fault.where.thread, (dump::Triple{33, 1, 0}));
  EXPECT_EQ(fault.grid_shape, (dump::Triple{4, 3, 2}));
  EXPECT_EQ(fault.block_shape, (dump::Triple{64, 2, 1}));
  EXPECT_EQ(fault.parameters, "arguments");
}

TEST_F(GpuDump, AnyImageThatLaunchesWorkIsNoted) {
  MadeUpDump made = WithFaultingWarp(Instruction("_Z5StorePi", "put"));
  EXPECT_FALSE(Read(made.Bytes()).value().gpu_launches);
  made.Add(dump::Table::kCubin, ReadFile(CULPRIT_BUILD_DIR "/tests/standin/launcher.cubin", 1 << 20).value());
  EXPECT_TRUE(Read(made.Bytes()).value().gpu_launches);
}

TEST_F(GpuDump, AFaultInTheDriversCodeBelongsToItsCaller) {
  const uint64_t call = Instruction("_Z5StorePi", "calls far");
  const DumpedFault fault = Read(WithFaultingWarp(0x1230, call + kInstructionBytes).Bytes()).value();
  EXPECT_EQ(fault.kernel, "_Z5StorePi");
  EXPECT_EQ(fault.where.site.line, LineOf("calls far"));
}

TEST_F(GpuDump, AWarpThatIsGoneLeavesTheKernelAndLine) {
  MadeUpDump made;
  made.Add(dump::Table::kCubin, image_);
  made.Add<dump::Sm>({{0}, {1, 0, kMisalignedAddress, 1, Instruction("_Z5StorePi", "far")}});
  const DumpedFault fault = Read(made.Bytes()).value();
  EXPECT_EQ(fault.kernel, "_Z5StorePi");
  EXPECT_EQ(fault.exception, "misaligned address");
  EXPECT_EQ(fault.where.site.function, "Far(int*)");
  EXPECT_EQ(fault.where.site.line, LineOf("far"));
  EXPECT_FALSE(fault.where.block || fault.where.thread || fault.grid_shape);
}

TEST_F(GpuDump, AnErrorInAClusterIsToldFromOneWithAnInstruction) {
  constexpr uint32_t kBlockNotRunning = 18;
  for (const uint32_t exception : {kMisalignedAddress, kBlockNotRunning}) {
    MadeUpDump made;
    made.Add<dump::Sm>({{1, 0, exception}});
    EXPECT_EQ(Read(made.Bytes()).value().in_cluster, exception == kBlockNotRunning);
  }
}

TEST_F(GpuDump, ATrapLiesBeforeTheActiveThreadsOfTheWarpAtABreakpoint) {
  const uint64_t trap = Instruction("_Z5StorePi", "put");
  const uint64_t elsewhere = Instruction("_Z3AddPii", "add");
  MadeUpDump made;
  made.Add(dump::Table::kCubin, image_);
  const uint32_t warps = made.Add<dump::Warp>({{0, 0, 1, 1, 0}, {0, 1, 3, 2, 1}});
  made.Add<dump::Thread>({{elsewhere, 0, 0, {0, 0, 0}}}, {warps, 0});
  made.Add<dump::Thread>({{elsewhere, 0, 0, {32, 0, 0}}, {trap + kInstructionBytes, 0, 1, {33, 0, 0}}}, {warps, 1});
  const DumpedFault fault = Read(made.Bytes()).value();
  EXPECT_EQ(fault.kernel, "_Z5StorePi");
  EXPECT_EQ(fault.exception, "trap");
  EXPECT_EQ(fault.where.site.line, LineOf("put"));
  EXPECT_EQ(fault.where.thread, (dump::Triple{33, 0, 0}));
}

// The driver wrote this one, for a kernel that stores far out of bounds on line 7. The driver's own code images in it
// were then zeroed, and the source's folder renamed.
TEST_F(GpuDump, ARecordedDump) {
  const std::string packed = ReadFile(CULPRIT_SOURCE_DIR "/tests/dumps/warp-gone.zst", 1 << 20).value();
  const DumpedFault fault = Read(Decompress(packed, 1 << 20).value()).value();
  EXPECT_EQ(fault.kernel, "_Z3badPii");
  EXPECT_EQ(fault.exception, "illegal address");
  EXPECT_EQ(fault.where.site.file, "/home/user/cuda/probe.cu");
  EXPECT_EQ(fault.where.site.line, 7U);
  EXPECT_FALSE(fault.where.block || fault.where.thread || fault.grid_shape);
}

TEST_F(GpuDump, AnOlderDriversShortEntriesShowNoFault) {
  MadeUpDump made;
  made.Add(dump::Table::kSms, BytesOf(std::array<uint32_t, 6>{0, 0, 1, 0, 2, 0}), 8);
  EXPECT_FALSE(Read(made.Bytes()));
}

TEST_F(GpuDump, WhatIsNoDumpGivesNothing) {
  EXPECT_FALSE(ReadGpuDump(path_));
  EXPECT_FALSE(ReadGpuDump(path_.parent_path()));
  EXPECT_FALSE(Read(""));
  EXPECT_FALSE(Read(image_));
}

TEST_F(GpuDump, DamageIsSurvived) {
  const std::string whole = WithFaultingWarp(Instruction("_Z5StorePi", "put")).Bytes();
  for (size_t size = 0; size < whole.size(); size += 97) EXPECT_FALSE(Read(whole.substr(0, size)));
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same damage every time
  std::set<std::string> kernels;
  for (int round = 0; round < 2000; ++round) {
    std::string damaged = whole;
    for (int i = 0; i < 40; ++i) damaged[random() % damaged.size()] = static_cast<char>(random());
    kernels.insert(Read(damaged).value_or(DumpedFault()).kernel);
  }
  EXPECT_TRUE(kernels.contains("_Z5StorePi") && kernels.contains(""));
}

}  // namespace
}  // namespace culprit

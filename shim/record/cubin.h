// Reads the ELF structure of a module's device code. What lies outside the image reads as zeros or as nothing.
#pragma once

#include <elf.h>

#include <cstdint>
#include <cstring>
#include <functional>
#include <initializer_list>
#include <map>
#include <string_view>
#include <vector>

namespace culprit::shim {

inline std::string_view Slice(std::string_view data, uint64_t offset, uint64_t size) {
  return offset <= data.size() ? data.substr(offset, size) : std::string_view();
}

template <typename Value>
Value ReadAt(std::string_view data, uint64_t offset) {
  Value value{};
  const std::string_view bytes = Slice(data, offset, sizeof value);
  if (bytes.size() == sizeof value) std::memcpy(&value, bytes.data(), bytes.size());
  return value;
}

inline std::string_view StringAt(std::string_view data, uint64_t offset) {
  const std::string_view rest = Slice(data, offset, data.size());
  return rest.substr(0, rest.find('\0'));
}

// All that it gives points into the image.
class Cubin {
 public:
  static constexpr std::string_view kCodePrefix = ".text.";  // before a function's name, in that of its section
  static constexpr std::string_view kInitializedData = ".nv.global.init";

  struct Section {
    Elf64_Shdr header{};
    std::string_view name;
    std::string_view contents;
  };

  struct Symbol {
    Elf64_Sym entry;
    std::string_view name;
    Section section;

    [[nodiscard]] std::string_view Contents() const { return Slice(section.contents, entry.st_value, entry.st_size); }
  };

  // Where a kernel's arguments lie in their constant bank.
  struct Parameters {
    uint16_t offset;
    uint16_t bytes;
  };

  explicit Cubin(std::string_view image);

  [[nodiscard]] const Elf64_Ehdr& header() const { return header_; }
  [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }
  [[nodiscard]] Section SectionAt(uint64_t index) const {
    return index < sections_.size() ? sections_[index] : Section{};
  }

  [[nodiscard]] uint64_t SymbolCount() const { return symbols_.size() / sizeof(Elf64_Sym); }
  [[nodiscard]] Symbol SymbolAt(uint64_t index) const;

  // Those that call one of these functions of the driver's; a kernel also through its callees.
  [[nodiscard]] std::vector<std::string_view> FunctionsThatNeed(std::initializer_list<std::string_view> names) const;
  [[nodiscard]] std::vector<std::string_view> FunctionsThatNeed(
      const std::function<bool(std::string_view)>& is_sought) const;

  // Those that may recurse. For any other the driver provides enough, unless it calls alloca.
  [[nodiscard]] std::vector<std::string_view> KernelsWithUnboundedStack() const;

  [[nodiscard]] std::map<std::string_view, Parameters> ParametersByKernel() const;

  [[nodiscard]] unsigned Architecture() const;  // 90 for sm_90
  [[nodiscard]] bool HasKnownInstructions() const { return Architecture() >= 70; }

 private:
  Elf64_Ehdr header_;
  std::vector<Section> sections_;
  std::string_view symbols_;
  std::string_view symbol_names_;
};

}  // namespace culprit::shim

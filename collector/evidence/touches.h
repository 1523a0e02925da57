// The device memory that a piece of work was given, and how far each pointer can be believed.
#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "collector/evidence/pointers.h"
#include "collector/symbols/indexing_layout.h"

namespace culprit {

enum class Writes : uint8_t { kNo, kUnknown, kMay, kYes };  // kMay: the signature lets it

struct Touch {
  const Object* memory;
  uint64_t address;
  uint64_t bytes;  // zero for a kernel, whose reach is not known
  Writes writes;
  bool firm;  // false for what may be a stale value in a struct's unused part
  bool in_struct;
};

class Touches {
 public:
  // Which memory an address stands for: what lies there now, or what did when the work was enqueued.
  enum When : uint8_t { kNow, kAsEnqueued };

  explicit Touches(const ProcessModel& model, When when = kNow) : model_(model), when_(when) {}

  // Good until the next call, and the state's next record.
  const std::vector<Touch>& Of(const Work& work);

  // Whether it may have written memory that its arguments do not show.
  bool IsOpaque(const Work& work) {
    return work.nature == Nature::kReplay || work.nature == Nature::kUnknown ||
           (work.kernel != 0 && SignatureOf(work.kernel).collective);
  }

 private:
  struct Signature {
    std::vector<Writes> writes;        // by parameter; empty for a C name
    std::optional<uint64_t> operands;  // the parameter that is an array of all its pointers
    std::optional<libraries::IndexingLayout> indexing;
    bool table = false;
    bool collective = false;
  };
  struct Field {
    uint64_t offset;
    uint64_t address;
    const Object* memory;
    bool plausible;  // as a pointer to it
    bool read;       // one that is not still shows the struct's layout
  };

  const Signature& SignatureOf(uint32_t kernel);
  [[nodiscard]] const Object* MemoryAt(uint64_t address, const Work& work) const;
  [[nodiscard]] bool Shows(const libraries::IndexingLayout& layout) const;
  void AddStruct(const Signature& signature, uint64_t parameter);

  const ProcessModel& model_;
  When when_;
  std::unordered_map<uint32_t, Signature> signatures_;
  std::vector<Field> fields_;
  std::vector<Touch> touches_;
};

}  // namespace culprit

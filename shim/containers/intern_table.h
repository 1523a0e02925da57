// A map from numbers to numbers that is read without a lock. Writers must exclude each other. Zero means "absent".
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <vector>

namespace culprit::shim {

inline uint64_t MixHash(uint64_t hash, uint64_t value) {
  __extension__ using Wide = unsigned __int128;
  const Wide product = static_cast<Wide>(hash ^ value ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;
  return static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
}

class InternTable {
 public:
  [[nodiscard]] uint64_t Find(uint64_t key) const {
    const Entry& entry = Probe(*table_.load(std::memory_order_acquire), key);
    // An empty entry may be taken for another key between the probe and this read.
    const uint64_t value = entry.value.load(std::memory_order_acquire);
    return entry.key.load(std::memory_order_relaxed) == key ? value : 0;
  }

  template <typename Object>
  [[nodiscard]] Object* FindObject(uint64_t key) const {
    return reinterpret_cast<Object*>(Find(key));
  }

  void Set(uint64_t key, uint64_t value) {
    if (2 * (keys_ + 1) > table_.load()->entries.size()) Grow();
    Entry& entry = Probe(*table_.load(), key);
    if (entry.key.exchange(key) == 0) ++keys_;
    entry.value.store(value, std::memory_order_release);
  }

  void SetObject(uint64_t key, const void* object) { Set(key, reinterpret_cast<uintptr_t>(object)); }

  void Clear() {
    for (Entry& entry : table_.load()->entries) entry.value.store(0, std::memory_order_relaxed);
  }

 private:
  struct Entry {
    std::atomic<uint64_t> key;
    std::atomic<uint64_t> value;
  };

  struct Table {
    Table(size_t size, const Table* older) : entries(size), shift(std::countl_zero(size - 1)), replaced(older) {}
    std::vector<Entry> entries;
    int shift;
    const Table* replaced;  // kept, because a reader may still be in it
  };

  static Entry& Probe(Table& table, uint64_t key) {
    for (size_t at = key * 0x9e3779b97f4a7c15 >> table.shift;; at = (at + 1) & (table.entries.size() - 1)) {
      const uint64_t found = table.entries[at].key.load(std::memory_order_acquire);
      if (found == key) [[likely]]
        return table.entries[at];
      if (found == 0) return table.entries[at];
    }
  }

  void Grow() {
    Table* old = table_.load();
    keys_ = static_cast<size_t>(std::ranges::count_if(old->entries, [](const Entry& e) { return e.value != 0; }));
    auto* grown = new Table(std::max(std::bit_ceil(4 * keys_), kInitialSize), old);
    for (const Entry& entry : old->entries) {
      if (entry.value == 0) continue;
      Entry& place = Probe(*grown, entry.key);
      place.key = entry.key.load();
      place.value = entry.value.load();
    }
    table_.store(grown, std::memory_order_release);
  }

  static constexpr size_t kInitialSize = 256;
  std::atomic<Table*> table_ = new Table(kInitialSize, nullptr);
  size_t keys_ = 0;
};

}  // namespace culprit::shim

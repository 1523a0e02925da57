// Vector clocks over streams.
//
// A clock never changes once made, and shares all that it can with the clocks that it was made from. So each piece of
// work can keep one for the price of a pointer, and a fork and join over N streams costs N log N, not N squared.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace culprit {

// How much of one stream comes before some point. Calls that overlap on the host leave doubt, so there is a bound on
// either side: an accusation of disorder uses `maybe`, an alibi uses `sure`.
struct Reach {
  uint32_t stream = 0;
  uint64_t maybe = 0;  // these three are tickets
  uint64_t sure = 0;
  uint64_t marked = 0;   // the last progress marker that surely comes before
  uint64_t unseen = 0;   // how many of its waits for something that the trace does not show
  uint64_t version = 0;  // of the stream's own clock, all of which comes before too

  bool operator==(const Reach&) const = default;
  [[nodiscard]] Reach Max(const Reach& other) const;

  // What is left if the order is only possible.
  [[nodiscard]] Reach Weakened() const { return {stream, maybe, 0, 0, unseen, 0}; }
};

// What the host has learnt of the work before a position.
enum class Knowledge : uint8_t {
  kNone,
  kSideEffect,  // a call that usually waits for it has returned
  kPossible,    // the program may have been told that it has finished
  kProof,
};

struct Position;

class Clock {
 public:
  [[nodiscard]] bool empty() const { return root_ == nullptr; }
  [[nodiscard]] bool IsSame(const Clock& other) const { return root_ == other.root_; }
  [[nodiscard]] Reach Find(uint32_t stream) const;
  [[nodiscard]] bool Any(const std::function<bool(const Reach&)>& test) const;

  // This clock with all that comes before the position. `owner` is the end of the stream whose clock this is, if any.
  [[nodiscard]] Clock Joined(const Position& position, const Reach& owner = {}) const;

  [[nodiscard]] Clock Weakened() const;

  // Drops the entries that no longer matter, each time that the clock has doubled in size.
  void PruneIfGrown(const std::function<bool(const Reach&)>& matters);

  // Visits the entries that have not yet been visited with this much knowledge, through any clock that shares them.
  // Proven entries are left out of later joins.
  void Teach(Knowledge knowledge, const std::function<void(const Reach&)>& visit) const;

 private:
  struct Node;
  using Tree = std::shared_ptr<const Node>;

  static Tree Leaf(const Reach& reach);
  static Tree Branch(const Tree& a, const Tree& b);
  static Tree Union(const Tree& a, const Tree& b);
  static Tree Rebuilt(const Tree& tree, const std::function<Tree(const Tree&)>& leaf);
  static bool Any(const Node* node, const std::function<bool(const Reach&)>& test);
  static void Teach(const Node* node, Knowledge knowledge, const std::function<void(const Reach&)>& visit);

  Tree root_;
  uint32_t source_ = 0;  // if set, the clock is this stream's entry, and nothing but that stream's own clock besides
  uint32_t pruned_size_ = 0;
};

// A point in a stream; without `own`, the ends of several.
struct Position {
  Reach own;
  Clock others;

  [[nodiscard]] Reach Find(uint32_t stream) const { return own.stream == stream ? own : others.Find(stream); }
  [[nodiscard]] Position Weakened() const { return {own.Weakened(), others.Weakened()}; }
  [[nodiscard]] bool empty() const { return own.stream == 0 && others.empty(); }
};

}  // namespace culprit

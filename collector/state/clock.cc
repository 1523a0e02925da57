#include "collector/state/clock.h"

#include <algorithm>
#include <bit>

#include "collector/report/invariant.h"

namespace culprit {

// A binary trie over the streams' ids, without nodes that have one child. It is at most 32 deep.
struct Clock::Node {
  Reach reach;       // of a leaf; a branch has only the `stream` of one leaf below it
  uint32_t bit = 0;  // in which the two sides of a branch differ; zero in a leaf
  uint32_t size = 1;
  Tree low;
  Tree high;
  mutable Knowledge taught = Knowledge::kNone;

  // Whether the id belongs below this node.
  [[nodiscard]] bool Covers(uint32_t id) const {
    return (id ^ reach.stream) < std::max<uint64_t>(uint64_t{bit} << 1, 1);
  }
};

Reach Reach::Max(const Reach& other) const {
  return {other.stream,
          std::max(maybe, other.maybe),
          std::max(sure, other.sure),
          std::max(marked, other.marked),
          std::max(unseen, other.unseen),
          std::max(version, other.version)};
}

Clock::Tree Clock::Leaf(const Reach& reach) { return std::make_shared<const Node>(Node{reach}); }

// Of two trees neither of which covers the other.
Clock::Tree Clock::Branch(const Tree& a, const Tree& b) {
  if (a == nullptr || b == nullptr) return a != nullptr ? a : b;
  const uint32_t bit = std::bit_floor(a->reach.stream ^ b->reach.stream);
  Invariant(bit > a->bit && bit > b->bit);
  const bool a_is_high = (a->reach.stream & bit) != 0;
  return std::make_shared<const Node>(
      Node{{a->reach.stream}, bit, a->size + b->size, a_is_high ? b : a, a_is_high ? a : b});
}

Clock::Tree Clock::Union(const Tree& a, const Tree& b) {
  if (a == b || b == nullptr || b->taught == Knowledge::kProof) return a;
  if (a == nullptr || a->taught == Knowledge::kProof) return b;
  if (a->bit < b->bit) return Union(b, a);
  if (!a->Covers(b->reach.stream)) return Branch(a, b);
  if (a->bit == 0) {
    const Reach both = a->reach.Max(b->reach);
    return both == b->reach ? b : both == a->reach ? a : Leaf(both);
  }
  const bool level = a->bit == b->bit;
  const bool is_high = (b->reach.stream & a->bit) != 0;
  const Tree low = Union(a->low, level ? b->low : is_high ? nullptr : b);
  const Tree high = Union(a->high, level ? b->high : is_high ? b : nullptr);
  if (level && low == b->low && high == b->high) return b;
  return low == a->low && high == a->high ? a : Branch(low, high);
}

Clock::Tree Clock::Rebuilt(const Tree& tree, const std::function<Tree(const Tree&)>& leaf) {
  if (tree == nullptr || tree->taught == Knowledge::kProof) return nullptr;
  if (tree->bit == 0) return leaf(tree);
  const Tree low = Rebuilt(tree->low, leaf);
  const Tree high = Rebuilt(tree->high, leaf);
  return low == tree->low && high == tree->high ? tree : Branch(low, high);
}

Reach Clock::Find(uint32_t stream) const {
  const Node* node = root_.get();
  while (node != nullptr && node->bit != 0) node = ((stream & node->bit) != 0 ? node->high : node->low).get();
  return node != nullptr && node->reach.stream == stream ? node->reach : Reach{};
}

bool Clock::Any(const Node* node, const std::function<bool(const Reach&)>& test) {
  if (node == nullptr) return false;
  return node->bit == 0 ? test(node->reach) : Any(node->low.get(), test) || Any(node->high.get(), test);
}

bool Clock::Any(const std::function<bool(const Reach&)>& test) const { return Any(root_.get(), test); }

// The versions tell when one side has all of the other, which is what happens in a fork and in a join. Neither then
// has to be walked.
Clock Clock::Joined(const Position& position, const Reach& owner) const {
  const Reach& own = position.own;
  const Clock& theirs = position.others;
  const auto mine = [&](uint32_t stream) { return stream == owner.stream ? owner : Find(stream); };
  Clock joined = *this;
  const auto add = [&](const Reach& reach) {
    if (reach.stream == 0 || reach.stream == owner.stream) return;
    if (const Reach known = joined.Find(reach.stream); known.Max(reach) != known)
      joined.root_ = Union(joined.root_, Leaf(reach));
  };

  const bool has_theirs = theirs.empty() || (own.version != 0 && mine(own.stream).version >= own.version);
  const Reach their_source = theirs.Find(theirs.source_);
  const Reach my_source = Find(source_);
  const bool they_have_mine = empty() || (owner.version != 0 && position.Find(owner.stream).version >= owner.version) ||
                              (source_ != 0 && position.Find(source_).Max(my_source) == position.Find(source_));
  if (they_have_mine && own.stream != owner.stream) {
    if (has_theirs && Find(own.stream).Max(own) == Find(own.stream)) return *this;
    joined = theirs;
    add(own);
    joined.source_ = own.version != 0 ? own.stream : 0;
    return joined;
  }
  if (theirs.source_ != 0 && mine(theirs.source_).version >= their_source.version) {
    add(their_source);
  } else if (!has_theirs) {
    joined.root_ = Union(root_, theirs.root_);
  }
  add(own);
  if (!joined.IsSame(*this)) joined.source_ = 0;
  return joined;
}

Clock Clock::Weakened() const {
  Clock weak;
  weak.root_ = Rebuilt(root_, [](const Tree& leaf) { return Leaf(leaf->reach.Weakened()); });
  return weak;
}

void Clock::PruneIfGrown(const std::function<bool(const Reach&)>& matters) {
  constexpr uint32_t kSmall = 64;
  if (root_ == nullptr || root_->size < 2 * pruned_size_ + kSmall) return;
  root_ = Rebuilt(root_, [&](const Tree& leaf) { return matters(leaf->reach) ? leaf : nullptr; });
  pruned_size_ = root_ != nullptr ? root_->size : 0;
  source_ = 0;
}

void Clock::Teach(const Node* node, Knowledge knowledge, const std::function<void(const Reach&)>& visit) {
  if (node == nullptr || node->taught >= knowledge) return;
  node->taught = knowledge;
  if (node->bit == 0) visit(node->reach);
  Teach(node->low.get(), knowledge, visit);
  Teach(node->high.get(), knowledge, visit);
}

void Clock::Teach(Knowledge knowledge, const std::function<void(const Reach&)>& visit) const {
  Teach(root_.get(), knowledge, visit);
}

}  // namespace culprit

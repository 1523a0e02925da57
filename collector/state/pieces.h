// The runs of bytes that a copy or a memset moves: one, or several in a batch.
#pragma once

#include <algorithm>
#include <cstdint>

#include "shim/protocol/trace.pb.h"

namespace culprit {

// One side of a piece. The address is zero where that side is an array, a symbol or missing.
struct Extent {
  uint64_t address = 0;
  uint64_t bytes = 0;  // zero if it is not known
  uint64_t span = 0;   // from the first byte to the last; more than `bytes` if there are gaps between rows
  bool written = false;
};

// Visits the destination and then the source of each piece.
template <typename Visit>
void ForEachExtent(const pb::Call& call, Visit visit) {
  const auto piece = [&](uint64_t destination, uint64_t source, uint64_t bytes, uint64_t to_span, uint64_t from_span) {
    if (destination != 0) visit(Extent{destination, bytes, std::max(bytes, to_span), true});
    if (source != 0) visit(Extent{source, bytes, std::max(bytes, from_span), false});
  };
  const auto& all = call.pieces();
  if (all.empty()) piece(call.handle(), call.source(), call.bytes(), call.handle_span(), call.source_span());
  for (int i = 0; i + 4 < all.size(); i += 5) piece(all[i], all[i + 1], all[i + 2], all[i + 3], all[i + 4]);
}

}  // namespace culprit

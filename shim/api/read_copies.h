// Reads the arguments of copies and memsets. The runtime's and the driver's structs mostly have the same members.
#pragma once

#include <span>

#include "shim/api/read_objects.h"

namespace culprit::shim {

inline void Kind(Arguments& out, bool /*returned*/, cudaMemcpyKind kind) {
  const bool given = kind >= cudaMemcpyHostToHost && kind < cudaMemcpyDefault;
  out.direction = given ? static_cast<Direction>(kind + 1) : Direction::kUnknown;
}

// What is copied. Its width is in bytes.
struct Box {
  uint64_t width;
  uint64_t rows;
  uint64_t layers = 1;

  [[nodiscard]] uint64_t Bytes() const { return width * rows * layers; }
};

// The memory on one side of a copy. Zeros stand for an array.
struct Side {
  uint64_t base = 0;
  uint64_t pitch = 0;
  uint64_t layer_rows = 0;

  [[nodiscard]] uint64_t At(uint64_t x, uint64_t y, uint64_t z) const {
    return base != 0 ? base + (z * layer_rows + y) * pitch + x : 0;
  }

  // Zero unless the box has gaps here.
  [[nodiscard]] uint64_t Span(const Box& box) const {
    if (box.Bytes() == 0) return 0;
    const uint64_t span = ((box.layers - 1) * layer_rows + box.rows - 1) * pitch + box.width;
    return span > box.Bytes() ? span : 0;
  }
};

inline void Extents(Arguments& out, const Box& box, const Side& to, const Side& from) {
  out.bytes = box.Bytes();
  out.handle_span = to.Span(box);
  out.source_span = from.Span(box);
}

inline void Pitched(Arguments& out, bool /*returned*/, uint64_t width, uint64_t rows, uint64_t destination_pitch,
                    uint64_t source_pitch) {
  Extents(out, {width, rows}, {.pitch = destination_pitch}, {.pitch = source_pitch});
}

inline Side SideOf(const cudaPitchedPtr& memory) { return {AsNumber(memory.ptr), memory.pitch, memory.ysize}; }

inline void Memset3D(Arguments& out, bool /*returned*/, const cudaPitchedPtr& memory, const cudaExtent& extent) {
  Assign(out.handle, memory.ptr);
  Extents(out, {extent.width, extent.height, extent.depth}, SideOf(memory), {});
}

template <typename Place>
void Peers(Arguments& out, bool /*returned*/, Place to, Place from) {
  out.direction = Direction::kDeviceToDevice;
  out.StartList(std::is_pointer_v<Place> ? ListKind::kPeerContexts : ListKind::kPeerDevices) = {AsNumber(to),
                                                                                                AsNumber(from)};
}

template <typename Copy>
void Copy3D(Arguments& out, bool returned, const Copy* copy) {
  if (copy == nullptr) return;
  const Side to = copy->dstArray == nullptr ? SideOf(copy->dstPtr) : Side{};
  const Side from = copy->srcArray == nullptr ? SideOf(copy->srcPtr) : Side{};
  out.handle = to.At(copy->dstPos.x, copy->dstPos.y, copy->dstPos.z);
  out.source = from.At(copy->srcPos.x, copy->srcPos.y, copy->srcPos.z);
  const Box box{copy->extent.width, copy->extent.height, copy->extent.depth};
  // With an array the width counts its elements, whose size only the driver's call inside this one shows.
  out.bytes_unknown = (copy->dstArray != nullptr || copy->srcArray != nullptr) && box.Bytes() != 0;
  if (!out.bytes_unknown) Extents(out, box, to, from);
  if constexpr (requires { copy->kind; }) {
    Kind(out, returned, copy->kind);
  } else {
    Peers(out, returned, copy->dstDevice, copy->srcDevice);
  }
}

template <typename Copy>
void DriverCopy(Arguments& out, bool returned, const Copy* copy) {
  if (copy == nullptr) return;
  const auto side = [](CUmemorytype type, const void* host, uint64_t device, uint64_t pitch) {
    return type == CU_MEMORYTYPE_ARRAY ? Side{} : Side{type == CU_MEMORYTYPE_HOST ? AsNumber(host) : device, pitch};
  };
  Side to = side(copy->dstMemoryType, copy->dstHost, copy->dstDevice, copy->dstPitch);
  Side from = side(copy->srcMemoryType, copy->srcHost, copy->srcDevice, copy->srcPitch);
  Box box{copy->WidthInBytes, copy->Height};
  uint64_t to_layer = 0;
  uint64_t from_layer = 0;
  if constexpr (requires { copy->Depth; }) {
    box.layers = copy->Depth;
    to.layer_rows = copy->dstHeight;
    from.layer_rows = copy->srcHeight;
    to_layer = copy->dstZ;
    from_layer = copy->srcZ;
  }
  out.handle = to.At(copy->dstXInBytes, copy->dstY, to_layer);
  out.source = from.At(copy->srcXInBytes, copy->srcY, from_layer);
  Extents(out, box, to, from);
  if constexpr (requires { copy->dstContext; }) Peers(out, returned, copy->dstContext, copy->srcContext);

  const bool to_host = copy->dstMemoryType == CU_MEMORYTYPE_HOST;
  if (copy->srcMemoryType == CU_MEMORYTYPE_UNIFIED || copy->dstMemoryType == CU_MEMORYTYPE_UNIFIED) {
    out.direction = Direction::kUnknown;
  } else if (copy->srcMemoryType == CU_MEMORYTYPE_HOST) {
    out.direction = to_host ? Direction::kHostToHost : Direction::kHostToDevice;
  } else {
    out.direction = to_host ? Direction::kDeviceToHost : Direction::kDeviceToDevice;
  }
}

// Otherwise the source may be read during the call, or at any time before the copy's turn.
template <typename Attributes>
bool ReadInStreamOrder(const Attributes& attributes) {
  constexpr int kStreamOrder = 1;  // CU_MEMCPY_SRC_ACCESS_ORDER_STREAM, which older headers lack
  return static_cast<int>(attributes.srcAccessOrder) == kStreamOrder;
}

template <typename To, typename From, typename Attributes>
void CopyWith(Arguments& out, bool /*returned*/, To to, From from, uint64_t bytes, const Attributes* attributes) {
  Assign(out.handle, to);
  if (attributes == nullptr || ReadInStreamOrder(*attributes)) Assign(out.source, from);
  out.bytes = bytes;
}

// attributes[k] holds from the copy at starts[k] on.
template <typename To, typename From, typename Attributes>
void Batch(Arguments& out, bool /*returned*/, const To* to, const From* from, const size_t* sizes, size_t count,
           const Attributes* attributes, const size_t* starts, size_t attribute_count) {
  out.bytes_unknown = to == nullptr || from == nullptr || sizes == nullptr;
  if (out.bytes_unknown) return;
  if (attributes == nullptr || starts == nullptr) attribute_count = 0;
  std::vector<uint64_t>& pieces = out.StartList(ListKind::kPieces);
  bool ordered = true;
  for (size_t i = 0, next = 0; i < count; ++i) {
    while (next < attribute_count && starts[next] <= i) ordered = ReadInStreamOrder(attributes[next++]);
    pieces.insert(pieces.end(), {AsNumber(to[i]), ordered ? AsNumber(from[i]) : 0, sizes[i], 0, 0});
    out.bytes += sizes[i];
  }
}

template <typename Operation>
void Batch3D(Arguments& out, bool /*returned*/, const Operation* operations, size_t count) {
  out.bytes_unknown = operations == nullptr;
  std::vector<uint64_t>& pieces = out.StartList(ListKind::kPieces);
  for (const Operation& copy : std::span(operations, operations != nullptr ? count : 0)) {
    Box box{copy.extent.width, copy.extent.height, copy.extent.depth};
    const auto side = [&](const auto& operand) {
      constexpr int kPointer = 1;  // CU_MEMCPY_OPERAND_TYPE_POINTER, which older headers lack
      if (static_cast<int>(operand.type) != kPointer) return Side{};
      const auto& memory = operand.op.ptr;
      return Side{AsNumber(memory.ptr), memory.rowLength != 0 ? memory.rowLength : box.width,
                  memory.layerHeight != 0 ? memory.layerHeight : box.rows};
    };
    const Side to = side(copy.dst);
    const Side from = side(copy.src);
    if (to.base == 0 || from.base == 0) {  // the widths count an array's elements
      out.bytes_unknown = true;
      box = {};
    }
    pieces.insert(pieces.end(),
                  {to.base, ReadInStreamOrder(copy) ? from.base : 0, box.Bytes(), to.Span(box), from.Span(box)});
    out.bytes += box.Bytes();
  }
}

}  // namespace culprit::shim

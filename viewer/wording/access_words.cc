#include "viewer/wording/access_words.h"

#include <array>

#include "collector/report/bad_access.h"
#include "shim/protocol/addresses.h"

namespace culprit {
namespace {

using Access = fact::BadAccess;

// By Access::Denial: what a buffer that holds the page is called, and the advice.
struct DenialWords {
  std::string_view advice;
  std::string_view memory = "memory where it may not";
};
constexpr std::array<DenialWords, Access::Denial_ARRAYSIZE> kDenialWords = {{
    {""},
    {"if it names a __device__ or __constant__ variable, pass what cudaGetSymbolAddress gives; otherwise a copy in "
     "device memory"},
    {"give this GPU that access to the mapping, with cuMemSetAccess"},
    {"check whether it was registered as read-only"},
    {"use it only behind its allocation's place in that stream, and on a GPU that its pool admits"},
    {"run the work on the buffer's GPU, or enable peer access to it", "another GPU's memory"},
    {"that address holds only while its module is loaded, or its graphics resource is mapped",
     "memory that is no longer there"},
    {"use it only after the replay that allocates it, and before it is freed", "a graph's memory outside its lifetime"},
}};

// By Access::Edge.
constexpr std::array<std::string_view, Access::Edge_ARRAYSIZE> kEdgeWords = {
    "an index past the end of a local array leads to such a page too, under -G or through a pointer",
    "an index below the start of a shared array leads to such a page too, under -G or through a pointer",
    "CUDA keeps that page for shared or local memory: an index far outside a buffer leads there, or far outside such "
    "an array",
    "CUDA keeps that page for shared or local memory, hence its error: an index far outside a buffer leads there",
};

std::string_view Verb(Access::Kind kind) {
  if (kind == Access::READ) return "read";
  if (kind == Access::WRITE) return "wrote";
  return kind == Access::ATOMIC ? "did an atomic operation" : "made an access";
}

// "just past the end of", "6 bytes into"
std::string Beside(Access::Place place, uint64_t distance) {
  if (place == Access::INSIDE) return distance == 0 ? "at" : Count(distance, "byte") + " into";
  if (place == Access::WRAPPED_BELOW) return Bytes(distance) + " below";
  if (place == Access::WRAPPED_ABOVE) return Bytes(distance) + " above";
  return Format("{} {} of", distance < protocol::kMappingBytes ? "just" : Bytes(distance),
                place == Access::PAST_END ? "past the end" : "before the start");
}

// The buffer is the first suspect's, and an equal has another.
bool HasRivalSuspect(const Access& access) {
  return access.pointers_unsure() && (access.has_pointer() || access.has_candidate());
}

// The buffer is the first suspect's, and a pointer loaded from memory may have led to another.
bool HasHiddenRival(const Access& access) {
  return access.has_hidden() && ((access.has_pointer() && access.has_memory()) || access.has_candidate());
}

// Either of two buffers may have been overrun, and not in a way that the same words would describe.
bool HasTwoReadings(const Access& access) {
  if (HasRivalSuspect(access) || HasHiddenRival(access)) return true;
  if (access.has_candidate() && !access.has_memory()) return access.more_candidates() != 0;
  return access.has_candidate() && (!IsWrapped(access.place()) || access.place() != access.candidate().place());
}

// The nearest comes first.
bool MayFollowNumber(const Access& access) { return !access.untyped().empty() && access.untyped(0).address() != 0; }

std::string Where(const Access& access) {
  if (HasTwoReadings(access)) return "outside a buffer";
  std::string beside = Beside(access.place(), access.distance()) + " a buffer";
  const std::string_view in = access.kind() == Access::READ ? "from" : access.kind() == Access::WRITE ? "to" : "in";
  if (MayFollowNumber(access)) return "through a pointer that is no address";
  switch (access.place()) {
    case Access::NULL_PAGE:
    case Access::BEYOND_NULL:
    case Access::NULL_OPERAND:
      return "through a null pointer";
    case Access::SHORT_POINTER:
      return access.has_memory() ? "through a pointer that was cut to 32 bits" : "through a pointer that is no address";
    case Access::RELEASED:
      return Format("{} memory that had been {}", in,
                    access.memory().resource() == pb::RESOURCE_MAPPING ? "unmapped" : "freed");
    case Access::HOST:
      return Format("{} host memory that is not pinned", in);
    case Access::INSIDE:
      return Format("{} {}", in, kDenialWords[access.denial()].memory);
    case Access::PAST_END:
    case Access::BEFORE_START:
      return beside;
    case Access::WRAPPED_BELOW:
      return beside + ": a 32-bit index has wrapped";
    case Access::WRAPPED_ABOVE:
      return beside + ": an unsigned 32-bit index has gone below zero";
    default:
      return Format("{} an illegal address",
                    access.kind() == Access::READ || access.kind() == Access::WRITE ? in : "at");
  }
}

std::string Memory(const fact::Object& memory, Draft& draft) {
  std::string text = Format("{}, allocated at {}", ObjectName(memory), draft.At(memory.creation()));
  if (!memory.has_release()) return text;
  if (memory.reclaimed()) return Format("{} and freed with its context by {}", text, draft.CallAt(memory.release()));
  return Format("{} and {} at {}", text, memory.resource() == pb::RESOURCE_MAPPING ? "unmapped" : "freed",
                draft.At(memory.release()));
}

// A buffer's pointer explains the address, and so would one to the freed memory that held the page.
bool InDoubt(const Access& access) { return access.has_formerly() && (access.has_memory() || access.has_candidate()); }

// Each buffer of the first suspect's that may have been overrun.
std::string BesideBuffers(const Access& access, const std::string& whose, Draft& draft) {
  const Access::Candidate& candidate = access.candidate();
  std::string text;
  if (access.has_memory()) {
    text = Format("{} {}{}", Beside(access.place(), access.distance()),
                  access.has_pointer() ? PointerName(access.pointer()) + whose + ": " : "",
                  Memory(access.memory(), draft));
  }
  if (access.has_candidate()) {
    const std::string name =
        candidate.has_pointer() ? PointerName(candidate.pointer()) : "the device variable " + candidate.variable();
    text = Format("{} {}{} ({}){}", Beside(candidate.place(), candidate.distance()), name,
                  access.has_pointer() ? "" : whose, Bytes(candidate.bytes()), text.empty() ? "" : ", and " + text);
  }
  if (HasRivalSuspect(access)) return text + "; an equal's buffer fits as well";
  if (!access.has_candidate()) return text;
  const uint64_t more = access.more_candidates();
  if (!access.has_memory())
    return more == 0 ? text : Format("{}; the buffer may also be {}", text, Count(more, "other variable"));
  return text + "; either may be the buffer" + (more == 0 ? "" : Format(", and so may {} more", more));
}

std::string NullArguments(const Access& access, const std::string& first) {
  std::vector<std::string> others;
  for (const fact::Pointer& pointer : access.other_nulls()) others.push_back(PointerName(pointer));
  return first + " is null" + (others.empty() ? "" : ", and so is " + Join(others, " and "));
}

std::string UntypedArguments(const Access& access, const std::string& whose) {
  std::vector<std::string> names;
  for (const fact::Pointer& pointer : access.untyped())
    names.push_back(Format("{} = {}", PointerName(pointer), pointer.address()));
  return Format("{}{} leads if the kernel takes it for a pointer", Join(names, " or "), whose);
}

std::string_view PlaceAdvice(const Access& access) {
  if (MayFollowNumber(access))
    return "compare the arguments' order and types with the kernel's, as nothing checks them; then look for a null "
           "pointer";
  if (access.denial() != Access::NOT_KNOWN) return kDenialWords[access.denial()].advice;
  if (access.grid_reaches())
    return "the grid has more threads than the buffer has elements: check it, or guard the index";
  switch (access.place()) {
    case Access::NULL_PAGE:
    case Access::BEYOND_NULL:
      return "find where that pointer should have been set; an allocation may have failed unchecked";
    case Access::NULL_OPERAND:
      return "look for a storage that was resized to zero, as sharded training does between uses";
    case Access::SHORT_POINTER:
      return access.has_memory() ? "find where it passes through an int; under ctypes, declare argtypes and restype"
                                 : "look for an allocation that failed unchecked, or a pointer passed as an int";
    case Access::RELEASED:
      return access.has_pointer() || access.pointers_unsure()
                 ? kLifetimeAdvice
                 : "look for a copy of the freed pointer in device memory, or an index far outside its buffer";
    case Access::HOST:
      return access.has_pointer() || access.pointers_unsure()
                 ? "pass a copy in device memory, or pin the host's"
                 : "look for an index far outside its buffer, or a host pointer kept in device memory";
    case Access::PAST_END:
    case Access::BEFORE_START:
      return "check the grid and the indices against the buffer's size";
    case Access::WRAPPED_BELOW:
      return "compute the offset in 64 bits";
    case Access::WRAPPED_ABOVE:
      return "look for a subtraction from an unsigned index that can be zero";
    default:
      return "";
  }
}

}  // namespace

std::string AccessDeed(const fact::BadAccess& access) {
  switch (access.cause()) {
    case Access::UNMAPPED:
      if (!access.has_address()) return "";
      return Format("{} {}{}", Verb(access.kind()), Where(access),
                    InDoubt(access) ? ", unless a stale pointer led there" : "");
    case Access::MISALIGNED:
      return Format("{} at a misaligned address", Verb(access.kind()));
    case Access::MISALIGNED_IN_SHARED:
      return Format("{} at a misaligned address in shared memory", Verb(access.kind()));
    case Access::OUTSIDE_SHARED:
      return Format("{} outside its shared memory", Verb(access.kind()));
    case Access::OUTSIDE_STACK:
      return Format("{} outside its thread's stack", Verb(access.kind()));
    case Access::OUTSIDE_SURFACE:
      return "made an access outside a surface";
    case Access::MISALIGNED_IN_SURFACE:
      return "made an access at a misaligned place in a surface";
    case Access::STACK_OVERFLOW:
      return "overflowed its stack";
    case Access::TRAP:
      return "executed a trap";
    case Access::BAD_ARRIVAL:
      return "made an arrival that its barrier does not allow";
    case Access::NO_SUCH_BLOCK:
      return "made an access to the shared memory of a block that is not in its cluster";
    case Access::BLOCK_NOT_RUNNING:
      return "made an access to the shared memory of a block that was not running";
    case Access::OUTSIDE_OTHER_BLOCK:
      return "made an access outside the shared memory of another block in its cluster";
    case Access::WILD:
      return Format("{} at {:#x}, which is too large to be an address", Verb(access.kind()), access.address());
    default:
      return "";
  }
}

std::string AccessEvidence(const fact::BadAccess& access, const std::string& whose, Draft& draft) {
  if (!access.has_address()) return "";
  const bool in_shared = access.cause() == Access::OUTSIDE_SHARED || access.cause() == Access::MISALIGNED_IN_SHARED;
  if (in_shared) {
    const bool negative = access.address() > INT32_MAX && access.address() <= UINT32_MAX;
    return Format("the shared address is {:#x}{}", access.address(), negative ? ", which is below zero" : "");
  }
  if (!access.has_place()) return "";
  const std::string address =
      Format(access.cause() == Access::UNMAPPED ? "the fault was in the page at {:#x}" : "the address is {:#x}",
             access.address());
  const std::string pointer = access.has_pointer() ? PointerName(access.pointer()) + whose : "";
  if (access.has_candidate() || HasTwoReadings(access))
    return Format("{}, {}", address, BesideBuffers(access, whose, draft));
  if (access.place() == Access::NULL_OPERAND)
    return Format("an operand{} is a tensor without memory; {}", whose, address);
  if (access.place() == Access::SHORT_POINTER) {
    return Format("{} is {:#x}, {}; {}", pointer, access.pointer().address(),
                  access.has_memory() ? "the low half of the address of " + Memory(access.memory(), draft)
                                      : "as a null pointer with an offset would be, or one cut to 32 bits",
                  address);
  }
  if (access.place() == Access::INSIDE && access.has_pointer()) {
    return Format("{}, {} {}: {}", address, Beside(access.place(), access.distance()), pointer,
                  Memory(access.memory(), draft));
  }
  if (access.has_memory() && access.has_pointer())
    return Format("the buffer is {}: {}; {}", pointer, Memory(access.memory(), draft), address);
  if (access.pointers_unsure())
    return access.has_memory() ? Format("the buffer is {}; {}", Memory(access.memory(), draft), address) : address;
  if (access.has_memory())
    return Format("the buffer is {}, which no argument points to; {}", Memory(access.memory(), draft), address);
  if (!access.untyped().empty()) return Format("{}, where {}", address, UntypedArguments(access, whose));
  if (!access.has_pointer()) return Format("{}, and no argument points near it", address);
  if (access.pointer().address() == 0) return Format("{}; {}", NullArguments(access, pointer), address);
  return Format(
      "{} is {:#x}, which {}; {}", pointer, access.pointer().address(),
      access.denial() == Access::STATIC_DATA ? "lies in the host's static data" : "CUDA was not seen to allocate",
      address);
}

std::string_view EdgeEvidence(const fact::BadAccess& access) {
  return access.place() == Access::NOWHERE && access.has_edge() ? kEdgeWords[access.edge()] : "";
}

std::string HiddenPointerEvidence(const fact::BadAccess& access, Draft& draft) {
  if (access.has_formerly()) {
    return "besides a bad index, a stale pointer kept in memory could lead there: the page once held " +
           Memory(access.formerly(), draft);
  }
  if (!access.has_hidden()) return "";
  if (IsThroughNull(access))
    return "a null argument may be optional: the pointer could also be a struct's member, or kept in memory";
  const Access::Hidden& hidden = access.hidden();
  std::string text = "a pointer kept in memory could lead there, and culprit does not see those";
  if (hidden.on_host() && access.place() != Access::HOST) text += "; the page is host memory that is not pinned";
  if (!hidden.has_memory()) return text;
  return Format("{}; the page lies {} {}, which no argument points to", text,
                Beside(Access::PAST_END, hidden.distance()), Memory(hidden.memory(), draft));
}

std::string AccessAdvice(const fact::BadAccess& access) {
  switch (access.cause()) {
    case Access::MISALIGNED:
    case Access::MISALIGNED_IN_SHARED:
      if (access.bulk()) return "a bulk copy needs multiples of 16 bytes, and a tensor copy's shared memory one of 128";
      return std::string(kAlignmentAdvice);
    case Access::BAD_ARRIVAL:
      return "check that the barrier is initialized, and the arrivals against its count";
    case Access::NO_SUCH_BLOCK:
      return "check the block's rank against the cluster's size, and look for a shared index that is far too large";
    case Access::BLOCK_NOT_RUNNING:
      return "sync the cluster before the first access to another block, and again before any block ends";
    case Access::OUTSIDE_OTHER_BLOCK:
    case Access::OUTSIDE_SHARED:
      return Format("check {}, and the dynamic shared bytes that the launch asks for",
                    access.cause() == Access::OUTSIDE_SHARED && !access.has_address()
                        ? "the barrier's address or the matrix's descriptor"
                        : "the index against the shared array's size");
    case Access::OUTSIDE_STACK:
      return "check the indices into local arrays";
    case Access::OUTSIDE_SURFACE:
    case Access::MISALIGNED_IN_SURFACE:
      return "check the coordinates against the array's size: x counts bytes, in multiples of the element's size";
    case Access::WILD:
      return "look for a pointer or an index that was never set, or that something has overwritten";
    case Access::STACK_OVERFLOW:
      return std::string(kStackAdvice);
    case Access::TRAP:
      return "the kernel stopped itself: look for __trap(), a library's failed check, a bad pointer given to free(), "
             "a stack overflow under -G, or a grid's sync() in a launch that is not cooperative";
    default:
      break;
  }
  const std::string advice(PlaceAdvice(access));
  return InDoubt(access) ? advice + "; if that is right, look for a copy of the freed pointer in device memory"
                         : advice;
}

}  // namespace culprit

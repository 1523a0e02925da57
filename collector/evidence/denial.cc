#include "collector/evidence/denial.h"

namespace culprit {

fact::BadAccess::Denial DenialOf(const ProcessModel& model, const Work& enqueued, const Nearness& place) {
  using fact::BadAccess;
  const BadAccess& access = place.access;
  if (access.cause() != BadAccess::UNMAPPED || !access.has_pointer()) return BadAccess::NOT_KNOWN;
  const fact::Pointer& pointer = access.pointer();
  if (access.place() == BadAccess::HOST && pointer.place() == fact::Pointer::ARGUMENT &&
      model.definitions.ModuleAt(pointer.address()) != nullptr)
    return BadAccess::STATIC_DATA;
  if (access.place() != BadAccess::INSIDE || !place.memory) return BadAccess::NOT_KNOWN;

  const Object& memory = *place.memory;
  if (memory.resource == pb::RESOURCE_MAPPING) return BadAccess::MAPPING;
  if (memory.resource == pb::RESOURCE_REGISTERED_MEMORY && access.kind() != BadAccess::READ)
    return BadAccess::REGISTERED;
  if (memory.resource != pb::RESOURCE_DEVICE_MEMORY) return BadAccess::NOT_KNOWN;
  if (memory.pooled() && !memory.revealed) return BadAccess::STREAM_ORDERED;
  const uint32_t context = model.definitions.Stream(enqueued.stream).context;
  if (context != 0 && memory.context != 0 && model.state.DeviceOf(context) != model.state.DeviceOf(memory.context))
    return BadAccess::OF_OTHER_GPU;
  if (!memory.revealed) return BadAccess::NOT_KNOWN;
  return memory.creation.op() == pb::OP_REVEAL ? BadAccess::LOOKED_UP : BadAccess::OF_GRAPH;
}

}  // namespace culprit

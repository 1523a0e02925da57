// One process's timeline as Perfetto tracks.
#pragma once

#include <cstdint>

#include "viewer/gate/verdict.h"
#include "viewer/render/perfetto/packets.h"
#include "viewer/timeline/timeline.h"

namespace culprit {

// The tracks go under `root`. `origin_ns` is where the process's start lies on the whole trace's clock.
void WriteProcessTracks(PacketWriter& writer, uint64_t root, uint64_t origin_ns, const Verdict& verdict,
                        const Timeline& timeline, size_t process);

}  // namespace culprit

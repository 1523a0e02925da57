// Writes a made-up trace shaped like a training run, for benchmarks: generate_trace TRACE CALLS [RANKS]
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <random>
#include <string>
#include <utility>

#include "shim/protocol/layout.h"
#include "shim/protocol/trace.pb.h"

namespace {

namespace fs = std::filesystem;
namespace pb = culprit::pb;
namespace protocol = culprit::protocol;

constexpr uint32_t kLaunchesPerStep = 400;
constexpr uint32_t kGettersPerLaunch = 10;  // as in PyTorch
constexpr uint64_t kPool = 0x7f0000000000;
enum Api : uint32_t { kGetDevice = 1, kLastError, kLaunch, kMalloc, kCopy };

class LaneFile {
 public:
  LaneFile(fs::path folder, uint32_t lane) : folder_(std::move(folder)), lane_(lane) {}
  ~LaneFile() { Flush(); }

  // Makes room for the next few records. Times start afresh in each chunk.
  void Reserve() {
    if (payload_.size() < protocol::kUsualChunkBytes - 4096) return;
    Add([](pb::Record& record) { record.set_next_chunk(""); });
    Flush();
    time_ = 0;
  }

  template <typename Fill>
  void Add(Fill fill) {
    pb::Record record;
    fill(record);
    record.AppendToString(&payload_);
  }

  uint64_t Delta(uint64_t now) { return now - std::exchange(time_, now); }

 private:
  void Flush() {
    const std::array<uint32_t, 4> header = {
        protocol::ChunkHeader::kMagic, protocol::kFormatVersion, static_cast<uint32_t>(payload_.size()),
        protocol::ExtendChecksum(protocol::kChecksumSeed, payload_.data(), payload_.size())};
    std::ofstream(folder_ / protocol::ChunkName(lane_, chunk_++))
            .write(reinterpret_cast<const char*>(header.data()), sizeof header)
        << payload_;
    payload_.clear();
  }

  fs::path folder_;
  uint32_t lane_;
  uint32_t chunk_ = 0;
  uint64_t time_ = 0;
  std::string payload_;
};

void WriteDefinitions(const fs::path& folder, uint32_t rank) {
  LaneFile lane(folder, protocol::kDefinitionsLane);
  lane.Add([&](pb::Record& record) {
    record.mutable_process()->set_host("made-up");
    record.mutable_process()->set_pid(rank + 1);
    record.mutable_process()->set_rank(rank);
    record.mutable_process()->add_command("made-up");
  });
  lane.Add([](pb::Record& record) {
    record.mutable_sources()->set_cupti(pb::CUPTI_STATE_LIVE);
    record.mutable_sources()->set_marker_interval(1);
  });
  const auto api = [&](Api id, const char* name, pb::Op op, pb::Waits waits) {
    lane.Add([&](pb::Record& record) {
      pb::Api& added = *record.mutable_api();
      added.set_id(id);
      added.set_name(name);
      added.set_op(op);
      added.set_waits(waits);
      added.set_asynchronous(waits != pb::WAITS_NEVER);
      if (op == pb::OP_CREATE) added.set_resource(pb::RESOURCE_DEVICE_MEMORY);
    });
  };
  api(kGetDevice, "cudaGetDevice", pb::OP_OTHER, pb::WAITS_NEVER);
  api(kLastError, "cudaGetLastError", pb::OP_GET_LAST_ERROR, pb::WAITS_NEVER);
  api(kLaunch, "cudaLaunchKernel", pb::OP_LAUNCH, pb::WAITS_FIRST_USE);
  api(kMalloc, "cudaMalloc", pb::OP_CREATE, pb::WAITS_NEVER);
  api(kCopy, "cudaMemcpyAsync", pb::OP_COPY, pb::WAITS_STREAM);
  lane.Add([](pb::Record& record) {
    record.mutable_module()->set_path("/made-up/train");
    record.mutable_module()->set_end(1 << 30);
    record.mutable_module()->set_executable(true);
  });
  for (uint32_t id = 1; id <= kLaunchesPerStep; ++id) {
    lane.Reserve();
    lane.Add([&](pb::Record& record) {
      record.mutable_stack()->set_id(id);
      for (uint32_t depth = 1; depth <= 40; ++depth) record.mutable_stack()->add_pc(depth * 4096 + id);
    });
    lane.Add([&](pb::Record& record) {
      record.mutable_kernel()->set_id(id);
      record.mutable_kernel()->set_name("made_up_kernel_" + std::to_string(id));
    });
  }
  lane.Add([](pb::Record& record) { record.mutable_stream()->set_id(1); });
  lane.Add([](pb::Record& record) { record.mutable_lane()->set_id(1); });
  lane.Add([](pb::Record& record) { record.mutable_ended(); });
}

void WriteCalls(const fs::path& folder, uint64_t calls) {
  LaneFile lane(folder, 1);
  std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed): the same trace each time
  uint64_t now = 1'000'000'000;
  const auto timed = [&](auto* message, uint64_t after_ns) {
    message->set_delta_ns(lane.Delta(now += after_ns + random() % 256));
    return message;
  };
  const auto enter = [&](Api api, const pb::Call& fields) {
    lane.Add([&](pb::Record& record) { timed(&(*record.mutable_enter() = fields), 1000)->set_api(api); });
  };
  const auto leave = [&](uint64_t took_ns, const pb::Call& fields) {
    lane.Add([&](pb::Record& record) { timed(&(*record.mutable_exit() = fields), took_ns); });
  };

  lane.Add([](pb::Record& record) { record.mutable_thread()->set_tid(1); });
  pb::Call pool;
  pool.set_stack(1);
  pool.set_handle(kPool);
  pool.set_bytes(1 << 30);
  enter(kMalloc, pool);
  leave(100'000, {});
  for (uint64_t ticket = 1; ticket <= calls / (kGettersPerLaunch + 2); ++ticket) {
    lane.Reserve();
    const auto site = static_cast<uint32_t>(ticket % kLaunchesPerStep + 1);
    pb::Call work;
    pb::Call ending;
    work.set_stack(site);
    work.set_stream(1);
    work.set_ticket(ticket);
    if (site == 1) {  // each step ends by reading its loss
      work.set_handle(0x1000);
      work.set_source(kPool);
      work.set_bytes(4);
      work.set_direction(pb::DIRECTION_DEVICE_TO_HOST);
      work.mutable_before()->add_stream(1);
      work.mutable_before()->add_done(ticket - 20);
      ending.mutable_after();
      enter(kCopy, work);
    } else {
      for (const uint32_t extent : {site, 1U, 1U, 128U, 1U, 1U, 0U}) work.add_shape(extent);
      enter(kLaunch, work);
      lane.Add([&](pb::Record& record) {
        record.mutable_detail()->set_kernel(site);
        for (uint64_t i = 0; i < 8; ++i)
          record.mutable_detail()->add_arguments(i % 2 == 0 ? i : kPool + site * 65536 + i * 512);
      });
    }
    leave(site == 1 ? 2'000'000 : 4000, ending);
    lane.Add([&](pb::Record& record) {
      timed(record.mutable_marker(), 1000)->set_stream(1);
      record.mutable_marker()->set_value(ticket);
    });
    enter(kLastError, {});
    leave(100, {});
    for (uint32_t i = 0; i < kGettersPerLaunch; ++i) {
      enter(kGetDevice, {});
      leave(50, {});
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3 || !fs::create_directory(argv[1])) {
    std::fputs("usage: generate_trace NEW-FOLDER CALLS [RANKS]\n", stderr);
    return 2;
  }
  const fs::path trace = argv[1];
  std::ofstream(trace / protocol::kTraceFile) << "culprit-trace " << protocol::kFormatVersion << "\nrun made-up\n";
  fs::path first;
  for (uint32_t rank = 0; rank < (argc > 3 ? std::stoul(argv[3]) : 1); ++rank) {
    const fs::path folder = trace / ("made-up-" + std::to_string(rank + 1) + "-0-0");
    fs::create_directory(folder);
    WriteDefinitions(folder, rank);
    std::ofstream(folder / protocol::kLossesFile) << std::string(sizeof(protocol::Losses), '\0');
    if (rank == 0) WriteCalls(first = folder, std::stoull(argv[2]));
    for (uint32_t chunk = 0; rank != 0 && fs::exists(first / protocol::ChunkName(1, chunk)); ++chunk) {
      fs::create_hard_link(first / protocol::ChunkName(1, chunk), folder / protocol::ChunkName(1, chunk));
    }
  }
}

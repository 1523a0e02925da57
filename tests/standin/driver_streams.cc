// Streams, events and graphs.
#include <algorithm>

#include "tests/standin/driver.h"

namespace standin {

Stream& Driver::CreateStream(CUstream* handle) {
  Stream& stream = streams.Create(handle);
  stream.queue->device = CurrentOrdinal();
  return stream;
}

Stream* Driver::FindStream(CUstream handle) {
  if (handle == nullptr || handle == CU_STREAM_LEGACY) return &Current().legacy;
  if (handle != CU_STREAM_PER_THREAD) return streams.Find(handle);
  thread_local std::array<CUstream, kMostDevices> of_thread{};
  CUstream& own = of_thread.at(CurrentOrdinal());
  return streams.Find(own) != nullptr ? streams.Find(own) : &CreateStream(&own);
}

CUresult Driver::Submit(CUstream handle, Work work) {
  constexpr uint64_t kQueueDepth = 2048;
  Stream* stream = FindStream(handle);
  if (stream == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  if (stream->Capturing()) {
    graphs.Find(stream->capture->graph)->push_back(std::move(work));
    return stream->capture->invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
  }
  const std::shared_ptr<Queue> queue = stream->queue;
  if (queue->pending.size() >= kQueueDepth) {
    if (const CUresult fault = gpus.Wait(*lock, queue->device, {{queue, queue->done + 1}})) return fault;
  }
  gpus.Enqueue(queue, std::move(work));
  return CUDA_SUCCESS;
}

CUresult Driver::Drain(CUstream handle) {
  Stream* stream = FindStream(handle);
  if (stream == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  if (!stream->Capturing()) return gpus.Wait(*lock, stream->Device(), gpus.Ends(*stream->queue));
  stream->capture->invalidated = true;
  return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

namespace {

template <typename Body>
auto OnStream(CUstream handle, Body body) {
  return [=](Driver& driver) -> CUresult {
    Stream* stream = driver.FindStream(handle);
    return stream != nullptr ? body(driver, *stream) : CUDA_ERROR_INVALID_HANDLE;
  };
}

template <typename Body>
auto OnEvent(CUevent handle, Body body) {
  return [=](Driver& driver) -> CUresult {
    Event* event = driver.events.Find(handle);
    return event != nullptr ? body(driver, *event) : CUDA_ERROR_INVALID_HANDLE;
  };
}

auto BeginCapture(CUstream handle, CUgraph graph) {
  return OnStream(handle, [=](Driver& driver, Stream& stream) {
    if (stream.queue->legacy) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream.Capturing()) return CUDA_ERROR_ILLEGAL_STATE;
    stream.capture =
        driver.captures.emplace_back(new Capture{++driver.last_capture, false, false, graph, graph == nullptr});
    if (graph == nullptr) driver.graphs.Create(&stream.capture->graph);
    return CUDA_SUCCESS;
  });
}

}  // namespace

extern "C" {

CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
  return Call(WITH(cuStreamCreate, handle, flags), [&](Driver& driver) {
    if (handle == nullptr) return CUDA_ERROR_INVALID_VALUE;
    driver.CreateStream(handle).queue->blocking = (flags & CU_STREAM_NON_BLOCKING) == 0;
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamDestroy_v2(CUstream handle) {
  return Call(WITH(cuStreamDestroy_v2, handle), [&](Driver& driver) { return driver.streams.Destroy(handle); });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return Call(WITH(cuStreamSynchronize, handle), [&](Driver& driver) {
    if (const CUresult failure = driver.Drain(handle)) return failure;
    driver.TrimPool(driver.CurrentOrdinal());
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamQuery(CUstream handle) {
  return Call(WITH(cuStreamQuery, handle), OnStream(handle, [](Driver& driver, Stream& stream) {
                return driver.gpus.Query(stream.Device(), {{stream.queue, stream.queue->issued}});
              }));
}

CUresult cuStreamGetFlags(CUstream handle, unsigned* flags) {
  return Call(WITH(cuStreamGetFlags, handle, flags), OnStream(handle, [&](Driver&, Stream& stream) {
                return Answer(flags, stream.queue->blocking ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING);
              }));
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext* context) {
  return Call(QUERY(cuStreamGetCtx, kContext), OnStream(handle, [&](Driver& driver, Stream& stream) {
                return Answer(context, driver.Context(stream.Device()));
              }));
}

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void* data) {
  return Call(WITH(cuLaunchHostFunc, handle, function, data), [&](Driver& driver) {
    return driver.Submit(handle, {.effect = [=] { function(data); }, .on_host = true});
  });
}

CUresult cuEventCreate(CUevent* handle, unsigned flags) {
  return Call(WITH(cuEventCreate, handle, flags), [&](Driver& driver) {
    if (handle == nullptr) return CUDA_ERROR_INVALID_VALUE;
    driver.events.Create(handle).device = driver.CurrentOrdinal();
    return CUDA_SUCCESS;
  });
}

CUresult cuEventDestroy_v2(CUevent handle) {
  return Call(WITH(cuEventDestroy_v2, handle), [&](Driver& driver) { return driver.events.Destroy(handle); });
}

CUresult cuEventRecord(CUevent handle, CUstream on) {
  return Call(
      WITH(cuEventRecord, handle, on), OnEvent(handle, [&](Driver& driver, Event& event) {
        const Stream* stream = driver.FindStream(on);
        if (stream == nullptr || stream->Device() != event.device) return CUDA_ERROR_INVALID_HANDLE;
        event = {event.device, driver.gpus.Ends(*stream->queue), stream->Capturing() ? stream->capture : nullptr};
        return CUDA_SUCCESS;
      }));
}

CUresult cuEventSynchronize(CUevent handle) {
  return Call(WITH(cuEventSynchronize, handle), OnEvent(handle, [](Driver& driver, Event& event) {
                return driver.gpus.Wait(*Driver::lock, event.device, std::vector(event.points));
              }));
}

CUresult cuEventQuery(CUevent handle) {
  return Call(WITH(cuEventQuery, handle), OnEvent(handle, [](Driver& driver, Event& event) {
                return driver.gpus.Query(event.device, event.points);
              }));
}

CUresult cuStreamWaitEvent(CUstream on, CUevent handle, unsigned flags) {
  return Call(WITH(cuStreamWaitEvent, on, handle, flags), OnEvent(handle, [&](Driver& driver, Event& event) {
                Stream* stream = driver.FindStream(on);
                if (stream != nullptr && event.capture != nullptr) stream->capture = event.capture;
                return driver.Submit(on, {.after = event.points});
              }));
}

CUresult cuStreamBeginCapture_v2(CUstream handle, CUstreamCaptureMode mode) {
  return Call(WITH(cuStreamBeginCapture_v2, handle, mode), BeginCapture(handle, nullptr));
}

CUresult cuStreamBeginCaptureToGraph(CUstream handle, CUgraph graph, const CUgraphNode* after,
                                     const CUgraphEdgeData* edges, size_t count, CUstreamCaptureMode mode) {
  return Call(WITH(cuStreamBeginCaptureToGraph, handle, graph, after, edges, count, mode), BeginCapture(handle, graph));
}

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) {
  return Call(WITH(cuGraphCreate, graph, flags), [&](Driver& driver) {
    driver.graphs.Create(graph);
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return Call(WITH(cuStreamEndCapture, handle, graph), OnStream(handle, [&](Driver& driver, Stream& stream) {
                if (!stream.Capturing()) return CUDA_ERROR_ILLEGAL_STATE;
                stream.capture->ended = true;
                std::erase(driver.captures, stream.capture);
                const Capture& capture = *stream.capture;
                if (capture.invalidated && capture.own_graph) driver.graphs.Destroy(capture.graph);
                Answer(graph, capture.invalidated ? nullptr : capture.graph);
                return capture.invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
              }));
}

// NOLINTNEXTLINE(readability-identifier-naming): CUDA 13 still exports it, but no longer declares it
CUresult cuStreamGetCaptureInfo_v2(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                                   const CUgraphNode** /*dependencies*/, size_t* /*count*/) {
  return Call(QUERY(cuStreamGetCaptureInfo_v2, kContext), OnStream(handle, [&](Driver&, Stream& stream) {
                if (!stream.Capturing()) return Answer(status, CU_STREAM_CAPTURE_STATUS_NONE);
                if (stream.capture->invalidated) return Answer(status, CU_STREAM_CAPTURE_STATUS_INVALIDATED);
                Answer(id, stream.capture->id);
                Answer(graph, stream.capture->graph);
                return Answer(status, CU_STREAM_CAPTURE_STATUS_ACTIVE);
              }));
}

CUresult cuGraphGetNodes(CUgraph handle, CUgraphNode* nodes, size_t* count) {
  return Call(WITH(cuGraphGetNodes, handle, nodes, count), [&](Driver& driver) {
    Graph* graph = driver.graphs.Find(handle);
    if (graph == nullptr) return CUDA_ERROR_INVALID_VALUE;
    *count = nodes != nullptr ? std::min(*count, graph->size()) : graph->size();
    for (size_t i = 0; nodes != nullptr && i < *count; ++i) nodes[i] = reinterpret_cast<CUgraphNode>(&(*graph)[i]);
    return CUDA_SUCCESS;
  });
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  return Call(WITH(cuGraphNodeGetType, node, type), [&](Driver&) { return Answer(type, CU_GRAPH_NODE_TYPE_KERNEL); });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph handle, unsigned long long flags) {
  return Call(WITH(cuGraphInstantiateWithFlags, executable, handle, flags), [&](Driver& driver) {
    const Graph* graph = driver.graphs.Find(handle);
    if (graph == nullptr) return CUDA_ERROR_INVALID_VALUE;
    if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0 && std::ranges::any_of(*graph, &Work::stream_write)) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    driver.graphs.Create(executable) = *graph;
    return CUDA_SUCCESS;
  });
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream) {
  return Call(WITH(cuGraphLaunch, handle, stream), [&](Driver& driver) {
    const Graph* graph = driver.graphs.Find(handle);
    if (graph == nullptr) return CUDA_ERROR_INVALID_VALUE;
    for (const Work& work : Graph(*graph)) {
      if (const CUresult result = driver.Submit(stream, work)) return result;
    }
    return CUDA_SUCCESS;
  });
}

CUresult cuGraphDestroy(CUgraph handle) {
  return Call(WITH(cuGraphDestroy, handle), [&](Driver& driver) { return driver.graphs.Destroy(handle); });
}

CUresult cuGraphExecDestroy(CUgraphExec handle) {
  return Call(WITH(cuGraphExecDestroy, handle), [&](Driver& driver) { return driver.graphs.Destroy(handle); });
}
}

}  // namespace standin

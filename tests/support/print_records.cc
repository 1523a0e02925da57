// Prints what a trace's records say, as JSON, for tests that hold the shim to more than a report shows.
// With --counts, only how many calls of each function returned on each thread.
#include <iostream>
#include <nlohmann/json.hpp>

#include "collector/ingest/process_reader.h"
#include "collector/symbols/python_lines.h"

namespace culprit {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using nlohmann::json;

json ToJson(const Message& message);

json Element(const Message& message, const FieldDescriptor* field, int index) {
  const auto& read = *message.GetReflection();
  const bool one = !field->is_repeated();
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_UINT32:
      return one ? read.GetUInt32(message, field) : read.GetRepeatedUInt32(message, field, index);
    case FieldDescriptor::CPPTYPE_UINT64:
      return one ? read.GetUInt64(message, field) : read.GetRepeatedUInt64(message, field, index);
    case FieldDescriptor::CPPTYPE_STRING:
      return one ? read.GetString(message, field) : read.GetRepeatedString(message, field, index);
    case FieldDescriptor::CPPTYPE_BOOL:
      return read.GetBool(message, field);
    case FieldDescriptor::CPPTYPE_ENUM:
      return (one ? read.GetEnum(message, field) : read.GetRepeatedEnum(message, field, index))->name();
    default:
      return ToJson(one ? read.GetMessage(message, field) : read.GetRepeatedMessage(message, field, index));
  }
}

json ToJson(const Message& message) {
  json result = json::object();
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    json& value = result[field->name()];
    if (!field->is_repeated()) value = Element(message, field, 0);
    for (int i = 0; field->is_repeated() && i < message.GetReflection()->FieldSize(message, field); ++i) {
      value.push_back(Element(message, field, i));
    }
  }
  return result;
}

class Printer : public CallSink {
 public:
  Printer(const Definitions& definitions, bool only_counts) : definitions_(definitions), only_counts_(only_counts) {}

  void OnEnter(const Call& /*call*/) override {}
  void OnMarker(const pb::Marker& marker) override {
    if (!only_counts_) markers.push_back(ToJson(marker));
  }

  void OnBlock(const BlockEvent& event) override {
    if (only_counts_) return;
    blocks.emplace_back(ToJson(event.fields))["what"] = event.refused ? "refused" : event.api->name();
  }

  void OnExit(const Call& call) override {
    counts.resize(std::max<size_t>(counts.size(), call.thread));
    if (call.returned && call.thread != 0) ++counts[call.thread - 1][call.api->name()];
    if (only_counts_) return;
    json& out = calls.emplace_back(ToJson(call.fields));
    out["api"] = call.api->name();
    out["op"] = pb::Op_Name(call.api->op());
    out["result"] = call.fields.result();
    out["entered"] = call.entered;
    out["returned"] = call.returned;
    out["thread"] = call.thread;
    if (call.fields.has_kernel()) out["kernel"] = definitions_.Kernel(call.fields.kernel()).name();
    if (call.fields.has_stream()) {
      const StreamDefinition stream = definitions_.Stream(call.fields.stream());
      json& fields = out["stream"] = {{"id", stream.id},
                                      {"context", stream.context},
                                      {"capture", stream.capture},
                                      {"parent", stream.parent},
                                      {"graph", stream.graph}};
      // As in the record, what has its default value is left out.
      for (auto field = fields.begin(); field != fields.end();)
        field = *field == 0 ? fields.erase(field) : std::next(field);
      if (stream.kind != pb::STREAM_KIND_BLOCKING) fields["kind"] = pb::StreamKind_Name(stream.kind);
    }
    out["ranges"] = out["modules"] = out["python"] = json::array();
    for (const Range* range = call.range.get(); range != nullptr; range = range->outer.get()) {
      out["ranges"].push_back(range->name);
    }
    for (const Address& address : definitions_.Stack(call.fields.stack())) {
      out["modules"].push_back(address.module != nullptr ? fs::path(address.module->path()).filename() : "");
    }
    const auto& frames = definitions_.PythonStack(call.fields.python_stack()).frames();
    for (int i = 0; definitions_.interpreter && i + 1 < frames.size(); i += 2) {
      const pb::PythonCode& code = definitions_.PythonCode(frames[i]);
      const uint32_t line = PythonLine(code, definitions_.interpreter->minor(), frames[i + 1] / 2);
      out["python"].push_back({code.file(), line, code.name()});
    }
  }

  std::vector<std::map<std::string, uint64_t>> counts;
  json calls = json::array();
  json markers = json::array();
  json blocks = json::array();

 private:
  const Definitions& definitions_;
  bool only_counts_;
};

json ReadProcess(const fs::path& folder, bool only_counts) {
  ProcessReader reader(folder, false);
  const Definitions& definitions = reader.definitions();
  Printer printer(definitions, only_counts);
  reader.Read(printer, UINT64_MAX, UINT64_MAX);
  reader.Close();
  for (const Call* call : reader.OpenCalls()) {
    if (!call->returned) printer.OnExit(*call);
  }
  json out = ToJson(definitions.process);
  out["sources"] = ToJson(definitions.sources);
  out["ended"] = definitions.ended ? ToJson(*definitions.ended) : nullptr;
  out["interpreter"] = definitions.interpreter ? ToJson(*definitions.interpreter) : nullptr;
  out["device_assert"] = definitions.device_assert;
  for (const auto& [id, context] : definitions.contexts) out["contexts"].push_back(ToJson(context));
  out["lanes"] = definitions.lanes.size();
  out["damage"] = reader.damage();
  out["lost"] = reader.ReadLosses().records;
  out["counts"] = printer.counts;
  out["calls"] = std::move(printer.calls);
  out["markers"] = std::move(printer.markers);
  out["blocks"] = std::move(printer.blocks);
  return out;
}

}  // namespace
}  // namespace culprit

int main(int count, char** arguments) {
  if (count < 2) return 2;
  nlohmann::json processes = nlohmann::json::array();
  for (const auto& folder : culprit::ProcessFolders(arguments[1]))
    processes.push_back(culprit::ReadProcess(folder, count > 2));
  std::cout << processes.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) << '\n';
}

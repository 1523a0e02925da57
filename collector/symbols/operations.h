// The operations of frameworks that make the host wait, in their users' words, and the cure of each.
#pragma once

#include <string_view>
#include <vector>

#include "collector/report/report.h"

namespace culprit::libraries {

struct Operation {
  std::string_view name;  // stored conclusions hold it, so it must stay
  std::string_view cure;
  std::string_view framework = "torch";
  bool ends_the_wait = true;  // or else the cure only makes it rarer
};

// In these, `frames` are those between the CUDA call and the user's line.

// Another package's compiled operator, such as torchvision's nms: the Python function around it, or else the package.
std::string_view CompiledOperator(const std::vector<Frame>& frames);

// The operator, backward node, layer or optimizer that reads for reasons of its own. Empty if the read is its caller's.
std::string_view HiddenReader(const std::vector<Frame>& frames, std::string_view operator_name);

// Null if the frames show nothing known. `reader` is the result of HiddenReader.
const Operation* FindReading(const std::vector<Frame>& frames, std::string_view source_line, std::string_view reader);
const Operation* FindFreeing(const std::vector<Frame>& frames, std::string_view source_line);

const Operation* OperationNamed(std::string_view framework, std::string_view name);

}  // namespace culprit::libraries

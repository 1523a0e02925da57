#pragma once

#include <string>
#include <thread>

namespace culprit {

// While it lives past one second, a line on the terminal says what culprit is doing. Standard error that is no terminal
// gets nothing.
class Progress {
 public:
  explicit Progress(std::string activity);

 private:
  std::jthread painter_;
};

}  // namespace culprit

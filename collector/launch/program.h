// The launcher's child. A thread of its own passes signals on and waits for it, whatever the analysis is doing.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "collector/launch/signal_probe.h"

namespace culprit {

class Program {
 public:
  // Starts it in this process group, with the descriptors, signal mask and dispositions that the launcher was given.
  // The launcher must have one thread. Throws Problem if no process can be made.
  Program(std::vector<std::string> command, std::vector<std::string> environment);
  ~Program();  // waits for the program
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  // The errno of a failed exec, or zero.
  [[nodiscard]] int start_error() const { return start_error_; }
  [[nodiscard]] pid_t pid() const { return pid_; }

  // As waitpid gives it; nothing while the program runs. Safe in a signal handler.
  [[nodiscard]] std::optional<int> WaitStatus() const;

  int Wait();

  // Returns early when the program ends.
  void WaitFor(std::chrono::nanoseconds time);

  void Signal(int number);

  // Whether the launcher has had a signal that asks a job to end.
  [[nodiscard]] bool asked_to_end() const { return asked_to_end_; }

  // From now on the first such signal only sets the above, even though the program has ended.
  void Linger() { lingering_ = true; }

  // Whether Ctrl-C ended the program, or came only after its end.
  [[nodiscard]] bool WasInterrupted() const;

 private:
  static constexpr int kRunning = -1;

  void Start(std::vector<std::string>& command, std::vector<std::string>& environment);
  void Supervise();
  void Reap();
  void Pass(const siginfo_t& signal);

  sigset_t given_mask_{};
  pid_t pid_ = -1;
  int start_error_ = 0;
  std::atomic<int> wait_status_ = kRunning;
  std::chrono::steady_clock::time_point ended_at_;
  std::atomic<bool> dismissed_ = false;
  std::atomic<bool> asked_to_end_ = false;
  std::atomic<bool> lingering_ = false;
  enum class Interrupt : uint8_t { kNone, kWhileRunning, kAfterEnd };
  std::atomic<Interrupt> first_interrupt_ = Interrupt::kNone;
  std::mutex mutex_;  // held while the pid is used or given up
  std::condition_variable ended_;
  std::optional<SignalProbe> probe_;
  std::thread supervisor_;
};

// 128 + N for signal N.
int ShellStatus(int wait_status);

}  // namespace culprit

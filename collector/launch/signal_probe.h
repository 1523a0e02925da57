// Tells a signal meant for the launcher alone from one that the program has received as well.
//
// A terminal, `timeout`, torchrun and Slurm signal a whole process group or job. Forwarding such a signal would deliver
// it twice, and a second SIGINT cuts a program's clean-up short. Nothing in a signal says who else got it, so an idle
// process stands beside the program, and is asked.
#pragma once

#include <sys/types.h>

#include <csignal>

namespace culprit {

class SignalProbe {
 public:
  // Forks. The signals in question must be blocked, and the process must have one thread.
  SignalProbe();
  ~SignalProbe();
  SignalProbe(const SignalProbe&) = delete;
  SignalProbe& operator=(const SignalProbe&) = delete;

  [[nodiscard]] bool AlsoReceived(const siginfo_t& signal);

 private:
  pid_t pid_ = -1;
  int socket_ = -1;
};

}  // namespace culprit

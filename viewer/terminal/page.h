// Lays text out for a terminal. Everything passes through Printable, so no caller can leak a control sequence.
#pragma once

#include <cstdint>
#include <ostream>
#include <string_view>

namespace culprit {

struct Screen {
  size_t columns = 120;
  bool measured = false;  // if not, as in a log file, a word longer than a line is left whole
  bool colour = false;
  bool terminal = false;
};

// Honours COLUMNS, NO_COLOR and TERM=dumb.
Screen ScreenOf(int fd);

enum class Tone : uint8_t { kPlain, kStrong, kFaint, kError, kWarning, kNote, kGood, kAccent };

class Page {
 public:
  Page(std::ostream& out, Screen screen) : out_(out), screen_(screen) {}

  // Wraps the text under itself, to the right of the label. Text that would fill a screen is cut short.
  void Paragraph(std::string_view label, std::string_view text, Tone tone = Tone::kPlain);
  void Labelled(Tone label_tone, std::string_view label, std::string_view text, Tone tone = Tone::kPlain);

  // One line, cut short where it does not fit.
  void Row(Tone label_tone, std::string_view label, std::string_view text);

  // One line, neither wrapped nor cut, for what people copy.
  void Verbatim(std::string_view text, Tone tone = Tone::kPlain);

  // An empty line, unless at the top or after another.
  void Gap() { gap_ = started_; }

 private:
  void Write(Tone label_tone, std::string_view label, Tone tone, std::string_view text);
  void Paint(Tone tone, std::string_view text);

  std::ostream& out_;
  Screen screen_;
  bool started_ = false;
  bool gap_ = false;
};

}  // namespace culprit

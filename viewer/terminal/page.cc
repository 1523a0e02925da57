#include "viewer/terminal/page.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <string>
#include <utility>

#include "shim/protocol/host.h"
#include "viewer/terminal/printable.h"

namespace culprit {
namespace {

constexpr size_t kNarrowest = 40;
constexpr size_t kWidest = 1000;
constexpr size_t kLongestParagraph = 1000;

// How many bytes of the text go on the next line.
size_t LineEnd(std::string_view text, size_t room, bool split_words) {
  const size_t fits = Fitting(text, room).size();
  if (fits == text.size()) return fits;
  const size_t space = text.rfind(' ', fits);
  if (space != std::string_view::npos && space > 0) return space;
  return split_words ? fits : std::min(text.find(' ', fits), text.size());
}

}  // namespace

Screen ScreenOf(int fd) {
  Screen screen;
  winsize size{};
  const bool terminal = isatty(fd) != 0;
  size_t columns = terminal && ioctl(fd, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
  const std::string_view wanted = protocol::Variable("COLUMNS");
  std::from_chars(wanted.data(), wanted.data() + wanted.size(), columns);
  screen.terminal = terminal;
  screen.measured = columns != 0;
  if (screen.measured) screen.columns = std::clamp(columns, kNarrowest, kWidest);
  screen.colour = terminal && protocol::Variable("NO_COLOR").empty() && protocol::Variable("TERM") != "dumb";
  return screen;
}

void Page::Paragraph(std::string_view label, std::string_view text, Tone tone) { Labelled(tone, label, text, tone); }

void Page::Labelled(Tone label_tone, std::string_view label, std::string_view text, Tone tone) {
  constexpr size_t kShallowIndent = 4;
  std::string prefix = Clipped(Printable(label), screen_.columns - kShallowIndent);
  size_t indent = Width(prefix);
  size_t room = screen_.columns - indent;
  if (indent * 2 > screen_.columns) indent = kShallowIndent;

  const std::string whole = Clipped(Printable(text), kLongestParagraph);
  std::string_view rest = whole;
  do {
    const size_t end = LineEnd(rest, room, screen_.measured);
    Write(label_tone, prefix, tone, rest.substr(0, end));
    rest.remove_prefix(std::min(rest.find_first_not_of(' ', end), rest.size()));
    prefix.assign(indent, ' ');
    label_tone = Tone::kPlain;
    room = screen_.columns - indent;
  } while (!rest.empty());
}

void Page::Row(Tone label_tone, std::string_view label, std::string_view text) {
  constexpr size_t kLeastRoom = 4;
  const std::string prefix = Clipped(Printable(label), screen_.columns - kLeastRoom);
  Write(label_tone, prefix, Tone::kPlain, Clipped(Printable(text), screen_.columns - Width(prefix)));
}

void Page::Verbatim(std::string_view text, Tone tone) { Write(Tone::kPlain, "", tone, Printable(text)); }

void Page::Write(Tone label_tone, std::string_view label, Tone tone, std::string_view text) {
  if (std::exchange(gap_, false)) out_ << '\n';
  started_ = true;
  Paint(label_tone, label);
  Paint(tone, text);
  out_ << '\n';
}

void Page::Paint(Tone tone, std::string_view text) {
  constexpr std::array<std::string_view, 8> kCodes = {"", "1", "2", "1;31", "1;33", "1;36", "1;32", "1;34"};
  if (!screen_.colour || tone == Tone::kPlain || text.find_first_not_of(' ') == std::string_view::npos) {
    out_ << text;
  } else {
    out_ << "\x1b[" << kCodes[static_cast<size_t>(tone)] << 'm' << text << "\x1b[0m";
  }
}

}  // namespace culprit

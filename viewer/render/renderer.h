// What turns a verdict into one output format.
#pragma once

#include <memory>
#include <ostream>

#include "viewer/gate/verdict.h"
#include "viewer/terminal/page.h"

namespace culprit {

class Observer;

struct Presentation {
  Screen screen;
  bool notes = false;    // show notes as fully as warnings
  bool verbose = false;  // every finding in full, with its whole stack
};

class Renderer {
 public:
  virtual ~Renderer() = default;

  // A renderer that shows more than the report holds gets a second pass over the trace, and then that pass's verdict.
  // The first pass's report tells it where to look closely.
  virtual Observer* Observe(const Report& /*first_look*/) { return nullptr; }

  virtual void Write(const Verdict& verdict, const Presentation& presentation, std::ostream& out) = 0;
};

std::unique_ptr<Renderer> MakeTextRenderer();
std::unique_ptr<Renderer> MakeJsonRenderer();
std::unique_ptr<Renderer> MakeHtmlRenderer();
std::unique_ptr<Renderer> MakeSarifRenderer();
std::unique_ptr<Renderer> MakeJunitRenderer();
std::unique_ptr<Renderer> MakePerfettoRenderer();

}  // namespace culprit

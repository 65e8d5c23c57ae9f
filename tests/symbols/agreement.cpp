#include "tests/symbols/agreement.h"

#include <fmt/core.h>

#include <sstream>
#include <stdexcept>

#include "report/text/demangle.h"
#include "report/text/function_name.h"

namespace stacktap::test {
namespace {

struct LlvmFrame {
  std::string name;
  std::string place;  ///< `file:line`, without the folder.
};

std::vector<LlvmFrame> read_frames(std::istream& text) {
  std::vector<LlvmFrame> frames;
  for (std::string name, place; std::getline(text, name) && !name.empty() && std::getline(text, place);) {
    frames.push_back({name, std::string(report::file_name(place.substr(0, place.rfind(':'))))});
  }
  return frames;
}

/// Where the debug data has no linkage name, LLVM gives the bare name, and we add scopes and maybe parameters.
bool is_same_function(const std::string& ours, const std::string& theirs) {
  const std::string whole = report::demangle(theirs);
  if (report::without_clone_suffix(ours) == report::without_clone_suffix(whole)) return true;
  const auto bare = [](const std::string& name) {
    std::string brief = report::brief_name(name);
    const auto scope = brief.rfind("::", brief.find("operator"));
    if (scope != std::string::npos) brief.erase(0, scope + 2);
    return brief.substr(0, brief.find('<'));
  };
  return whole == theirs && (ours.ends_with("::" + theirs) || bare(ours) == bare(theirs));
}

}  // namespace

Agreement compare_with_llvm(const report::Profile& profile, report::Index module, const std::string& binary,
                            const Arguments& llvm_options) {
  std::vector<const report::Location*> locations;
  std::string addresses;
  for (const report::Location& location : profile.locations) {
    if (location.module != module) continue;
    locations.push_back(&location);
    addresses += fmt::format("{:#x}\n", location.address);
  }
  const Outcome llvm = run(Arguments{"llvm-symbolizer", "--no-demangle", "--obj=" + binary} + llvm_options,
                           {.environment = {"DEBUGINFOD_URLS="}, .input = addresses});
  if (llvm.status != 0) throw std::runtime_error("llvm-symbolizer failed: " + llvm.err);

  Agreement agreement{.addresses = locations.size()};
  std::istringstream answers(llvm.out);
  for (const report::Location* location : locations) {
    const std::vector<LlvmFrame> theirs = read_frames(answers);
    bool agrees = theirs.size() == location->functions.size();
    std::string text = fmt::format("{:#x}", location->address);
    for (std::size_t frame = 0; frame < location->functions.size(); ++frame) {
      const report::Function& function = profile.functions[location->functions[frame]];
      const report::SourceLine line = line_of(*location, frame);
      const std::string place = fmt::format(
          "{}:{}", line.file == report::kNone ? "??" : report::file_name(profile.files[line.file]), line.number);
      const auto is_same = [&](const LlvmFrame& other) {
        const bool has_no_line = line.number == 0 && other.place.ends_with(":0");
        return (has_no_line || place == other.place) &&
               is_same_function(function.named ? function.name : "??", other.name);
      };
      agrees = agrees && is_same(theirs[frame]);
      text += fmt::format("\n  ours: {} {}", function.name, place);
    }
    for (const LlvmFrame& frame : theirs) text += fmt::format("\n  llvm: {} {}", frame.name, frame.place);
    if (!agrees) agreement.differences.push_back(text);
    if (theirs.size() > 1) ++agreement.with_inlining;
  }
  return agreement;
}

}  // namespace stacktap::test

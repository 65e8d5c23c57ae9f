#include "record/remote/python_stack.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "record/remote/remote_walk.h"

namespace stacktap {
namespace {

using PythonBuild = runtimes::python::Build;

/// The native frames, by index, that evaluate the outermost runs, from the root inwards. None lies deeper than
/// `innermost`.
std::vector<std::size_t> evaluators_of(const PythonBuild& build, const PythonStack& python, const RemoteStack& stack,
                                       std::size_t innermost) {
  std::vector<std::size_t> found;
  const std::vector<RemoteFrame>& frames = stack.frames;
  for (std::size_t index = frames.size(); index-- > innermost && found.size() < python.runs.size();) {
    const Address anchor = python.runs[python.runs.size() - 1 - found.size()].anchor;
    const bool holds_anchor = anchor >= frames[index].sp && index + 1 < frames.size() && anchor < frames[index + 1].sp;
    if (anchor == 0 ? build.evaluates(frames[index].address) : holds_anchor) found.push_back(index);
  }
  return found;
}

void append_run(const PythonStack::Run& run, Address sp, std::vector<RemoteFrame>& frames) {
  for (const auto& [function, line] : run.frames) frames.push_back({.sp = sp, .function = function, .line = line});
}

/// The outermost frame whose return address has changed since the sample, and so has left the call that it was in.
std::optional<std::size_t> outermost_moved(const RemoteStack& stack, RemoteMemory& live) {
  for (std::size_t index = stack.frames.size(); index-- > 1;) {
    const RemoteFrame& frame = stack.frames[index];
    const unwind::FrameRule callee = stack.frames[index - 1].rule;
    const bool has_slot =
        unwind::kHasLinkRegister ? callee.kind <= unwind::RuleKind::fp_deref : callee.kind != unwind::RuleKind::signal;
    if (frame.function || !has_slot) continue;
    if (unwind::without_signature(live.value_at<Address>(return_slot(callee, frame.sp))) != frame.address + 1)
      return index;
  }
  return std::nullopt;
}

}  // namespace

void merge_python(const PythonBuild& build, const PythonStack& python, RemoteStack& stack) {
  // The innermost evaluator may not have linked its frame yet. Only a count from the root shows that.
  const auto count = static_cast<std::size_t>(
      std::ranges::count_if(stack.frames, [&](const RemoteFrame& frame) { return build.evaluates(frame.address); }));
  bool skips = stack.rooted && count == python.runs.size() + 1;
  std::vector<RemoteFrame> merged;
  auto run = python.runs.begin();
  for (std::size_t index = 0; index < stack.frames.size(); ++index) {
    const RemoteFrame& frame = stack.frames[index];
    const Address end = index + 1 < stack.frames.size() ? stack.frames[index + 1].sp : 0;
    if (run != python.runs.end() && (run->anchor == 0 ? build.evaluates(frame.address) && !std::exchange(skips, false)
                                                      : run->anchor >= frame.sp && run->anchor < end)) {
      append_run(*run++, frame.sp, merged);
    }
    merged.push_back(frame);
  }
  // With none in place, they are those of the thread whose stack lies next to this one's.
  if (stack.rooted && run == python.runs.begin() && !python.runs.empty()) return;
  stack.rooted = stack.rooted && run == python.runs.end() && python.is_whole;
  for (; run != python.runs.end(); ++run) append_run(*run, 0, merged);
  stack.frames = std::move(merged);
  if (python.loss) stack.loss = python.loss;
}

void merge_late_python(const PythonBuild& build, const PythonStack& python, RemoteStack& stack, RemoteMemory& live,
                       const LateFrames& accepts) {
  const auto moved = outermost_moved(stack, live);
  const std::vector<std::size_t> evaluators = evaluators_of(build, python, stack, moved.value_or(0));
  const bool is_unmoved = !moved && (evaluators.size() == python.runs.size() || !stack.rooted);
  if (python.runs.empty() || !python.is_whole || (accepts && !accepts(is_unmoved)) ||
      (evaluators.empty() && stack.rooted)) {
    // A thread that is starting or ending the interpreter has no Python frames to lose.
    if (!python.runs.empty() || !python.is_whole || moved) stack.loss = store::Loss::runtime_moved_on;
    return;
  }
  if (is_unmoved) return merge_python(build, python, stack);

  const std::size_t kept_from = evaluators.empty() ? stack.frames.size() : evaluators.back();
  const RemoteModule* interpreter = evaluators.empty() ? nullptr : stack.frames[kept_from].module;
  const auto is_foreign = [&](const RemoteFrame& frame) {
    return frame.module != interpreter && (frame.module == nullptr || !frame.module->file_name().starts_with("libc."));
  };
  if (std::ranges::any_of(std::span(stack.frames).first(kept_from), is_foreign))
    stack.loss = store::Loss::runtime_moved_on;
  std::vector<RemoteFrame> merged;
  auto run = python.runs.begin();
  while (static_cast<std::size_t>(python.runs.end() - run) > evaluators.size()) append_run(*run++, 0, merged);
  for (std::size_t index = kept_from; index < stack.frames.size(); ++index) {
    if (run != python.runs.end() && evaluators[python.runs.end() - run - 1] == index)
      append_run(*run++, stack.frames[index].sp, merged);
    merged.push_back(stack.frames[index]);
  }
  stack.frames = std::move(merged);
}

// Numbers as words. A function is its index, and is followed by its text where that is new.
std::string PythonStack::encode() const {
  std::string bytes;
  const auto put = [&](std::uint64_t number) { bytes.append(reinterpret_cast<const char*>(&number), sizeof number); };
  put(loss ? static_cast<unsigned>(*loss) + 1 : 0);
  put(is_whole ? 1 : 0);
  std::map<const report::NamedFunction*, std::uint64_t> indexes;
  for (const Run& run : runs) {
    put(run.anchor);
    put(run.frames.size());
    for (const auto& [function, line] : run.frames) {
      const auto [entry, is_new] = indexes.try_emplace(function.get(), indexes.size());
      put(entry->second << 32U | line);
      if (!is_new) continue;
      put(function->first_line);
      for (const std::string* text : {&function->name, &function->file}) put(text->size()), bytes += *text;
    }
  }
  return bytes;
}

PythonStack PythonStack::decode(std::string_view bytes) {
  const auto take_bytes = [&](std::size_t size) { return std::exchange(bytes, bytes.substr(size)).substr(0, size); };
  const auto take = [&] {
    std::uint64_t number = 0;
    std::memcpy(&number, take_bytes(sizeof number).data(), sizeof number);
    return number;
  };
  PythonStack stack;
  if (const std::uint64_t loss = take()) stack.loss = static_cast<store::Loss>(loss - 1);
  stack.is_whole = take() != 0;
  std::vector<std::shared_ptr<const report::NamedFunction>> functions;
  while (!bytes.empty()) {
    Run& run = stack.runs.emplace_back(Run{take()});
    for (std::uint64_t left = take(); left > 0; --left) {
      const std::uint64_t frame = take();
      if (frame >> 32U == functions.size()) {
        report::NamedFunction function{.language = Language::python, .first_line = static_cast<std::uint32_t>(take())};
        for (std::string* text : {&function.name, &function.file}) *text = take_bytes(take());
        functions.push_back(std::make_shared<const report::NamedFunction>(std::move(function)));
      }
      run.frames.push_back({functions.at(frame >> 32U), static_cast<std::uint32_t>(frame)});
    }
  }
  return stack;
}

}  // namespace stacktap

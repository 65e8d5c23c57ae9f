#include "record/remote/remote_python.h"

#include "core/runtimes/python/frames.h"
#include "core/runtimes/python/threads.h"
#include "core/store/named_frames.h"
#include "record/remote/remote_heap.h"

namespace stacktap {
namespace {

namespace python = runtimes::python;

/// Up to 3.10 nothing marks the outermost frame. A generator that has yielded meanwhile has lost its link to the rest.
bool may_be_unlinked(const python::Build& build, RemoteHeap& heap, Address code) {
  constexpr std::uint32_t kGeneratorKinds = 0x20 | 0x80 | 0x100 | 0x200;
  const Address flags = code + build.layout.code_first_line - sizeof(std::uint32_t);
  return build.evaluator[0].start != 0 && (python::value_at<std::uint32_t>(heap, flags) & kGeneratorKinds) != 0;
}

PythonStack read_python_frames(const python::Build& build, RemoteHeap& heap, Address state, bool is_running) {
  PythonStack stack;
  const python::Objects objects(build, heap);
  std::map<Address, std::shared_ptr<const report::NamedFunction>> functions;
  Address outermost = 0;
  const auto add = [&](const python::Place& place) {
    auto& function = functions[outermost = place.code];
    if (!function) {
      const python::Text name = objects.string(place.name);
      const python::Text file = objects.string(place.file);
      if (!name || !file) return false;
      std::array<std::array<char, store::kMostFunctionText>, 2> buffers;
      function = std::make_shared<const report::NamedFunction>(
          report::NamedFunction{Language::python, Origin::unknown, std::string(name.to_utf8(buffers[0])),
                                std::string(file.to_utf8(buffers[1])), place.first_line});
    }
    stack.runs.back().frames.push_back({function, objects.line_of(place)});
    return true;
  };
  python::FrameChain chain(build, heap, python::value_at(heap, state + build.layout.thread_frame));
  while (chain.has_run()) {
    stack.runs.push_back({chain.anchor()});
    chain.take_run(add, [&] { stack.is_whole = false; });
  }
  stack.loss = chain.loss();
  if (chain.is_broken() || (is_running && may_be_unlinked(build, heap, outermost))) stack.is_whole = false;
  return stack;
}

}  // namespace

bool RemotePython::look_in(RemoteModule* module) {
  if (module_ != nullptr || module == nullptr || !searched_.insert(module).second) return module_ != nullptr;
  if (module->address_of(python::kExportNames[python::kInitialize]) == 0) return false;
  python::Exports exports;
  for (std::size_t i = 0; i < exports.size(); ++i) {
    if (const auto versions = module->exports(python::kExportNames[i]); !versions.empty()) exports[i] = versions[0];
  }
  build_ = python::describe_build(exports, module->unwind_table());
  std::array<char, 32> name;
  if (!build_.is_known) unknown_build_ = name_of(build_, name);
  if (build_.is_known) module_ = module;
  return build_.is_known;
}

bool RemotePython::look_in_all_modules() {
  return module_ != nullptr ||
         std::ranges::any_of(process_.modules(), [this](RemoteModule* module) { return look_in(module); });
}

// A `pthread_t` points to the top of its thread's stack, in glibc and in musl, so the nearest one above `sp` is this
// thread's. Only the first thread has none there. It has the oldest state, unless another thread started Python.
Address RemotePython::state_of_thread(RemoteHeap& heap, Address sp, Address thread_key) {
  constexpr std::size_t kMostKnownThreads = 1U << 16U;
  const python::Layout& at = build_.layout;
  const auto id_of = [&](Address state) { return python::value_at(heap, state + at.thread_id); };
  if (const auto known = threads_.find(thread_key); known != threads_.end()) {
    const auto [state, id] = known->second;
    if (id_of(state) == id && python::has_frames(build_, heap, state)) return state;
  }
  KnownThread above{0, UINT64_MAX};
  std::vector<Address> all;
  python::find_thread_state(build_, heap, [&](Address state) {
    const Address id = id_of(state);
    const bool is_better = id < above.id || (id == above.id && !python::has_frames(build_, heap, above.state));
    if (id > sp && is_better) above = {state, id};
    all.push_back(state);
    return false;
  });
  const auto has_frames_above = [&](Address state) {
    const python::FrameChain chain(build_, heap, python::value_at(heap, state + at.thread_frame));
    return chain.anchor() >= sp;
  };
  KnownThread found = above;
  if (above.state == 0 && !all.empty()) {
    const auto anchored = std::find_if(all.rbegin(), all.rend(), has_frames_above);
    found.state = anchored != all.rend() ? *anchored : all.back();
    found.id = id_of(found.state);
  }
  if (found.state == 0 || python::is_abandoned(build_, heap, found.state)) return 0;
  if (threads_.size() == kMostKnownThreads) threads_.clear();
  // A thread that has no state yet is given its neighbour's, which must not be remembered.
  constexpr Address kNearTop = 1U << 20U;
  if (thread_key != 0 && (above.state == 0 || above.id - sp < kNearTop)) threads_[thread_key] = found;
  return found.state;
}

PythonStack RemotePython::read_stack(Address sp, Address thread_key, bool is_running) {
  constexpr int kMostReadings = 8;
  RemoteHeap heap(process_.memory_file());
  const Address state = state_of_thread(heap, sp, thread_key);
  if (state == 0) return {};
  if (!is_running) return read_python_frames(build_, heap, state, false);
  for (int reading = 1;; ++reading) {
    RemoteHeap fresh(process_.memory_file());
    PythonStack stack = read_python_frames(build_, fresh, state, true);
    if ((stack.is_whole && !stack.loss) || reading == kMostReadings) return stack;
  }
}

std::optional<Address> RemotePython::holder_of_gil_at(Address address) const {
  constexpr int kMostInterpreters = 1024;
  if (module_ == nullptr) return std::nullopt;
  const python::Layout& at = build_.layout;
  RemoteHeap heap(process_.memory_file());
  Address interpreter = python::value_at(heap, build_.runtime + at.runtime_interpreters);
  for (int count = 0; interpreter != 0 && count < kMostInterpreters; ++count) {
    const Address gil = at.runtime_gil != python::Layout::kAbsent
                            ? build_.runtime + at.runtime_gil
                            : python::value_at(heap, interpreter + at.interpreter_gil);
    if (address - gil < static_cast<Address>(at.gil_size)) {
      if (python::value_at<int>(heap, gil + at.gil_locked) != 1) return 0;
      return python::value_at(heap, python::value_at(heap, gil + at.gil_holder) + at.thread_id);
    }
    interpreter = python::value_at(heap, interpreter + at.interpreter_next);
  }
  return std::nullopt;
}

}  // namespace stacktap

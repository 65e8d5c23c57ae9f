#include "record/processes/outside_stacks.h"

#include <fmt/core.h>
#include <sys/syscall.h>

#include "core/arch/native/system_calls.h"
#include "core/store/named_frames.h"
#include "core/unwind/frame_buffer.h"
#include "record/system/clock.h"
#include "report/model/snapshot.h"

namespace stacktap {
namespace {

RemoteStack walk_sleeper(RemoteWalker& walker, const proc::BlockedAt& call) {
  RemoteStack stack = walker.walk_sleeper(call.pc, call.sp);
  if (call.number != old_call::kVfork || stack.rooted || stack.frames.empty()) return stack;
  // The child uses the stack, so glibc keeps the return address where a first argument would be.
  RemoteStack callers = walker.walk_sleeper(call.arguments[0] - 1, call.sp);
  callers.frames.insert(callers.frames.begin(), stack.frames.front());
  return callers.rooted ? callers : stack;
}

}  // namespace

store::InternedStack OutsideStacks::no_access() const {
  return store_.intern_stack(std::array<store::Id, 1>{store::kNoAccess});
}

store::Id OutsideStacks::id_of(RemoteModule* module, Address address, store::Id process, Reader& reader) const {
  auto [entry, is_new] = reader.modules.try_emplace(module);
  if (is_new) {
    const auto id = module != nullptr ? module->build_id() : std::vector<std::uint8_t>();
    std::string path = module != nullptr ? module->path() : "";
    if (path == "[vdso]") path = "linux-vdso.so.1";
    // The agent keeps generated code under its process's id.
    const std::uint64_t key =
        module == nullptr ? process : std::hash<std::string>()(path + std::string(id.begin(), id.end()));
    entry->second = store_.modules().intern(key, [&](store::ModuleRecord& record) {
      record.process = process;
      // As the agent does: its data stays mapped from its file, where its code may not.
      const Address data = module != nullptr ? module->elf().address_of(PT_DYNAMIC) : 0;
      record.start = data != 0 ? data : address;
      record.kind = module != nullptr ? store::ModuleKind::elf : store::ModuleKind::generated;
      record.build_id_size = static_cast<std::uint8_t>(std::min(id.size(), record.build_id.size()));
      std::copy_n(id.begin(), record.build_id_size, record.build_id.begin());
      path.copy(record.path.data(), record.path.size() - 1);
      record.whole.store(1, std::memory_order_release);
    });
  }
  return entry->second;
}

store::Id OutsideStacks::location_of(const RemoteFrame& frame, store::Id process, Reader& reader) const {
  if (const report::NamedFunction* named = frame.function.get()) {
    const store::FunctionText text{named->language, named->origin, named->name, named->file, named->first_line};
    return intern_named_location(store_, {intern_function(store_, key_of(text), text), frame.line, frame.inlined});
  }
  // A frame of which nothing is known. A place in no function is reported as [unknown].
  if (frame.address == 0) return store_.intern_location(store::kNamedModule, store::NamedPlace{store::kNoId}.pack());
  RemoteModule* module = frame.module;
  const Address after_signal = frame.rule.kind == unwind::RuleKind::signal ? 1 : 0;  // No call comes before it.
  return store_.intern_location(id_of(module, frame.address, process, reader),
                                frame.address + after_signal - (module != nullptr ? module->elf().bias : 0));
}

OutsideStacks::Reader* OutsideStacks::reader_of(store::Id process) {
  auto [entry, is_new] = readers_.try_emplace(process);
  try {
    const pid_t pid = processes_.find(process)->pid;
    if (is_new) entry->second = std::make_unique<Reader>(pid);
    // Afterwards, since the reader stays with the program that it was opened on.
    if (is_new && !processes_.may_inspect(proc::living_thread(pid))) entry->second.reset();
  } catch (const std::system_error&) {
    return nullptr;
  }
  return entry->second.get();
}

store::InternedStack OutsideStacks::intern(store::Id process, const std::function<RemoteStack(RemoteWalker&)>& walk) {
  Reader* reader = reader_of(process);
  return reader != nullptr ? intern(process, *reader, walk(walker_of(process, *reader))) : no_access();
}

store::Id OutsideStacks::variable_at(store::Id process, Address address) {
  Reader* reader = reader_of(process);
  RemoteModule* module = reader != nullptr ? module_of_variable(reader->process, address) : nullptr;
  if (module == nullptr) return store::kNoId;
  return store_.intern_location(id_of(module, address, process, *reader), address - module->elf().bias);
}

RemoteWalker& OutsideStacks::walker_of(store::Id process, Reader& reader) {
  if (reader.process.file_rules_of) return reader.walker;
  reader.process.file_rules_of = [this, process, &reader](RemoteModule& module, Address address) {
    return file_rules_.rules_of(id_of(&module, address, process, reader));
  };
  return reader.walker;
}

store::InternedStack OutsideStacks::intern(store::Id process, Reader& reader, const RemoteStack& stack,
                                           std::span<const store::Id> top) const {
  if (!stack.unknown_runtime.empty() && !std::exchange(reader.has_noted_runtime, true)) {
    store::LogRecord note{.notice = store::Notice::unknown_runtime, .process = process};
    stack.unknown_runtime.copy(note.text.data(), note.text.size() - 1);
    store_.log().push(note);
  }
  unwind::FrameBuffer::Storage storage;
  unwind::FrameBuffer frames(storage);
  for (const store::Id location : top) frames.add(location);
  for (const RemoteFrame& frame : stack.frames) frames.add(location_of(frame, process, reader));
  return store_.intern_stack(frames.finish(stack.rooted));
}

std::vector<store::Id> OutsideStacks::kernel_locations(std::span<const Address> chain) const {
  if (chain.empty()) return {};
  const store::Id kernel =
      store_.modules().intern(std::hash<std::string_view>()(report::kKernelPath), [](store::ModuleRecord& record) {
        report::kKernelPath.copy(record.path.data(), record.path.size() - 1);
        record.whole.store(1, std::memory_order_release);
      });
  std::vector<store::Id> locations;
  for (const Address address : chain)
    locations.push_back(store_.intern_location(kernel, locations.empty() ? address : address - 1));
  return locations;
}

std::optional<Sleep> OutsideStacks::find_sleep(store::Id process, pid_t tid, std::uint64_t turns,
                                               const std::function<bool(const Sleep&)>& wants_stack) {
  using State = store::WallTag::State;
  const std::string text = proc::read(tid, "syscall");
  const auto call = proc::parse_blocked_at(text);
  if (!call && !text.empty()) return std::nullopt;
  const std::string stat = proc::read(tid, fmt::format("task/{}/stat", tid));
  const std::string_view state = proc::stat_field(stat, 3);
  if (state.empty() || state == "R" || state == "Z" || state == "X") return std::nullopt;

  Sleep sleep{{}, {state == "D" ? State::disk : State::sleeping}};
  if (!call) return Sleep{.stack = no_access(), .tag = sleep.tag, .seen_at = now()};
  sleep.tag.call = static_cast<std::int16_t>(call->number);
  const Reader* reader = reader_of(process);
  if (reader != nullptr) {
    RemoteMemory memory(reader->process.memory_file());
    sleep.tag.call = static_cast<std::int16_t>(original_call(*call, memory));
    sleep.futex = read_futex_wait(*call, memory);
    sleep.tag.waits_for_lock = sleep.futex && report::is_lock(sleep.futex->kind);
  }
  if (!wants_stack || wants_stack(sleep))
    sleep.stack = intern(process, [&](RemoteWalker& walker) { return walk_sleeper(walker, *call); });
  if (sleep.futex && reader->walker.python().holder_of_gil_at(call->arguments[0])) sleep.tag.state = State::gil;
  sleep.seen_at = now();
  // The stack is sound only if the thread has not run meanwhile.
  const auto after = proc::schedule_of(tid);
  return after && after->turns == turns ? std::optional(sleep) : std::nullopt;
}

store::Id OutsideStacks::add_thread(store::Id process, pid_t tid) const {
  store::ThreadRecord record{process,
                             processes_.find(process)->in_other_namespace ? proc::Status(tid).inner_id() : tid};
  proc::name_of(tid).copy(record.name.data(), record.name.size() - 1);
  return store_.add_thread(record);
}

void OutsideStacks::forget_ended_processes() {
  std::erase_if(readers_, [this](const auto& entry) { return !processes_.find(entry.first)->handle; });
}

}  // namespace stacktap

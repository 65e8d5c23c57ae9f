// The control protocol: a recorder and an agent, each within this process, answer any request and go on answering.
#include <dlfcn.h>

#include <cstring>
#include <optional>

#include "core/protocol/injection.h"
#include "core/protocol/preload_environment.h"
#include "core/protocol/program_elf.h"
#include "core/store/store_file.h"
#include "record/recorder/recorder.h"
#include "tests/fuzz/targets.h"

namespace stacktap::fuzz {
namespace {

Plan small_plan() {
  Plan plan{.asked = {Event::cpu}, .asked_count = 1, .frames = kFewestFrames};
  plan.intervals[index_of(Event::cpu)] = info_of(Event::cpu).default_interval;
  return plan;
}

std::string request_seed(protocol::Command command, char first) {
  protocol::Request request{.command = command};
  request.threads.add(1);
  return first + std::string(reinterpret_cast<const char*>(&request), offsetof(protocol::Request, threads) + 16);
}

std::vector<std::string> request_seeds() {
  std::vector<std::string> seeds;
  for (unsigned command = 0; command <= static_cast<unsigned>(protocol::Command::start_unless_traced); ++command)
    seeds.push_back(request_seed(protocol::Command(command), 1));
  return seeds;
}

/// The first byte of an input says which descriptor goes with the rest.
Fd send_request(const protocol::Address& address, std::string_view input, const Fd& attached) {
  Fd socket(protocol::connect_to(address, 10));
  require(static_cast<bool>(socket), "it listens");
  std::string message(input.substr(1));
  require(protocol::Envelope(message.data(), message.size()).send(socket.get(), attached.get()), "it takes a request");
  return socket;
}

bool is_request(std::string_view input, protocol::Command command) {
  return input.substr(1).starts_with(request_seed(command, 0).substr(1, 2 * sizeof(std::uint32_t)));
}

void fuzz_recorder(std::string_view input) {
  static std::optional<Recorder> recorder;
  if (input.size() < 2) return;
  // These make a whole report, of a store that is always empty here.
  const bool is_slow = is_request(input, protocol::Command::stop) || is_request(input, protocol::Command::dump);
  if (is_slow && std::hash<std::string_view>()(input) % 16 != 0) return;
  if (!recorder || recorder->stopped()) recorder.emplace(make_store(small_plan()));
  const Fd socket = send_request(recorder->targets.ticket().address(), input, input[0] % 2 == 0 ? Fd() : Fd(dup(0)));
  for (pollfd answer{socket.get(), POLLIN}; poll(&answer, 1, 0) == 0;) recorder->work(-1, 0);
  protocol::Reply reply;
  int fd = -1;
  const bool is_answered = protocol::receive(socket.get(), reply, fd);
  const Fd given(fd);
  require(is_answered || input.size() <= 2 * sizeof(std::uint32_t), "it answers");
  require(!given || !is_request(input, protocol::Command::join), "nobody joins without the secret");
}

void serve_as_if_injected() {
  static void* const agent = dlopen(AGENT, RTLD_NOW);
  require(agent != nullptr, "the agent loads");
  injection::Call call{.may_register = false, .pid_namespace = proc::own_pid_namespace()};
  std::uint64_t mask = 0;
  call.mask = &mask;
  reinterpret_cast<void (*)(injection::Call*)>(dlsym(agent, injection::kEntryName))(&call);
  require(call.result == protocol::Result::ok, "the agent serves");
  while (!Fd(protocol::connect_to({protocol::Listener::agent, proc::key_of(getpid())}, 10))) sched_yield();
}

/// No descriptor, a store, a store with its settings changed by the end of the input, or a file that is no store.
Fd descriptor_for(std::string_view input) {
  if (input[0] % 4 == 0) return {};
  if (input[0] % 4 == 3) return Fd::holding(std::string(input));
  Fd file = make_store(small_plan());
  if (input[0] % 4 == 2) {
    const std::size_t offset = static_cast<unsigned char>(input[input.size() - 2]) % sizeof(Plan);
    require(pwrite(file.get(), &input.back(), 1, static_cast<off_t>(offsetof(store::Settings, plan) + offset)) == 1,
            "a store can be written");
  }
  return file;
}

/// The agent is never instrumented, so nothing guides this one.
void fuzz_agent(std::string_view input) {
  static const protocol::Address address(protocol::Listener::agent, proc::key_of(getpid()));
  static bool is_serving = false;
  if (input.size() < 2) return;
  if (!std::exchange(is_serving, true)) serve_as_if_injected();
  const Fd socket = send_request(address, input, descriptor_for(input));
  protocol::Reply reply;
  int fd = -1;
  require(protocol::receive(socket.get(), reply, fd) && fd < 0, "it answers");
  is_serving = !is_request(input, protocol::Command::detach) || reply.result != protocol::Result::ok;
}

/// What an agent parses as a program starts another: its ticket, its environment, and the program's file.
void fuzz_launch(std::string_view input) {
  const protocol::Ticket::Text text = protocol::Ticket::parse(input).to_variable();

  std::string block(input);
  std::vector<char*> environment;
  for (std::size_t at = 0; at < block.size(); at += std::strlen(&block[at]) + 1) environment.push_back(&block[at]);
  environment.push_back(nullptr);
  const PreloadEnvironment preload(environment.data(), "/lib/libstacktap.so", text.c_str());
  std::vector<char> memory(preload.size());
  require(value_in(preload.build(memory.data()), kPreloadVariable) != nullptr, "the agent is preloaded");

  const auto from_input = [input](long number, auto... arguments) -> long {
    const std::array<std::uintptr_t, 4> values{(std::uintptr_t)(arguments)...};  // NOLINT(google-readability-casting)
    if (number != SYS_pread64 || values[3] > input.size()) return 0;
    return static_cast<long>(input.copy(reinterpret_cast<char*>(values[1]), values[2], values[3]));
  };
  ProgramElf program("", from_input);
  static_cast<void>(program.is_for_this_machine());
  static_cast<void>(program.interpreter());
  static_cast<void>(program.needs_library());
  static_cast<void>(program.defines_version("GLIBC_2.35"));
}

std::string small_program() {
  struct {
    Elf64_Ehdr header{
        .e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64}, .e_machine = kElfMachine, .e_phoff = 64, .e_phnum = 3};
    std::array<Elf64_Phdr, 3> segments{{{.p_type = PT_INTERP, .p_filesz = 4},
                                        {.p_type = PT_LOAD, .p_filesz = 512},
                                        {.p_type = PT_DYNAMIC, .p_offset = 232, .p_filesz = 48}}};
    std::array<Elf64_Dyn, 3> dynamic{{{DT_NEEDED, {1}}, {DT_VERDEF, {280}}, {DT_STRTAB, {0}}}};
    Elf64_Verdef version{.vd_aux = 20, .vd_next = 4};
    std::array<std::uint32_t, 3> name{};
  } const file;
  return {reinterpret_cast<const char*>(&file), sizeof file};
}

}  // namespace

std::vector<Target> control_targets() {
  using namespace std::string_literals;
  return {{"recorder-requests", fuzz_recorder, request_seeds(), true},
          {"agent-requests", fuzz_agent, request_seeds(), true},
          {"launch", fuzz_launch, {"1.2.3.4.5.6.7", "LD_PRELOAD=a\0ASAN_OPTIONS=b\0c"s, small_program()}}};
}

}  // namespace stacktap::fuzz

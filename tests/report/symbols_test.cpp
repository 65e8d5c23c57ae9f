#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <cstring>
#include <sstream>

#include "core/arch/arm_code/instruction.h"
#include "report/report.h"
#include "report/symbols/elf/elf_file.h"
#include "report/text/demangle.h"

namespace stacktap::report::testing {
namespace {

/// A loaded module, described as the recorder would.
class LoadedModule {
 public:
  /// The test program itself if `path` is null.
  explicit LoadedModule(const char* path) : handle_(dlopen(path, RTLD_NOW)) {
    REQUIRE(handle_ != nullptr);
    REQUIRE(dlinfo(handle_, RTLD_DI_LINKMAP, &map_) == 0);
    fd_ = open(path == nullptr ? "/proc/self/exe" : map_->l_name, O_RDONLY | O_CLOEXEC);
    description = {.path = "/lib/subject", .build_id = ElfFile::borrow(fd_).value().build_id(), .fd = fd_};
  }
  LoadedModule(const LoadedModule&) = delete;
  ~LoadedModule() {
    close(fd_);
    dlclose(handle_);
  }

  [[nodiscard]] char* symbol(const char* name) const { return static_cast<char*>(dlsym(handle_, name)); }
  [[nodiscard]] char* hidden() const { return reinterpret_cast<char* (*)()>(symbol("subject_hidden_address"))(); }

  [[nodiscard]] Profile profile_at(const void* pointer) const {
    return symbolize({.modules = {description}, .locations = {{.module = 0, .address = address(pointer)}}});
  }
  [[nodiscard]] std::string name_at(const void* pointer) const { return profile_at(pointer).functions.at(0).name; }

  [[nodiscard]] std::string offset_name(const void* pointer) const {
    std::ostringstream name;
    name << "subject+0x" << std::hex << address(pointer);
    return name.str();
  }

  SnapshotModule description;

 private:
  std::uint64_t address(const void* pointer) const { return reinterpret_cast<std::uintptr_t>(pointer) - map_->l_addr; }

  void* handle_;
  link_map* map_ = nullptr;
  int fd_ = -1;
};

int own_function(int value) { return value + 1; }

TEST_CASE("the program's own functions are named and demangled") {
  const LoadedModule self(nullptr);
  CHECK(self.name_at(reinterpret_cast<char*>(&own_function) + 2) ==
        "stacktap::report::testing::(anonymous namespace)::own_function(int)");
  CHECK(lseek(self.description.fd, 0, SEEK_CUR) == 0);
}

TEST_CASE("a stripped function is named by its start") {
  const LoadedModule whole(WHOLE_SUBJECT);
  CHECK(whole.name_at(whole.hidden() + 9) == "subject::hidden(int)");
  const LoadedModule stripped(STRIPPED_SUBJECT);
  CHECK(stripped.name_at(stripped.hidden() + 9) == stripped.offset_name(stripped.hidden()));
  CHECK_FALSE(stripped.profile_at(stripped.hidden()).functions[0].named);
}

TEST_CASE("aliases, gaps and stubs get the right name, stripped or not") {
  const LoadedModule module(GENERATE(WHOLE_SUBJECT, STRIPPED_SUBJECT));
  CHECK(module.name_at(module.symbol("__subject_aliased")) == "subject_aliased");

  const char* gap = *reinterpret_cast<char**>(module.symbol("subject_gap"));
  CHECK(module.name_at(gap) == module.offset_name(gap));

  const char* jump = module.symbol("subject_tail_call");
#ifdef __x86_64__
  std::int32_t distance = 0;
  std::memcpy(&distance, jump + 1, sizeof distance);
  CHECK(module.name_at(jump + 1 + sizeof distance + distance) == "getpid@plt");
#else
  CHECK(module.name_at(jump + a64::direct_target(a64::word_at(jump, 0), 0)) == "getpid@plt");
#endif
}

TEST_CASE("the C library's functions have their public names, without versions") {
  const LoadedModule libc("libc.so.6");
  for (const char* name : {"malloc", "free", "write", "pthread_create"}) CHECK(libc.name_at(libc.symbol(name)) == name);
}

TEST_CASE("a file that is missing or of another build gives no names, and a note") {
  LoadedModule module(WHOLE_SUBJECT);
  std::string cause = "could not be read";
  SECTION("missing") { module.description.fd = -1; }
  SECTION("another build") {
    module.description.build_id = "0123456789abcdef";
    cause = "not the build that ran";
  }
  const Profile profile = module.profile_at(module.hidden() + 9);
  CHECK(profile.functions.at(0).name == module.offset_name(module.hidden() + 9));
  CHECK_THAT(profile.run.notes.at(0), Catch::Contains(cause));
}

TEST_CASE("generated code is one unnamed function, and markers have their names") {
  const Profile profile =
      symbolize({.modules = {{.kind = ModuleKind::generated, .path = "[jit]"}, {.path = "/never/sampled"}},
                 .locations = {{.module = 0, .address = 1}, {.module = 0, .address = 2}, {Marker::frames_omitted}}});
  REQUIRE(profile.functions.size() == 2);
  CHECK(profile.functions[0].name == "[jit]");
  CHECK_FALSE(profile.functions[0].named);
  CHECK(profile.functions[1].name == "[frames omitted]");
  CHECK(profile.run.notes.empty());
}

TEST_CASE("both of Rust's manglings are read, and C names are left alone") {
  CHECK(demangle("_ZN4core3fmt5write17h0123456789abcdefE") == "core::fmt::write");
  CHECK(demangle("_RNvNtCs1234_5crate6module4func") == "crate::module::func");
  CHECK(demangle("f") == "f");
  CHECK(demangle("_Z") == "_Z");
}

}  // namespace
}  // namespace stacktap::report::testing

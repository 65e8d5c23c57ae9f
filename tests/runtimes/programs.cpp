#include "tests/runtimes/programs.h"

#include "tests/support/process.h"

namespace stacktap::test {

std::string program(const std::string& name) {
  namespace fs = std::filesystem;
  static const Scratch copies;
  const fs::path built = fs::path(RUNTIME_PROGRAMS) / name;
  if (!fs::exists(built)) return "";
  fs::copy_file(built, copies / name, fs::copy_options::skip_existing);
  fs::permissions(copies / name, fs::perms::others_read | fs::perms::others_exec, fs::perm_options::add);
  return copies / name;
}

}  // namespace stacktap::test
